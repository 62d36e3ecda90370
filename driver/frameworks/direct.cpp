#include "frameworks/direct.hpp"

#include "frameworks/adapter.hpp"
#include "frameworks/catch2_spec.hpp"
#include "model/text.hpp"

#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;

/// A debugger needs the interpreter, and not the script.
std::vector<std::string> pytest_words(const Suite& suite, const Environment& environment) {
    if (!suite.python.empty()) return {suite.python, "-m", "pytest"};
    const auto script =
        find_program("pytest", environment.contains("PATH") ? environment.at("PATH") : "").value_or("pytest");
    auto words = interpreter_of(read_file(script));
    if (std::ranges::none_of(words, [](const std::string& word) { return word.contains("python"); })) return {script};
    words.push_back(script);
    return words;
}

/// A node id starts from pytest's root folder, which lies at or above the target or the working folder.
std::vector<std::string> pytest_command(const Suite& suite, const std::string& id, const Environment& environment) {
    auto argv = pytest_words(suite, environment);
    auto node = id;
    for (const fs::path start : {suite.directory, suite.path}) {
        std::error_code ignored;
        for (auto folder = start; folder.has_relative_path(); folder = folder.parent_path()) {
            if (!fs::is_regular_file(folder / id.substr(0, id.find("::")), ignored)) continue;
            node = folder / id;
            break;
        }
    }
    // Other targets that were joined to this one would run too.
    std::ranges::copy_if(suite.args, std::back_inserter(argv),
                         [&](const std::string& arg) { return suite.name != "pytest" || !arg.starts_with('/'); });
    argv.push_back(node);
    return argv;
}

} // namespace

std::vector<std::string> direct_command(const Suite& suite, const std::string& name, const Environment& environment) {
    if (suite.framework == "pytest") return pytest_command(suite, name, environment);
    std::vector argv{suite.path};
    argv.append_range(suite.args);
    const auto framework = suite.framework.empty() ? recognise(Executable(suite.path)) : suite.framework;
    // A program that gave no list is one case, with its suite's name.
    if (name == suite.name && suite.entries.empty()) return argv;
    if (framework == "gtest") argv.push_back("--gtest_filter=" + name);
    if (framework == "doctest") argv.push_back("--test-case=" + prefix_each(name, ",\\", "\\"));
    if (framework == "google-benchmark")
        argv.push_back("--benchmark_filter=^" + prefix_each(name, R"(^$.[]()|*+?\{})", "\\") + "$");
    if (framework.starts_with("catch2")) {
        argv = without_catch2_selection(argv);
        argv.push_back(catch2_spec(name));
    }
    return argv;
}

} // namespace testd
