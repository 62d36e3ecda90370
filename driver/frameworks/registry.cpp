// The list of frameworks.

#include "frameworks/adapter.hpp"
#include "frameworks/catch2.hpp"
#include "frameworks/doctest.hpp"
#include "frameworks/google_benchmark.hpp"
#include "frameworks/gputest_bench.hpp"
#include "frameworks/gtest.hpp"
#include "frameworks/nvbench.hpp"
#include "frameworks/plain.hpp"
#include "frameworks/pytest.hpp"
#include "frameworks/tap.hpp"
#include "model/error.hpp"

#include <ranges>

namespace testd {
namespace {

bool only_by_name(const Executable& /*executable*/) { return false; }

/// Benchmarks often share helpers with the tests, and so link GoogleTest.
bool is_gtest_suite(const Executable& executable) {
    return is_gtest(executable) &&
           (has_gtest_cases(executable) ||
            !(is_gputest_bench(executable) || is_nvbench(executable) || is_google_benchmark(executable)));
}

// The first that recognises a program gets it. Catch2 suites often link GoogleTest for its mocks.
constexpr std::array frameworks{
    Framework{"catch2", is_catch2, make_catch2_adapter},
    Framework{"catch2-v2", is_catch2_v2, make_catch2_v2_adapter},
    Framework{"doctest", is_doctest, make_doctest_adapter},
    Framework{"gtest", is_gtest_suite, make_gtest_adapter},
    Framework{"gputest-bench", is_gputest_bench, make_gputest_bench_adapter},
    Framework{"nvbench", is_nvbench, make_nvbench_adapter},
    Framework{"google-benchmark", is_google_benchmark, make_google_benchmark_adapter},
    Framework{"pytest", only_by_name, make_pytest_adapter},
    Framework{"tap", only_by_name, make_tap_adapter},
    Framework{"plain", [](const Executable&) { return true; }, make_plain_adapter},
};

} // namespace

std::vector<std::string> framework_names() {
    return frameworks | std::views::transform(&Framework::name) | std::ranges::to<std::vector<std::string>>();
}

std::string_view recognise(const Executable& executable) {
    return std::ranges::find_if(frameworks, [&](const Framework& each) { return each.recognises(executable); })->name;
}

std::unique_ptr<Adapter> make_adapter(const Suite& suite, const Executable& executable, Environment environment) {
    Command command{.argv = {suite.path}, .environment = std::move(environment), .directory = suite.directory};
    command.argv.insert(command.argv.end(), suite.args.begin(), suite.args.end());
    const auto name = suite.framework.empty() ? recognise(executable) : suite.framework;
    for (const auto& framework : frameworks) {
        if (framework.name == name) {
            return framework.make({.suite = suite, .executable = executable, .command = std::move(command)});
        }
    }
    throw UsageError("unknown framework " + suite.framework);
}

} // namespace testd
