// The routes that look across runs.

#include "api/route.hpp"
#include "execution/baseline.hpp"
#include "store/history.hpp"

namespace testd {
namespace {

constexpr std::size_t max_history_page = 1000;
constexpr std::size_t max_ranked = 100;

Scope scope_of(const Call& call) { return {call.text("project"), call.text("branch"), call.text("gpu")}; }

HttpResponse list_projects(const Call& call) { return json_response(projects(*call.daemon->readers.lease())); }

HttpResponse get_history(const Call& call) {
    const CaseQuery query{.scope = scope_of(call),
                          .suite = call.text("suite"),
                          .name = call.required("name"),
                          .cursor = static_cast<RunId>(call.cursor()),
                          .limit = call.limit(CaseQuery{}.limit, max_history_page)};
    const auto record = case_record(*call.daemon->readers.lease(), query);
    if (!record) throw HttpError(404, "no stored case fits the name " + query.name);
    return json_response(*record);
}

template <auto rank>
HttpResponse list_ranked(const Call& call) {
    const HealthQuery query{.scope = scope_of(call),
                            .runs = call.number("runs").value_or(HealthQuery{}.runs),
                            .limit = call.limit(HealthQuery{}.limit, max_ranked)};
    if (query.runs > max_ranked)
        throw HttpError(400, "a daemon looks at no more runs than " + std::to_string(max_ranked));
    return json_response(rank(*call.daemon->readers.lease(), query));
}

SeriesQuery series_query(const Call& call) {
    return {.scope = scope_of(call),
            .suite = call.text("suite"),
            .name = call.text("name"),
            .cursor = static_cast<std::int64_t>(call.cursor()),
            .limit = call.limit(SeriesQuery{}.limit, max_history_page)};
}

HttpResponse list_benchmarks(const Call& call) {
    return json_response(benchmark_series(*call.daemon->readers.lease(), series_query(call)));
}

HttpResponse get_series(const Call& call) {
    const auto name = call.required("name");
    const auto trend = benchmark_trend(*call.daemon->readers.lease(), series_query(call));
    if (!trend) throw HttpError(404, "no stored benchmark fits the name " + name);
    return json_response(*trend);
}

HttpResponse get_changes(const Call& call) {
    const auto store = call.daemon->readers.lease();
    return json_response(run_changes(*store, {.run = call.run(*store, "candidate").id,
                                              .base = call.text("base").empty() ? 0 : call.run(*store, "base").id,
                                              .cursor = call.cursor(),
                                              .limit = call.limit(ChangesQuery{}.limit, max_history_page)}));
}

HttpResponse get_comparison(const Call& call) {
    const GateRules rules{.min_effect = call.real("min_effect").value_or(GateRules{}.min_effect)};
    check_min_effect(rules.min_effect);
    const auto store = call.daemon->bulk.lease();
    return json_response(compare_runs(*store, call.run(*store, "base").id, call.run(*store, "candidate").id, rules));
}

} // namespace

std::vector<Route> history_routes() {
    constexpr Parameter suite{"suite", "string", "Only this suite."};
    constexpr Parameter name{"name", "string", "The full name, or a glob.", true};
    constexpr Parameter candidate{"candidate", "integer", "The later run.", true};
    const std::vector<Parameter> health{project_parameter,
                                        branch_parameter,
                                        gpu_parameter,
                                        {"runs", "integer", "How many of the latest runs to look at."},
                                        limit_parameter};
    const std::vector<Parameter> one_name{name,          suite,           project_parameter, branch_parameter,
                                          gpu_parameter, limit_parameter, cursor_parameter};
    return {
        {"GET", "/api/v1/projects", "Projects, with their branches and models of GPU", list_projects, {"ProjectPage"}},
        {"GET",
         "/api/v1/history",
         "A case's outcomes, newest first, and its flake rate",
         get_history,
         {"CaseRecord"},
         one_name},
        {"GET",
         "/api/v1/flakiest",
         "A project's flakiest cases",
         list_ranked<flakiest_cases>,
         {"RankedCasePage"},
         health},
        {"GET", "/api/v1/slowest", "A project's slowest cases", list_ranked<slowest_cases>, {"RankedCasePage"}, health},
        {"GET",
         "/api/v1/skips",
         "The skips of a project's latest run, by reason",
         list_ranked<skips_by_reason>,
         {"SkipGroupPage"},
         health},
        {"GET",
         "/api/v1/benchmarks",
         "Benchmarks, once for each model of GPU",
         list_benchmarks,
         {"SeriesPage"},
         {{name.name, name.type, name.description},
          suite,
          project_parameter,
          gpu_parameter,
          limit_parameter,
          cursor_parameter}},
        {"GET", "/api/v1/series", "A benchmark's times, and the steps found in them", get_series, {"Trend"}, one_name},
        {"GET",
         "/api/v1/changes",
         "The cases that differ between two runs",
         get_changes,
         {"RunChanges"},
         {candidate,
          {"base", "integer", "The earlier run. The default is the one before the candidate."},
          limit_parameter,
          cursor_parameter}},
        {"GET",
         "/api/v1/compare",
         "The regression gate's verdicts on the benchmarks of two runs",
         get_comparison,
         {"Comparisons"},
         {candidate,
          {"base", "integer", "The earlier run.", true},
          {"min_effect", "number", "The least slowdown that counts, as a share."}}},
    };
}

} // namespace testd
