// gpu-testd compare

#include "analysis/comparison.hpp"
#include "cli/archive.hpp"
#include "cli/common.hpp"
#include "client/transport.hpp"
#include "execution/baseline.hpp"
#include "execution/benchmark_program.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "report/comparison.hpp"
#include "report/import.hpp"
#include "report/terminal.hpp"

#include <fmt/ranges.h>

#include <filesystem>

namespace testd {
namespace {

struct Sides {
    std::string base;
    std::string candidate;
};

namespace fs = std::filesystem;

/// One argument: results that exist already, or a program.
struct Source {
    std::optional<RunReport> report;
    std::shared_ptr<BenchmarkProgram> program;
};

RunReport read_results_file(const std::string& path) {
    constexpr std::uintmax_t max_size = std::uintmax_t{1} << 28U;
    if (fs::file_size(path) > max_size) throw UsageError(fmt::format("{} is past the limit of 256 MiB", path));
    try {
        return read_benchmarks(read_file(path), "");
    } catch (const UsageError& error) {
        throw UsageError(fmt::format("{} is {}", path, error.what()));
    }
}

/// The run of that number, unless there is a file of that name.
std::optional<RunId> run_named(const std::string& word) {
    std::error_code ignored;
    return fs::exists(word, ignored) ? std::nullopt : parse_number<RunId>(word);
}

Source open_source(const std::string& word, const Options& options, const std::shared_future<Inventory>& inventory,
                   Control& control) {
    if (const auto id = run_named(word)) {
        auto report = Archive(options).report(*id);
        RunReport no_other;
        keep_benchmarks(report, no_other);
        return {std::move(report)};
    }
    if (std::error_code ignored; fs::is_regular_file(word, ignored) && !is_program(word))
        return {read_results_file(word)};
    auto request = options.request;
    request.selection.targets = {word};
    return {.program = std::make_shared<BenchmarkProgram>(request, inventory, control)};
}

Contestant contestant_of(Source source, const Options& options) {
    if (source.program) return {.launch = std::bind_front(&BenchmarkProgram::launch, source.program)};
    const auto& filters = options.request.selection.filters;
    std::erase_if(source.report->cases,
                  [&](const CaseResult& result) { return !filters.empty() && !matches_any(filters, result.name); });
    return {.side = benchmarks_of(*source.report, false)};
}

/// Earlier times, from which the noise is estimated. A comparison of files or programs works without them.
Side noise_history(const Options& options, const Source& base, const Source& candidate) {
    const auto& given = base.report ? base.report : candidate.report;
    const bool has_stored_run = given && given->run.id != 0;
    if (!given || (!reads_from_server(options) && !fs::exists(store_path(options)))) return {};
    const auto& provenance = given->run.provenance;
    const TimesQuery query{provenance.project, provenance.gpu_model(), candidate.report ? candidate.report->run.id : 0};
    try {
        return history_of(Archive(options).times(query), false);
    } catch (const Unreachable& error) {
        if (has_stored_run) throw;
        print_error(fmt::format("the noise is not taken from history: {}", error.what()));
        return {};
    }
}

Comparisons comparisons_of(const Options& options, const Sides& own) {
    const double min_effect = options.request.policy.min_effect;
    const auto base_run = run_named(own.base);
    const auto candidate_run = run_named(own.candidate);
    if (base_run && candidate_run) {
        return Archive(options).comparisons({*base_run, *candidate_run, min_effect,
                                             fmt::to_string(fmt::join(options.request.selection.filters, "\n"))});
    }
    auto& control = catch_signals(OnSuspend::tell_control);
    const auto inventory = find_gpus_soon();
    auto base = open_source(own.base, options, inventory, control);
    auto candidate = open_source(own.candidate, options, inventory, control);
    const auto history = noise_history(options, base, candidate);
    return {compare(contestant_of(std::move(base), options), contestant_of(std::move(candidate), options), history,
                    {.min_effect = min_effect})};
}

int compare_sides(const Options& options, const Sides& own) {
    check_reports(options, {own.base, own.candidate});
    check_min_effect(options.request.policy.min_effect);
    const auto result = comparisons_of(options, own);
    if (result.all.empty()) throw UsageError("nothing matched: neither side has a benchmark that gave a time");

    write_file(options.json, [&](std::ostream& out) { out << encode(result) << '\n'; });
    write_file(options.markdown, [&](std::ostream& out) { out << render_comparison_markdown(result.all); });
    print(human_output(options), render_comparison_table(result.all));
    if (std::ranges::any_of(result.all, &Comparison::fails_gate)) return exit_status::failed;
    if (std::ranges::none_of(result.all, &Comparison::candidate_launches)) {
        throw std::runtime_error("no measurement: the candidate gave no time for any benchmark");
    }
    return exit_status::passed;
}

} // namespace

Subcommand compare_command(Options& options) {
    auto own = std::make_shared<Sides>();
    return {.name = "compare",
            .help = "Compare benchmarks, and fail if one got slower",
            .options = {{required(text_option("BASE", "",
                                              "A benchmark program, a stored run's number, or JSON of nvbench, Google "
                                              "Benchmark or pytest-benchmark",
                                              own->base)),
                         required(text_option("CANDIDATE", "", "Any of the same", own->candidate))},
                        listing_options(options.request),
                        {min_effect_option(options.request), json_option(options),
                         text_option("--markdown", "FILE", "Write Markdown to FILE; - is stdout", options.markdown),
                         store_option(options), remote_option(options)}},
            .footer =
                "Arguments after -- go to both programs. The exit status is 1 for a slowdown or a failed candidate.",
            .run = [&options, own] { return compare_sides(options, *own); }};
}

} // namespace testd
