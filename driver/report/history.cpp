#include "report/history.hpp"

#include "model/text.hpp"
#include "report/table.hpp"

#include <fmt/ranges.h>

#include <set>

namespace testd {
namespace {

std::string short_commit(const std::string& commit) { return commit.substr(0, 8); }

std::string describe(const RunAndCommit& place) {
    const auto run = fmt::format("run {}{}", place.run, place.pruned ? ", pruned" : "");
    return place.commit.empty() ? run : fmt::format("{} ({})", short_commit(place.commit), run);
}

/// Empty if the first bad commit is the culprit, or there is no range to speak of.
std::string describe_untested(const MarkedFailure& failure) {
    if (failure.bisect.empty()) return "";
    return failure.untested ? count_of(*failure.untested, "commit") + " between" : "perhaps commits between";
}

/// One command for each range, with the first case that broke in it.
std::string render_bisections(const std::vector<MarkedFailure>& failures) {
    constexpr std::size_t most_shown = 10;
    std::set<std::pair<std::string, std::string>> ranges;
    std::string text;
    for (const auto& each : failures) {
        if (each.bisect.empty() || !each.last_good) continue;
        const auto& good = each.last_good->commit;
        if (!ranges.emplace(good, each.first_bad.commit).second || ranges.size() > most_shown) continue;
        text += fmt::format("\n{} broke in {}..{}. To find the commit, at the top of a clean checkout:\n  {}\n",
                            printable_line(each.name), short_commit(good), short_commit(each.first_bad.commit),
                            printable_line(each.bisect));
    }
    if (ranges.size() <= most_shown) return text;
    return text +
           fmt::format("\n--json has the commands for {}.\n", count_of(ranges.size() - most_shown, "more range"));
}

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string text_of(auto named) { return std::string(name_of(named)); }

/// A letter a run, oldest first.
std::string strip_of(const std::vector<Status>& newest_first) {
    constexpr std::string_view letters = ".sFFFF~-";
    static_assert(letters.size() == names(Status{}).size());
    std::string strip;
    for (const auto status : newest_first) strip += letters[std::to_underlying(status)];
    return {strip.rbegin(), strip.rend()};
}

std::string section(std::string_view title, const Table& table) {
    return fmt::format("\n{}\n{}", title, table.size() > 1 ? render_table(table) : "none\n");
}

std::string describe(const std::optional<CaseState>& state) {
    if (state && state->cached) return "cached";
    return state ? fmt::format("{} in {}", name_of(state->status), format_duration(state->duration)) : "";
}

std::string where(const Series& series) { return series.gpu.empty() ? "the host" : series.gpu; }

std::string format_bytes(std::uint64_t bytes) { return format_quantity(static_cast<double>(bytes), "B"); }

} // namespace

std::vector<MarkedFailure> most_pressing_first(std::vector<MarkedFailure> failures) {
    std::ranges::stable_sort(failures, {},
                             [](const MarkedFailure& each) { return std::pair(each.quarantined, each.mark); });
    return failures;
}

std::string describe_mark(const MarkedFailure& failure) {
    const auto good = failure.last_good ? "last good " + describe(*failure.last_good) : "no earlier pass";
    const auto bad = failure.mark == Mark::flaky ? "" : fmt::format("first bad {}, ", describe(failure.first_bad));
    const auto untested = describe_untested(failure);
    return printable_line(
        fmt::format("{}: {}{}{}", name_of(failure.mark), bad, good, untested.empty() ? "" : ", not run: " + untested));
}

std::string render_marks(const std::vector<MarkedFailure>& failures) {
    if (failures.empty()) return "";
    Table table{{"FAILURE", "FIRST BAD", "LAST GOOD", "NOT RUN", "SUITE", "CASE"}};
    for (const auto& each : most_pressing_first(failures)) {
        table.push_back({text_of(each.mark), describe(each.first_bad),
                         each.last_good ? describe(*each.last_good) : "none", describe_untested(each), each.suite,
                         each.name});
    }
    return "\n" + render_table(table) + render_bisections(most_pressing_first(failures));
}

std::string render_time_spent(const RunTimeline& timeline) {
    constexpr auto words =
        std::to_array<std::string_view>({"waiting for a GPU", "starting processes", "set-up", "cases", "reruns",
                                         "teardown", "exiting", "listing and storing"});
    static_assert(words.size() == names(Phase{}).size());
    std::vector<std::string> parts;
    for (const auto& [phase, time] : timeline.phases) {
        if (time >= std::chrono::milliseconds(1))
            parts.push_back(fmt::format("{} {}", words.at(std::to_underlying(phase)), format_duration(time)));
    }
    if (parts.empty()) return "";
    auto text = fmt::format("Time: {}\n", fmt::join(parts, ", "));
    for (const auto& line : timeline.advice) text += fmt::format("  {}\n", line);
    return text;
}

std::string render_case_record(const CaseRecord& record) {
    const auto& [project, suite, name] = record.key;
    const auto& figures = record.figures;
    auto text = printable_line(fmt::format("{} of {}, in project {}", name, suite, project));
    text +=
        fmt::format("\n{}: {}, {} (flake rate {}); median {}, longest {}\n\n", count_of(figures.runs, "run"),
                    count_of(figures.failures, "failure"), count_of(figures.flakes, "flake"),
                    percent(figures.flake_rate()), format_duration(figures.median), format_duration(figures.longest));
    Table table{{"RUN", "STATUS", "TIME", "CREATED", "COMMIT", "BRANCH", "GPU", "SANITIZER", "MESSAGE"}};
    for (const auto& each : record.outcomes) {
        table.push_back({std::to_string(each.run), text_of(each.status), format_duration(each.duration),
                         render_time(each.created_at), short_commit(each.commit) + (each.modified ? "+" : ""),
                         each.branch, each.gpu, each.sanitizer, each.message});
    }
    text += render_table(table) + (record.next ? more_follow : "");
    if (record.others.empty()) return text;
    Table others{{"PROJECT", "SUITE", "CASE"}};
    for (const auto& key : record.others) others.push_back({key.project, key.suite, key.name});
    return text + section("These fit too. Choose with --project and --suite:", others);
}

std::string render_health(const ProjectHealth& health) {
    Table flakiest{{"RATE", "FLAKES", "RUNS", "OLDEST TO NEWEST", "SUITE", "CASE"}};
    for (const auto& [latest, figures, statuses] : health.flakiest) {
        flakiest.push_back({percent(figures.flake_rate()), std::to_string(figures.flakes), std::to_string(figures.runs),
                            strip_of(statuses), latest.suite, latest.name});
    }
    Table slowest{{"MEDIAN", "LESS CUDA'S START", "LONGEST", "RUNS", "SUITE", "CASE"}};
    for (const auto& [latest, figures, statuses] : health.slowest) {
        slowest.push_back({format_duration(figures.median),
                           figures.own_median < figures.median ? format_duration(figures.own_median) : "",
                           format_duration(figures.longest), std::to_string(figures.runs), latest.suite, latest.name});
    }
    Table skips{{"CASES", "SUCH AS", "REASON"}};
    for (const auto& [reason, count, cases] : health.skips)
        skips.push_back({std::to_string(count), cases.empty() ? "" : cases.front().name, reason});
    return fmt::format("Project {}\n", printable_line(health.project)) + section("Flakiest", flakiest) +
           (health.more_flaky ? more_follow : "") + section("Slowest", slowest) +
           section("Skipped in each suite's latest whole run", skips) + (health.more_skips ? more_follow : "");
}

std::string render_changes(const RunChanges& changes) {
    std::vector<std::string> counts;
    for (const auto [name, count] : std::views::zip(names(Shift{}), changes.counts.of)) {
        if (count > 0) counts.push_back(fmt::format("{} {}", count, name));
    }
    const auto head = fmt::format("From run {} to run {}: ", changes.base, changes.run);
    const auto apart = changes.uncompared == 0 ? ""
                                               : fmt::format("Not compared: {} that only one of them selected.\n",
                                                             count_of(changes.uncompared, "case"));
    if (counts.empty()) return head + "no case changed\n" + apart;
    Table table{{"CHANGE", "BEFORE", "AFTER", "SUITE", "CASE"}};
    for (const auto& each : changes.items)
        table.push_back({text_of(each.shift), describe(each.before), describe(each.after), each.suite, each.name});
    return fmt::format("{}{}\n{}\n{}{}", head, fmt::join(counts, ", "), apart, render_table(table),
                       changes.next ? more_follow : "");
}

std::string render_series(const std::vector<Series>& all) {
    Table table{{"LATEST", "RUN", "BRANCH", "ON", "SUITE", "BENCHMARK"}};
    for (const auto& each : all)
        table.push_back({format_quantity(each.value, each.unit), std::to_string(each.run), each.branch, where(each),
                         each.suite, each.name});
    return render_table(table);
}

std::string render_trend(const Trend& trend) {
    const auto& series = trend.series;
    const auto quantity = [&](double value) { return format_quantity(value, series.unit); };
    Table points{{"RUN", "CREATED", "COMMIT", "BRANCH", "TIME", "95% INTERVAL", "NOTE"}};
    for (const auto& each : trend.points) {
        points.push_back({std::to_string(each.run), render_time(each.created_at), short_commit(each.commit),
                          each.branch, quantity(each.value),
                          each.low < each.high ? quantity(each.low) + " to " + quantity(each.high) : "",
                          each.doubtful ? "modified source, or a shared GPU" : ""});
    }
    Table steps{{"CHANGE", "BEFORE", "AFTER", "AT", "AFTER COMMIT", "NOT MEASURED"}};
    for (const auto& each : trend.steps) {
        steps.push_back({fmt::format("{:+.1f}%", 100 * ((each.after / each.before) - 1)), quantity(each.before),
                         quantity(each.after), describe(RunAndCommit{each.run, each.commit}),
                         short_commit(each.previous_commit),
                         each.untested > 0 ? count_of(each.untested.value_or(0), "commit") + " between" : ""});
    }
    return printable_line(fmt::format("{} of {}, on {}", series.name, series.suite, where(series))) + "\n\n" +
           (trend.next ? "There are older points: raise --limit.\n" : "") + render_table(points) +
           (trend.too_few ? "\nToo few runs to look for steps: that takes six.\n" : section("Steps", steps));
}

std::string render_pruning(const Pruning& pruning) {
    const auto& runs = pruning.runs;
    if (runs.empty()) return fmt::format("Nothing to delete. The store holds {}.\n", format_bytes(pruning.bytes_after));
    std::vector<std::string> ranges;
    for (auto first = runs.begin(); first != runs.end();) {
        auto last = std::adjacent_find(first, runs.end(), [](RunId one, RunId next) { return next != one + 1; });
        if (last == runs.end()) --last;
        ranges.push_back(first == last ? std::to_string(*first) : fmt::format("{}-{}", *first, *last));
        first = last + 1;
    }
    return fmt::format("{} {} with {}: {}\nThe store {} from {} to {}{}.\n",
                       pruning.dry_run ? "Would delete" : "Deleted", count_of(runs.size(), "run"),
                       count_of(pruning.results, "result"), fmt::join(ranges, ", "),
                       pruning.dry_run ? "would go" : "went", format_bytes(pruning.bytes_before),
                       pruning.dry_run ? "about " : "", format_bytes(pruning.bytes_after));
}

} // namespace testd
