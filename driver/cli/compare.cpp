// gpu-testd compare

#include "analysis/comparison.hpp"
#include "cli/archive.hpp"
#include "cli/common.hpp"
#include "execution/baseline.hpp"
#include "execution/benchmark_program.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "report/comparison.hpp"
#include "report/import.hpp"
#include "report/terminal.hpp"

#include <fmt/format.h>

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

Source open_source(const std::string& word, const Options& options, std::optional<Store>& store,
                   const std::shared_future<Inventory>& inventory, Control& control) {
    std::error_code error;
    const auto status = fs::status(word, error);
    if (const auto id = parse_number<RunId>(word); id && error) {
        auto report = reads_from_server(options) ? Archive(options).report(*id) : std::optional<RunReport>();
        if (!report && store) report = store->report(*id);
        if (!report) throw UsageError(fmt::format("there is no run {}, nor a file of that name", word));
        return {std::move(report)};
    }
    if (fs::is_regular_file(status) && !is_program(word)) return {read_results_file(word)};
    auto request = options.request;
    request.selection.targets = {word};
    return {.program = std::make_shared<BenchmarkProgram>(request, inventory, control)};
}

bool has_several_suites(const Source& source) {
    return source.report && std::ranges::any_of(source.report->cases, [&](const CaseResult& result) {
               return result.suite != source.report->cases.front().suite;
           });
}

Contestant contestant_of(Source source, const Options& options, bool with_suites) {
    if (source.program) return {.launch = std::bind_front(&BenchmarkProgram::launch, source.program)};
    const auto& filters = options.request.selection.filters;
    std::erase_if(source.report->cases,
                  [&](const CaseResult& result) { return !filters.empty() && !matches_any(filters, result.name); });
    return {.side = benchmarks_of(*source.report, with_suites)};
}

int compare_sides(const Options& options, const Sides& own) {
    check_reports(options, {own.base, own.candidate});
    check_min_effect(options.request.policy.min_effect);
    auto& control = catch_signals(OnSuspend::tell_control);
    const auto inventory = find_gpus_soon();
    // History is a help here, and not a need.
    auto store = fs::exists(store_path(options)) ? open_for_reading(options) : std::nullopt;
    auto base = open_source(own.base, options, store, inventory, control);
    auto candidate = open_source(own.candidate, options, store, inventory, control);

    // Only stored runs have suites, and only they can be matched by them.
    const auto stored_id = [](const Source& source) { return source.report ? source.report->run.id : 0; };
    const bool with_suites = stored_id(base) != 0 && stored_id(candidate) != 0 &&
                             (has_several_suites(base) || has_several_suites(candidate));
    Side history;
    if (store && (base.report || candidate.report)) {
        const auto& given = base.report ? base.report->run : candidate.report->run;
        history = recent_benchmarks(*store, given.provenance.gpus, {stored_id(candidate)}, with_suites);
    }
    const Comparisons result{compare(contestant_of(std::move(base), options, with_suites),
                                     contestant_of(std::move(candidate), options, with_suites), history,
                                     {.min_effect = options.request.policy.min_effect})};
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
            .options = {{required(text_option(
                             "BASE", "",
                             "A benchmark program, a stored run's number, or JSON of nvbench or Google Benchmark",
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
