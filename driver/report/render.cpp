#include "report/render.hpp"

#include "model/text.hpp"
#include "report/table.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

constexpr std::size_t shown_failures = 10;
constexpr std::size_t shown_frames = 12;
constexpr std::size_t shown_log_lines = 20;
constexpr std::size_t shown_log_bytes = 4096;

enum class Hue : std::uint8_t { red = 31, green = 32, yellow = 33 };

std::string paint(std::string_view text, Hue hue, Colour colour) {
    return colour == Colour::on ? fmt::format("\033[{}m{}\033[0m", static_cast<int>(hue), text) : std::string(text);
}

Hue hue_of(Status status) {
    if (status == Status::passed) return Hue::green;
    return is_failure(status) ? Hue::red : Hue::yellow;
}

Hue hue_of(RunStatus status) {
    if (status == RunStatus::passed) return Hue::green;
    return is_over(status) ? Hue::red : Hue::yellow;
}

/// Every line gets the prefix, so that untrusted text cannot pass for a line of ours.
std::string indent(std::string_view text, std::string_view prefix) {
    std::string indented;
    const auto safe = printable(text);
    for (const auto line : split(safe, '\n')) indented += fmt::format("{}{}\n", prefix, line);
    return indented;
}

std::string log_tail(std::string_view log) {
    const auto lines = last_lines(log, shown_log_lines);
    return indent(lines.substr(lines.size() - std::min(lines.size(), shown_log_bytes)), "    | ");
}

/// Before the end of a long log stand the lines that pytest marks, and those that name where the case failed.
std::string shortened_log(const CaseResult& result) {
    constexpr std::size_t most_kept = 10;
    constexpr std::size_t most_line_bytes = 300;
    const auto& attempt = result.deciding_attempt();
    auto lines = split(trim(attempt.log), '\n');
    if (lines.size() <= shown_log_lines && attempt.log.size() <= shown_log_bytes) return log_tail(attempt.log);
    lines.resize(lines.size() - std::min(lines.size(), shown_log_lines));
    const auto own_file = result.name.substr(0, result.name.find("::")) + ":";
    const auto& failures = attempt.failures.kept;
    const auto place = failures.empty() || failures.front().file.empty()
                           ? own_file
                           : fmt::format("{}:{}", failures.front().file, failures.front().line);
    const auto is_telling = [&](std::string_view line) {
        return line.starts_with("> ") || line.starts_with("E ") || line.starts_with(own_file) || line.contains(place);
    };
    std::string text;
    for (const auto line : lines | std::views::filter(is_telling) | std::views::take(most_kept))
        text += indent(line.substr(0, most_line_bytes), "    | ");
    return text + indent("... for all of the log: gpu-testd show --log " + shell_quote(result.name), "    ") +
           log_tail(attempt.log);
}

std::string render_assertion(const Failure& failure) {
    std::string place = failure.file.empty() ? "" : fmt::format("{}:{}: ", failure.file, failure.line);
    if (failure.block && failure.thread) {
        place +=
            fmt::format("block [{}], thread [{}]: ", fmt::join(*failure.block, ","), fmt::join(*failure.thread, ","));
    }
    return (failure.ranks.empty() ? "" : name_ranks(failure.ranks) + ": ") + place + failure.message + "\n";
}

/// Its duration, and its benchmarks' times.
std::string render_times(const Attempt& attempt) {
    auto text = format_duration(attempt.duration);
    for (const auto& each : attempt.measurements) {
        if (each.headline)
            text += printable_line(fmt::format("  {} = {}", each.name, format_quantity(each.value, each.unit)));
    }
    return text;
}

std::string render_outcome(const Run& run) {
    auto text = render_counts(run.counts, run.cached);
    if (!run.problems.empty()) text += ", " + count_of(run.problems.size(), "problem");
    return text;
}

} // namespace

std::string name_voucher(const CaseResult& result) {
    return result.cached_from ? fmt::format("run {}", *result.cached_from)
                              : fmt::format("run {:.8} of another store", printable_line(result.cached_from_uid));
}

std::string render_line(const CaseResult& result, Colour colour) {
    if (is_cached(result)) {
        return fmt::format("{}  {}  {}  (passed in {})\n", paint("cached   ", Hue::green, colour),
                           printable_line(result.suite), printable_line(result.name), name_voucher(result));
    }
    const bool gives_reason = !is_failure(result.status) && !result.message.empty();
    const auto* excuse = result.quarantined && is_failure(result.status) ? "  (quarantined)" : "";
    return fmt::format("{}  {}  {}  {}{}\n",
                       paint(fmt::format("{:9}", name_of(result.status)), hue_of(result.status), colour),
                       printable_line(result.suite), printable_line(result.name),
                       gives_reason ? fmt::format("({})", printable_line(first_line(result.message)))
                                    : render_times(result.deciding_attempt()),
                       result.confirming ? "  (being confirmed)" : excuse);
}

std::string render_output(std::string_view text) { return indent(text, "    | "); }

std::string explain(const CaseResult& result) {
    const auto& [kept, omitted] = result.deciding_attempt().failures;
    std::string text;
    if (!result.message.empty() &&
        (kept.empty() || !(kept.front().message == result.message ||
                           name_ranks(kept.front().ranks) + ": " + kept.front().message == result.message)))
        text = result.message + "\n";
    const auto shown = std::min(kept.size(), shown_failures);
    for (std::size_t index = 0; index < shown; ++index) text += render_assertion(kept[index]);
    if (const auto more = kept.size() - shown + omitted; more > 0) text += fmt::format("and {} more\n", more);
    const auto frames = split(result.deciding_attempt().stack, '\n');
    for (const auto frame : frames | std::views::take(shown_frames)) text += fmt::format("  {}\n", frame);
    for (const auto& artifact : result.deciding_attempt().artifacts)
        text += fmt::format("artifact: {}\n", artifact.name);
    for (const auto& note : result.notes) text += fmt::format("note: {}\n", note);
    if (!result.reproduce.empty()) text += fmt::format("reproduce: {}\n", result.reproduce);
    return printable(text);
}

std::string render_failure(const CaseResult& result, Colour colour) {
    return render_line(result, colour) + indent(explain(result), "    ") + shortened_log(result);
}

std::string render_in_full(const CaseResult& result, Colour colour) {
    auto text = render_line(result, colour) + indent(explain(result), "    ");
    for (const auto& [name, value] : result.properties) text += indent(fmt::format("{} = {}", name, value), "    ");
    for (const auto& attempt : result.attempts) {
        text += fmt::format("    attempt ({}, child {}{}): {} in {}\n", name_of(attempt.purpose), attempt.child,
                            attempt.host.empty() ? "" : " on " + printable_line(attempt.host), name_of(attempt.status),
                            format_duration(attempt.duration));
        for (const auto& each : attempt.measurements) {
            text += indent(fmt::format("{} = {}", each.name, format_quantity(each.value, each.unit)), "      ");
        }
        text += indent(attempt.log, "    | ");
    }
    return text;
}

std::string render_problem(const Problem& problem, Colour colour) {
    return fmt::format("{}  {}  {}\n{}{}", paint("problem  ", Hue::red, colour), printable_line(problem.suite),
                       name_of(problem.kind), indent(problem.message, "    "), log_tail(problem.log));
}

std::string render_counts(const Counts& counts, std::size_t cached) {
    std::vector<std::string> parts;
    counts.each([&](Status status, std::size_t count) {
        if (count > 0) parts.push_back(fmt::format("{} {}", count, name_of(status)));
        if (count > 0 && status == Status::passed && cached > 0) parts.back() += fmt::format(" ({} cached)", cached);
    });
    return parts.empty() ? "no results" : fmt::to_string(fmt::join(parts, ", "));
}

std::string render_conclusion(const Run& run, Colour colour) {
    return fmt::format("Run {} {}: {}{}\n", run.id, paint(name_of(run.status), hue_of(run.status), colour),
                       render_outcome(run), is_over(run.status) ? " in " + format_duration(run.duration()) : "");
}

std::string render_provenance(const Run& run) {
    const auto& [host, gpus, driver, project, commit, branch, modified, checkout, can_build, commits] = run.provenance;
    std::string text;
    const auto add = [&](std::string_view label, std::string_view value) {
        if (!value.empty()) text += fmt::format("{:9}  {}\n", label, printable_line(trim(value)));
    };
    add("created", render_time(run.created_at));
    if (run.origin != Origin::here) add("origin", name_of(run.origin));
    add("project", project);
    add("targets", fmt::to_string(fmt::join(run.request.selection.targets, " ")));
    add("host", host);
    for (const auto& gpu : gpus) add("gpu", fmt::format("{} ({}), driver {}", gpu.name, gpu.uuid, driver));
    add("commit", modified ? commit + ", modified" : commit);
    add("branch", branch);
    add("tags", fmt::to_string(fmt::join(run.request.filing.tags, ", ")));
    add("message", run.message);
    return text;
}

std::string render_runs(const std::vector<Run>& runs, Colour colour) {
    constexpr std::size_t commit_width = 8;
    Table table{{"RUN", "STATUS", "CREATED", "TIME", "PROJECT", "BRANCH", "COMMIT", "NEW", "RESULTS"}};
    for (const auto& run : runs) {
        const auto& provenance = run.provenance;
        table.push_back({std::to_string(run.id), std::string(name_of(run.status)), render_time(run.created_at),
                         is_over(run.status) ? format_duration(run.duration()) : "", provenance.project,
                         provenance.branch, provenance.commit.substr(0, commit_width),
                         run.new_failures > 0 ? std::to_string(run.new_failures) : "", render_outcome(run)});
    }
    // A table holds no escape codes, so each status is painted afterwards.
    auto text = render_table(std::move(table));
    std::string painted;
    std::string_view rest = text;
    for (const auto& run : runs) {
        const auto status = name_of(run.status);
        const auto start = rest.find(status, rest.find('\n'));
        painted += fmt::format("{}{}", rest.substr(0, start), paint(status, hue_of(run.status), colour));
        rest.remove_prefix(start + status.size());
    }
    return painted += rest;
}

} // namespace testd
