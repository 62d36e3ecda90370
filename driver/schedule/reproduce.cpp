#include "schedule/reproduce.hpp"

#include "model/text.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

std::string pattern_for(std::string_view name) {
    std::string pattern = "^";
    for (const char letter : name) {
        if (std::string_view(R"(^$.[]()|*+?\)").contains(letter)) pattern += '\\';
        pattern += letter;
    }
    return pattern + "$";
}

} // namespace

std::string reproducing_command(const Workload& work, const RunRequest& request, const std::string& name) {
    const auto& suite = work.suite;
    const auto& [selection, policy, filing, placement] = request;
    std::vector<std::string> words{"gpu-testd", "run", "--filter", glob_for(name)};
    const auto add = [&](const char* option, std::string_view value) {
        if (!value.empty()) words.insert(words.end(), {option, std::string(value)});
    };
    if (matches_any(policy.expected_faults, name)) add("--expect-fault", glob_for(name));
    add("--framework", selection.framework);
    add("--launcher", selection.launcher);
    add("--python", selection.python);
    if (policy.timeout_s) add("--timeout", fmt::to_string(*policy.timeout_s));
    if (policy.sanitizer) add("--sanitize", name_of(*policy.sanitizer));
    add("--suppressions", policy.suppressions);

    const bool in_project = !suite.project_path.empty();
    if (in_project) {
        // The run may have added to a name, to keep it apart from another target's.
        if (suite.entries.empty() && selection.targets.size() == 1) add("-R", pattern_for(suite.name));
        if (!suite.entries.empty()) add("-R", pattern_for(name));
        add("-C", selection.entries.configuration);
        add("--setup", selection.entries.setup);
        if (selection.entries.benchmarks) words.emplace_back("--benchmarks");
    }
    words.push_back(in_project ? suite.project_path : suite.path);

    auto args = in_project ? selection.args : suite.args;
    args.insert(args.end(), work.pinning_args.begin(), work.pinning_args.end());
    if (!args.empty()) words.emplace_back("--");
    words.insert(words.end(), args.begin(), args.end());
    std::ranges::transform(words, words.begin(), shell_quote);
    return fmt::to_string(fmt::join(words, " "));
}

} // namespace testd
