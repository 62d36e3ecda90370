#include "projects/meson.hpp"

#include "model/text.hpp"
#include "projects/build_tests.hpp"

#include <filesystem>

namespace testd {
namespace {

constexpr int skip_code = 77;
constexpr int error_code = 99;

} // namespace

bool is_meson_folder(const std::string& folder) {
    return std::filesystem::exists(folder + "/meson-private/meson_test_setup.dat");
}

std::vector<Suite> read_meson_folder(const std::string& folder, const RunRequest& request) {
    const Command command{
        {"python3", "-I", helper_path("gpu_testd_meson.py"), folder, request.entries.benchmarks ? "benchmark" : "test"},
        inherited_environment(request.environment)};
    const Chooser chooser(request.entries);
    std::vector<Suite> suites;
    for (const auto& test : describe_tests(command, folder)) {
        if (!chooser.chooses(test.name, test.list("LABELS"))) continue;
        auto& suite = suites.emplace_back(suite_of(test, folder, request));
        suite.args.insert(suite.args.end(), request.args.begin(), request.args.end());
        // Every test of Meson's has a timeout, so the caller's would otherwise never count.
        if (request.timeout_s) suite.timeout_s.reset();
        suite.priority = parse_number<int>(test.value("PRIORITY")).value_or(0);

        auto& rules = suite.rules;
        rules.pass_code = parse_number<int>(test.value("PASS_RETURN_CODE")).value_or(0);
        rules.error_code = error_code;
        suite.framework = test.value("PROTOCOL") == "gtest" ? "gtest" : request.framework;
        if (rules.judge_whole()) suite.framework = "plain";
        if (test.value("PROTOCOL") == "tap") {
            suite.framework = "tap";
            rules.any_code_is_error = true;
        } else {
            rules.signal_is_failure = rules.must_fail;
            rules.skip_code = skip_code;
        }
    }
    make_names_unique(suites);
    return suites;
}

} // namespace testd
