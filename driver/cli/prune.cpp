// gpu-testd prune

#include "cli/archive.hpp"
#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "report/history.hpp"
#include "store/care.hpp"

#include <fmt/format.h>

#include <map>

namespace testd {
namespace {

/// A number and its unit. There is no default unit, since a wrong guess would delete too much.
double parse_amount(const std::string& text, const std::map<std::string, double>& units, std::string_view wanted) {
    constexpr double most = 1e15;
    double number = 0;
    const auto [stop, error] = std::from_chars(text.data(), std::to_address(text.end()), number);
    const auto unit = lower_case(trim({stop, std::to_address(text.end())}));
    if (error != std::errc{} || !(number >= 0) || !units.contains(unit))
        throw UsageError(fmt::format("{}, not {}", wanted, text));
    return std::min(number * units.at(unit), most);
}

Timestamp parse_age(const std::string& text) {
    constexpr double day = 86'400'000;
    const auto milliseconds = parse_amount(
        text, {{"s", 1000}, {"min", 60'000}, {"h", day / 24}, {"d", day}, {"w", 7 * day}, {"y", 365 * day}},
        "--older-than takes a number with s, min, h, d, w or y, such as 90d");
    return timestamp_now() - std::chrono::milliseconds(static_cast<std::int64_t>(milliseconds));
}

std::uint64_t parse_size(const std::string& text) {
    std::map<std::string, double> units{{"b", 1}};
    double decimal = 1;
    double binary = 1;
    for (const std::string prefix : {"k", "m", "g", "t"}) {
        units[prefix + "b"] = decimal *= 1000;
        units[prefix] = units[prefix + "ib"] = binary *= 1024;
    }
    return static_cast<std::uint64_t>(
        parse_amount(text, units, "--max-size takes a number with a unit, such as 500MB or 2GiB"));
}

int prune_store(const Options& options, const PruneRules& rules) {
    if (!rules.finished_before && !rules.max_bytes)
        throw UsageError("say what to delete, with --older-than or --max-size");
    check_reports(options);
    auto store = open_existing(options);
    const auto pruning = prune(store, rules);
    const bool still_large = rules.max_bytes && pruning.bytes_after > *rules.max_bytes;
    return show_answer(
        options, encode(pruning),
        render_pruning(pruning) +
            (still_large ? "That is above --max-size. The latest run stays, and so do unfinished and unsent ones.\n"
                         : ""));
}

} // namespace

Subcommand prune_command(Options& options) {
    auto rules = std::make_shared<PruneRules>();
    return {.name = "prune",
            .help = "Delete old runs from the store, by age or by its size",
            .options = {{{"--older-than", "AGE", "Delete runs that ended longer ago, such as 90d",
                          [rules](const std::string& text) { rules->finished_before = parse_age(text); }},
                         {"--max-size", "SIZE", "Delete the oldest runs until the store fits, such as 2GB",
                          [rules](const std::string& text) { rules->max_bytes = parse_size(text); }},
                         {"--project", "NAME", "Delete only runs of this project",
                          [rules](const std::string& name) {
                              // An unset shell variable must not widen the deletion to all projects.
                              if (name.empty()) throw UsageError("--project takes a name");
                              rules->project = name;
                          }},
                         flag("-n,--dry-run", "Only say what would be deleted", rules->dry_run),
                         json_option(options),
                         store_option(options)}},
            .footer = "Runs that are unfinished, or not yet sent to a daemon, are never deleted.",
            .run = [&options, rules] { return prune_store(options, *rules); }};
}

} // namespace testd
