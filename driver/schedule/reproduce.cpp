#include "schedule/reproduce.hpp"

#include "model/text.hpp"

#include <fmt/ranges.h>

#include <filesystem>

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
    // An upload's copy is gone by the time that this is read.
    const auto& uploaded = selection.settings.upload_folder;
    const auto at_home = [&](const std::string& path) {
        if (uploaded.empty() || !path.starts_with(selection.directory)) return path;
        const auto own = uploaded + path.substr(selection.directory.size());
        return path.ends_with("/" + std::filesystem::path(selection.settings.file).filename().string())
                   ? selection.settings.file
                   : own;
    };
    add("--directory", at_home(selection.directory));
    add("--profile", selection.settings.profile);
    for (const auto& variable : selection.variables) add("--env", variable);
    for (const auto& variable : selection.environment) add("--env", variable.substr(0, variable.find('=')));
    if (policy.repeat > 1) add("--repeat", std::to_string(policy.repeat));
    if (matches_any(policy.expected_faults, name)) add("--expect-fault", glob_for(name));
    add("--framework", selection.framework);
    add("--launcher", selection.launcher);
    add("--python", selection.python);
    if (policy.timeout_s) add("--timeout", fmt::to_string(*policy.timeout_s));
    if (policy.sanitizer) add("--sanitize", name_of(*policy.sanitizer));
    add("--suppressions", at_home(policy.suppressions));

    const bool in_project = !suite.project_path.empty();
    if (in_project) {
        // With several targets, a suite's name may have been lengthened to keep it apart, and -R would not match that.
        if (suite.entries.empty() && selection.targets.size() == 1) add("-R", pattern_for(suite.name));
        if (!suite.entries.empty()) add("-R", pattern_for(name));
        add("-C", selection.entries.configuration);
        add("--setup", selection.entries.setup);
        if (selection.entries.benchmarks) words.emplace_back("--benchmarks");
    }
    words.push_back(at_home(in_project ? suite.project_path : suite.path));

    // A file of settings adds its own arguments again.
    auto args = selection.args;
    // Several pytest targets share one session, and all but the first are among its arguments.
    if (!in_project && suite.name == "pytest") {
        const auto is_target = [&](const std::string& arg) {
            return arg.starts_with('/') && !std::ranges::contains(args, arg);
        };
        std::ranges::transform(suite.args | std::views::filter(is_target), std::back_inserter(words), at_home);
    }
    args.insert(args.end(), work.pinning_args.begin(), work.pinning_args.end());
    if (!args.empty()) words.emplace_back("--");
    words.insert(words.end(), args.begin(), args.end());
    std::ranges::transform(words, words.begin(), shell_quote);
    return fmt::to_string(fmt::join(words, " "));
}

} // namespace testd
