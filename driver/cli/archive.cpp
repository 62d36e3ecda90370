#include "cli/archive.hpp"

#include "analysis/bisect.hpp"
#include "cli/common.hpp"
#include "client/client.hpp"
#include "execution/baseline.hpp"
#include "model/error.hpp"
#include "projects/git.hpp"
#include "report/terminal.hpp"

#include <fmt/ranges.h>

#include <filesystem>

namespace testd {
namespace {

constexpr const char* no_runs = "there are no runs yet";

template <class Answer>
Answer ask(const std::string& server, const std::string& route, const Parameters& parameters = {}) {
    const auto text = Client(server).get(route, parameters);
    return read_answer([&] { return decode<Answer>(text); });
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
        named_store_ = options.store;
    }
}

Store& Archive::store() {
    if (!store_) throw UsageError(no_runs);
    return *store_;
}

std::vector<Run> Archive::runs(const RunQuery& query) {
    if (!server_) return store_ ? store_->runs(query) : std::vector<Run>{};
    return Client(*server_).runs(query);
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

std::string Archive::aimed_here(const std::string& bisect) const {
    if (server_) return with_run_option(bisect, "--report-to", *server_);
    return named_store_.empty() ? bisect
                                : with_run_option(bisect, "--db", std::filesystem::absolute(named_store_).native());
}

CaseRecord Archive::case_record(const CaseQuery& query) {
    return server_ ? ask<CaseRecord>(*server_, "history", values_of(query))
                   : found(testd::case_record(store(), query), "case named", query.name);
}

ProjectHealth Archive::health(const HealthQuery& query) {
    const auto list = [&]<class Answer>(const char* route, Answer (*local)(Store&, const HealthQuery&)) {
        return server_ ? ask<Answer>(*server_, route, values_of(query)) : local(store(), query);
    };
    const auto flakiest = list("flakiest", flakiest_cases);
    const auto skips = list("skips", skips_by_reason);
    return {.project = query.scope.project,
            .flakiest = flakiest.items,
            .slowest = list("slowest", slowest_cases).items,
            .skips = skips.items,
            .more_flaky = flakiest.next.has_value(),
            .more_skips = skips.next.has_value()};
}

RunChanges Archive::changes(const ChangesQuery& query) {
    return server_ ? ask<RunChanges>(*server_, "changes", values_of(query)) : run_changes(store(), query);
}

Page<Series> Archive::benchmarks(const SeriesQuery& query) {
    return server_ ? ask<Page<Series>>(*server_, "benchmarks", values_of(query)) : benchmark_series(store(), query);
}

Trend Archive::trend(const SeriesQuery& query) {
    return server_ ? ask<Trend>(*server_, "series", values_of(query))
                   : found(benchmark_trend(store(), query), "benchmark named", query.name);
}

Comparisons Archive::comparisons(const ComparisonQuery& query) {
    if (server_) return ask<Comparisons>(*server_, "compare", values_of(query));
    if (!store_) throw UsageError(fmt::format("there is no run {}", query.base));
    return compare_runs(*store_, query);
}

std::vector<PastTimes> Archive::times(const TimesQuery& query) {
    if (server_) return ask<Page<PastTimes>>(*server_, "times", values_of(query)).items;
    return store_ ? recent_times(*store_, query).items : std::vector<PastTimes>{};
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
