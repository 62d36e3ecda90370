#include "cli/archive.hpp"

#include "cli/common.hpp"
#include "client/client.hpp"
#include "model/error.hpp"
#include "projects/git.hpp"
#include "report/terminal.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

constexpr const char* no_runs = "there are no runs yet";

std::string unless_zero(auto number) { return number == 0 ? "" : std::to_string(number); }

Parameters in_scope(const Scope& scope, std::size_t limit, Parameters others) {
    others.insert(
        {{"project", scope.project}, {"branch", scope.branch}, {"gpu", scope.gpu}, {"limit", std::to_string(limit)}});
    return others;
}

Parameters parameters_of(const SeriesQuery& query) {
    return in_scope(query.scope, query.limit, {{"suite", query.suite}, {"name", query.name}});
}

template <class Answer>
Answer ask(const std::string& server, const std::string& route, const Parameters& parameters = {}) {
    return decode<Answer>(Client(server).get(route, parameters));
}

template <class Answer>
Answer found(std::optional<Answer> answer, std::string_view kind, std::string_view name) {
    if (!answer) throw UsageError(fmt::format("there is no {} {}", kind, name));
    return std::move(*answer);
}

} // namespace

Archive::Archive(const Options& options) {
    if (reads_from_server(options)) {
        server_ = server_url(options);
    } else {
        store_ = open_for_reading(options);
    }
}

Store& Archive::store() {
    if (!store_) throw UsageError(no_runs);
    return *store_;
}

std::vector<Run> Archive::runs(const RunQuery& query) {
    if (!server_) return store_ ? store_->runs(query) : std::vector<Run>{};
    return Client(*server_).runs(query.limit, {{"project", query.project},
                                               {"branch", query.branch},
                                               {"commit", query.commit},
                                               {"tag", query.tag},
                                               {"gpu", query.gpu},
                                               {"status", std::string(query.status ? name_of(*query.status) : "")}});
}

RunId Archive::run_or_latest(std::optional<RunId> id) {
    if (id) return *id;
    const auto latest = runs({});
    if (latest.empty()) throw UsageError(no_runs);
    return latest.front().id;
}

RunReport Archive::report(RunId id) {
    if (server_) return Client(*server_).report(id);
    return found(store_ ? store_->report(id) : std::nullopt, "run", std::to_string(id));
}

std::string Archive::project(const std::string& named) {
    std::vector<std::string> known;
    for (auto& each : (server_ ? ask<Page<Project>>(*server_, "projects") : projects(store())).items)
        known.push_back(std::move(each.name));
    if (known.empty()) throw UsageError(no_runs);
    auto wanted = project_of({.filing = {.project = named}});
    if (std::ranges::contains(known, wanted)) return wanted;
    if (!named.empty()) throw UsageError(fmt::format("there is no project {}, only {}", named, fmt::join(known, ", ")));
    return known.front();
}

CaseRecord Archive::case_record(const CaseQuery& query) {
    if (!server_) return found(testd::case_record(store(), query), "case named", query.name);
    return ask<CaseRecord>(*server_, "history",
                           in_scope(query.scope, query.limit, {{"suite", query.suite}, {"name", query.name}}));
}

ProjectHealth Archive::health(const HealthQuery& query) {
    if (!server_) {
        return {query.scope.project, flakiest_cases(store(), query).items, slowest_cases(store(), query).items,
                skips_by_reason(store(), query).items};
    }
    const auto parameters = in_scope(query.scope, query.limit, {{"runs", std::to_string(query.runs)}});
    return {query.scope.project, ask<Page<RankedCase>>(*server_, "flakiest", parameters).items,
            ask<Page<RankedCase>>(*server_, "slowest", parameters).items,
            ask<Page<SkipGroup>>(*server_, "skips", parameters).items};
}

RunChanges Archive::changes(const ChangesQuery& query) {
    if (!server_) return run_changes(store(), query);
    return ask<RunChanges>(*server_, "changes",
                           {{"base", unless_zero(query.base)},
                            {"candidate", std::to_string(query.run)},
                            {"limit", std::to_string(query.limit)}});
}

Page<Series> Archive::benchmarks(const SeriesQuery& query) {
    if (!server_) return benchmark_series(store(), query);
    auto parameters = parameters_of(query);
    parameters.erase("branch");
    return ask<Page<Series>>(*server_, "benchmarks", parameters);
}

Trend Archive::trend(const SeriesQuery& query) {
    return server_ ? ask<Trend>(*server_, "series", parameters_of(query))
                   : found(benchmark_trend(store(), query), "benchmark named", query.name);
}

OptionList scope_options(Scope& scope) {
    return {text_option("--project", "NAME", "Only runs of this project", scope.project),
            text_option("--branch", "NAME", "Only runs of this branch", scope.branch),
            text_option("--gpu", "MODEL", "Only runs on this model of GPU, by its full name", scope.gpu)};
}

OptionList archive_options(Options& options) {
    return {json_option(options), store_option(options), remote_option(options)};
}

int show_answer(const Options& options, const std::string& json, const std::string& text) {
    check_reports(options);
    write_file(options.json, [&](std::ostream& out) { out << json << '\n'; });
    if (options.json != "-") print(stdout, text);
    return exit_status::passed;
}

} // namespace testd
