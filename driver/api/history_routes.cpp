// The routes that look across runs.
#include "api/route.hpp"
#include "client/history_queries.hpp"
#include "execution/baseline.hpp"

namespace testd {
namespace {

constexpr std::size_t max_history_page = 1000;
constexpr std::size_t max_ranked = 100;

template <class Question>
Question paged_query(const Call& call, std::size_t most) {
    auto query = call.query<Question>();
    query.limit = std::min(query.limit, most);
    return query;
}

/// A run that is missing gets a 404.
void check_runs(const Call& call, Store& store, std::initializer_list<std::string_view> parameters) {
    for (const auto name : parameters) {
        if (!call.text(name).empty()) std::ignore = call.run(store, name);
    }
}

HttpResponse list_projects(const Call& call) { return json_response(projects(*call.daemon->readers.lease())); }

HttpResponse get_history(const Call& call) {
    const auto query = paged_query<CaseQuery>(call, max_history_page);
    const auto store = call.daemon->readers.lease();
    check_runs(call, *store, {"around"});
    const auto record = case_record(*store, query);
    if (!record) throw HttpError(404, "no stored case fits the name " + query.name);
    return json_response(*record);
}

template <auto rank>
HttpResponse list_ranked(const Call& call) {
    const auto query = paged_query<HealthQuery>(call, max_ranked);
    if (query.runs > max_ranked)
        throw HttpError(400, "a daemon looks at no more runs than " + std::to_string(max_ranked));
    return json_response(rank(*call.daemon->readers.lease(), query));
}

HttpResponse list_benchmarks(const Call& call) {
    const auto query = paged_query<SeriesQuery>(call, max_history_page);
    return json_response(benchmark_series(*call.daemon->readers.lease(), query));
}

HttpResponse get_series(const Call& call) {
    const auto name = call.required("name");
    const auto trend = benchmark_trend(*call.daemon->readers.lease(), paged_query<SeriesQuery>(call, max_history_page));
    if (!trend) throw HttpError(404, "no stored benchmark fits the name " + name);
    return json_response(*trend);
}

HttpResponse get_changes(const Call& call) {
    const auto query = paged_query<ChangesQuery>(call, max_history_page);
    const auto store = call.daemon->readers.lease();
    check_runs(call, *store, {"candidate", "base"});
    return json_response(run_changes(*store, query));
}

HttpResponse get_comparison(const Call& call) {
    const auto query = call.query<ComparisonQuery>();
    check_min_effect(query.min_effect);
    const auto store = call.daemon->bulk.lease();
    check_runs(call, *store, {"base", "candidate"});
    return json_response(compare_runs(*store, query));
}

HttpResponse list_times(const Call& call) {
    return json_response(recent_times(*call.daemon->bulk.lease(), call.query<TimesQuery>()));
}

Route question(std::string_view path, std::string_view summary, HttpResponse (*handler)(const Call&),
               std::string_view schema, std::vector<Parameter> parameters) {
    return {"GET", path, summary, handler, {schema}, std::move(parameters)};
}

} // namespace

std::vector<Route> history_routes() {
    const auto health = parameters_of<HealthQuery>();
    auto one_series = parameters_of<SeriesQuery>();
    one_series.front().required = true;
    return {
        question("/api/v1/projects", "Projects, with their branches and models of GPU", list_projects, "ProjectPage",
                 {}),
        question("/api/v1/history", "A case's outcomes, latest first, and its flake rate", get_history, "CaseRecord",
                 parameters_of<CaseQuery>()),
        question("/api/v1/flakiest", "A project's flakiest cases", list_ranked<flakiest_cases>, "RankedCasePage",
                 health),
        question("/api/v1/slowest", "A project's slowest cases", list_ranked<slowest_cases>, "RankedCasePage", health),
        question("/api/v1/skips", "The skips of each suite's latest whole run, by reason", list_ranked<skips_by_reason>,
                 "SkipGroupPage", health),
        question("/api/v1/benchmarks", "Benchmarks, once for each model of GPU", list_benchmarks, "SeriesPage",
                 parameters_of<SeriesQuery>()),
        question("/api/v1/series", "A benchmark's times, and the steps found in them", get_series, "Trend", one_series),
        question("/api/v1/changes", "The cases that differ between two runs", get_changes, "RunChanges",
                 parameters_of<ChangesQuery>()),
        question("/api/v1/compare", "A verdict on each benchmark of two runs: slower, faster or the same",
                 get_comparison, "Comparisons", parameters_of<ComparisonQuery>()),
        question("/api/v1/times",
                 "Each benchmark's times in the latest runs, from which a comparison learns their noise", list_times,
                 "PastTimesPage", parameters_of<TimesQuery>()),
    };
}

} // namespace testd
