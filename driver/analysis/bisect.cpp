#include "analysis/bisect.hpp"

#include "model/text.hpp"

#include <fmt/ranges.h>

#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view run_words = " gpu-testd run";

bool is_hash(std::string_view commit) {
    constexpr std::size_t shortest = 7;
    return commit.size() >= shortest && commit.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

/// What follows `gpu-testd run`. Paths into the checkout become relative, so that they hold in any other.
std::vector<std::string> arguments_for(const Run& run, const std::string& name) {
    const auto& selection = run.request.selection;
    const auto& policy = run.request.policy;
    const auto& checkout = run.provenance.checkout;
    std::vector<std::string> words;
    const auto add = [&](const char* option, std::string_view value) {
        if (!value.empty()) words.insert(words.end(), {option, std::string(value)});
    };
    if (run.provenance.can_build || !selection.settings.upload_folder.empty()) words.emplace_back("--build");
    add("--project", run.provenance.project);
    add("--filter", glob_for(name));
    add("--framework", selection.framework);
    add("--launcher", selection.launcher);
    add("--python", selection.python);
    add("--profile", selection.settings.profile);
    add("--setup", selection.entries.setup);
    add("-C", selection.entries.configuration);
    add("--sanitize", policy.sanitizer ? name_of(*policy.sanitizer) : "");
    add("--timeout", policy.timeout_s ? fmt::to_string(*policy.timeout_s) : "");
    for (const auto& glob : policy.expected_faults) add("--expect-fault", glob);
    for (const auto& target : selection.targets) {
        const bool moves = lies_in(target, checkout) && lies_in(selection.directory, checkout);
        words.push_back(moves ? fs::path(target).lexically_relative(selection.directory).native() : target);
    }
    if (!selection.args.empty()) words.emplace_back("--");
    words.append_range(selection.args);
    return words;
}

} // namespace

std::string bisect_command(const Run& run, const MarkedFailure& failure) {
    const auto& bad = failure.first_bad.commit;
    const auto good = failure.last_good ? failure.last_good->commit : "";
    if (failure.untested == 0 || failure.mark == Mark::flaky || !is_hash(bad) || !is_hash(good) || bad == good)
        return "";
    if (run.provenance.modified && failure.first_bad.run == run.id) return "";
    auto start = fmt::format("git bisect start {:.12} {:.12}", bad, good);
    const fs::path directory = run.request.selection.directory;
    // Another tool's results do not say how to run a case, and a case in quarantine fails no run.
    if (directory.empty() || failure.quarantined) return start;
    const auto& checkout = run.provenance.checkout;
    const auto folder = lies_in(directory.native(), checkout) ? directory.lexically_relative(checkout) : directory;
    // To git, 125 means that a commit cannot be tested: it does not build, or lacks the case.
    return fmt::format(R"({} && git bisect run sh -c '"$@"; exit $(($? > 1 ? 125 : $?))' -{}{} {}; git bisect reset)",
                       start, folder == "." ? "" : " env -C " + shell_quote(folder.native()), run_words,
                       fmt::join(arguments_for(run, failure.name) | std::views::transform(shell_quote), " "));
}

std::string with_run_option(std::string command, std::string_view option, std::string_view value) {
    if (const auto at = command.find(run_words); at != std::string::npos)
        command.insert(at + run_words.size(), fmt::format(" {} {}", option, shell_quote(value)));
    return command;
}

} // namespace testd
