// gpu-testd trend

#include "cli/archive.hpp"
#include "model/error.hpp"
#include "report/history.hpp"
#include "report/table.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

int list_benchmarks(const Options& options, Archive& archive, const SeriesQuery& query) {
    const auto page = archive.benchmarks(query);
    return show_answer(options, encode(page),
                       page.items.empty() ? "No benchmark is stored.\n"
                                          : render_series(page.items) + (page.next ? more_follow : ""));
}

int show_trends(const Options& options, SeriesQuery query) {
    Archive archive(options);
    query.scope.project = archive.project(query.scope.project);
    if (query.name.empty()) return list_benchmarks(options, archive, query);

    auto search = query;
    search.limit = SeriesQuery{}.limit;
    const auto found = archive.benchmarks(search);
    if (found.items.empty())
        throw UsageError(fmt::format("project {} has no benchmark named {}", query.scope.project, query.name));
    if (found.next)
        throw UsageError(fmt::format("more than {} benchmarks fit {}: narrow it", search.limit, query.name));
    Page<Trend> trends;
    std::string text;
    for (const auto& series : found.items) {
        query.suite = series.suite;
        query.name = series.name;
        query.scope.gpu = series.gpu;
        text += (text.empty() ? "" : "\n") + render_trend(trends.items.emplace_back(archive.trend(query)));
    }
    return show_answer(options, encode(trends), text);
}

} // namespace

Subcommand trend_command(Options& options) {
    auto query = std::make_shared<SeriesQuery>();
    return {
        .name = "trend",
        .help = "Show a benchmark's times over runs on each model of GPU, and its steps",
        .options = {{text_option("BENCHMARK", "", "Its full name, or a glob (default: list them all)", query->name)},
                    query_options(query_of(*query), {"suite", "limit", "project", "branch", "gpu"}),
                    archive_options(options)},
        .footer = "Without --branch, the points are those of the main branch, if it has any.",
        .run = [&options, query] { return show_trends(options, *query); }};
}

} // namespace testd
