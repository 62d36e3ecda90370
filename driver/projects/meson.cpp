#include "projects/meson.hpp"

#include "model/text.hpp"
#include "projects/build_tests.hpp"
#include "projects/launchers.hpp"

#include <filesystem>

namespace testd {
namespace {

constexpr int skip_code = 77;
constexpr int error_code = 99;

} // namespace

bool is_meson_folder(const std::string& folder) {
    return std::filesystem::exists(folder + "/meson-private/meson_test_setup.dat");
}

std::vector<Suite> read_meson_folder(const std::string& folder, const Selection& selection) {
    const Command command{{"python3", "-I", helper_path("gpu_testd_meson.py"), folder,
                           selection.entries.benchmarks ? "benchmark" : "test", selection.entries.setup},
                          inherited_environment(selection.environment)};
    const Chooser chooser(selection.entries);
    std::vector<Suite> suites;
    for (auto& test : describe_tests(command, folder)) {
        // As in Meson, naming a suite brings back one that the set-up leaves out.
        const bool is_left_out = test.is("EXCLUDED") && selection.entries.labels.empty();
        if (is_left_out || !chooser.chooses(test.name, test.list("LABELS"))) continue;
        separate_launcher(test, folder);
        auto& suite = suites.emplace_back(suite_of(test, folder, selection));
        suite.args.insert(suite.args.end(), selection.args.begin(), selection.args.end());
        // Every test of Meson's has a timeout, so the caller's would otherwise never count.
        suite.limit->outranks_caller = false;
        suite.priority = parse_number<int>(test.value("PRIORITY")).value_or(0);

        auto& rules = suite.rules;
        rules.pass_code = parse_number<int>(test.value("PASS_RETURN_CODE")).value_or(0);
        rules.error_code = error_code;
        suite.framework = test.value("PROTOCOL") == "gtest" ? "gtest" : selection.framework;
        if (rules.judge_whole() || test.is("IS_WRAPPED")) suite.framework = "plain";
        if (test.value("PROTOCOL") == "tap") {
            suite.framework = "tap";
            rules.any_code_is_error = true;
        } else {
            rules.signal_is_failure = rules.must_fail;
            rules.skip_code = skip_code;
        }
        put_under_launcher(test.launcher, suite);
    }
    make_names_unique(suites);
    return suites;
}

} // namespace testd
