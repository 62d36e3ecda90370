// The routes that read runs and their cases.

#include "api/route.hpp"
#include "model/text.hpp"
#include "report/case_index.hpp"
#include "report/export.hpp"
#include "store/history.hpp"

#include <sstream>

namespace testd {
namespace {

constexpr std::size_t usual_page = 100;
constexpr std::size_t max_page = 1000;
constexpr std::size_t max_page_bytes = std::size_t{4} << 20U;
constexpr std::size_t max_index_page = 10'000;

struct LogQuery {
    std::optional<std::size_t> attempt;
};

Query query_of(LogQuery& query) {
    return {
        field_as<std::size_t>({"attempt", "N", "From 0. The default is the attempt that decided"}, query.attempt, 0)};
}

struct ArtifactQuery : LogQuery {
    std::string name;
};

Query query_of(ArtifactQuery& query) {
    return {field("name", "NAME", "The artifact's name", query.name).needed(),
            query_of(static_cast<LogQuery&>(query)).front()};
}

struct ExportQuery {
    ExportFormat format = ExportFormat::json;
};

Query query_of(ExportQuery& query) {
    return {field("format", "FORMAT", "`json` (the default), `junit`, `csv` or `markdown`", query.format)};
}

HttpResponse list_runs(const Call& call) {
    auto query = call.query<RunQuery>({.limit = usual_page});
    const auto limit = std::min(query.limit, max_page);
    query.limit = limit + 1;
    // The lease also bounds how many pages are in memory at once.
    const auto store = call.daemon->readers.lease();
    Page<Run> page{.items = store->runs(query)};
    if (page.items.size() > limit) {
        page.items.pop_back();
        page.next = std::to_string(page.items.back().id);
    }
    return json_response(page);
}

HttpResponse get_run(const Call& call) { return json_response(call.run(*call.daemon->readers.lease())); }

HttpResponse list_cases(const Call& call) {
    const auto store = call.daemon->readers.lease();
    auto query =
        call.query<ResultQuery>({.run = call.run(*store).id, .limit = usual_page, .byte_limit = max_page_bytes});
    query.limit = std::min(query.limit, max_page);
    Page<CaseResult> page;
    for (auto& stored : store->results(query)) {
        query.after = stored.sequence;
        page.items.push_back(std::move(stored.result));
    }
    query.limit = 1;
    query.with_logs = false;
    if (!page.items.empty() && !store->results(query).empty()) page.next = std::to_string(query.after);
    return json_response(page);
}

CaseResult named_case(const Call& call) {
    const auto store = call.daemon->readers.lease();
    const auto run = call.run(*store).id;
    auto found = store->results({.run = run, .index = parse_count("index", call.text("index"), 0), .limit = 1});
    if (found.empty()) throw HttpError(404, fmt::format("run {} has no result for case {}", run, call.text("index")));
    return std::move(found.front().result);
}

HttpResponse get_case(const Call& call) { return json_response(named_case(call)); }

Attempt named_attempt(const Call& call, const LogQuery& query) {
    auto result = named_case(call);
    const auto number = query.attempt.value_or(result.deciding);
    if (number >= result.attempts.size()) throw HttpError(404, fmt::format("the case has no attempt {}", number));
    return std::move(result.attempts[number]);
}

HttpResponse get_log(const Call& call) {
    return {.type = "text/plain; charset=utf-8",
            .body = named_attempt(call, call.query<LogQuery>()).log,
            .headers = {{"Accept-Ranges", "bytes"}},
            .allows_ranges = true};
}

/// It is always sent as a download, so that no browser runs it.
HttpResponse get_artifact(const Call& call) {
    const auto query = call.query<ArtifactQuery>();
    const auto artifacts = named_attempt(call, query).artifacts;
    const auto found = std::ranges::find(artifacts, query.name, &Artifact::name);
    if (found == artifacts.end()) throw HttpError(404, "the attempt has no artifact " + query.name);
    return {.type = "application/octet-stream",
            .body = from_base64(found->base64),
            .headers = {{"Content-Disposition", "attachment"}}};
}

HttpResponse get_index(const Call& call) {
    const auto store = call.daemon->readers.lease();
    const auto query = call.query<PageQuery>({.limit = max_index_page});
    const auto limit = std::min(query.limit, max_index_page);
    CaseIndex index;
    std::size_t count = 0;
    std::size_t last = 0;
    each_case(*store, call.run(*store).id, query.cursor, limit + 1, [&](const CaseRow& row) {
        if (++count > limit) return;
        last = row.sequence;
        index.add(row);
    });
    return {.body = index.json(count > limit ? std::optional(std::to_string(last)) : std::nullopt)};
}

HttpResponse list_failures(const Call& call) {
    const auto store = call.daemon->readers.lease();
    const auto [limit, cursor] = call.query<PageQuery>();
    return json_response(marked_failures(*store, call.run(*store).id, cursor, std::min(limit, max_page)));
}

HttpResponse get_timeline(const Call& call) {
    const auto store = call.daemon->readers.lease();
    return json_response(timeline(*store, call.run(*store).id));
}

const char* media_type(ExportFormat format) {
    if (format == ExportFormat::junit) return "application/xml";
    if (format == ExportFormat::csv) return "text/csv; charset=utf-8";
    return format == ExportFormat::markdown ? "text/markdown; charset=utf-8" : json_type;
}

HttpResponse exported(const Call& call, ExportFormat format) {
    const auto store = call.daemon->bulk.lease();
    auto run = call.run(*store);
    auto report = store->report(run.id).value_or(RunReport{});
    // The store may have been too full to take the run's end.
    if (is_over(run.status)) report.run = std::move(run);
    std::ostringstream out;
    write_export(out, report, format);
    return {.type = media_type(format), .body = std::move(out).str()};
}

HttpResponse get_junit(const Call& call) { return exported(call, ExportFormat::junit); }

HttpResponse get_export(const Call& call) {
    auto response = exported(call, call.query<ExportQuery>().format);
    response.headers.emplace_back("Content-Disposition", "attachment");
    return response;
}

} // namespace

std::vector<Route> run_routes() {
    return {
        {"GET", "/api/v1/runs", "Runs, newest first", list_runs, {"RunPage"}, parameters_of<RunQuery>()},
        {"GET", "/api/v1/runs/{id}", "A run, without its cases", get_run, {"Run"}},
        {"GET",
         "/api/v1/runs/{id}/cases",
         "Cases, in the order in which their verdicts came",
         list_cases,
         {"CaseResultPage"},
         parameters_of<ResultQuery>()},
        {"GET", "/api/v1/runs/{id}/cases/{index}", "One case, with all its attempts", get_case, {"CaseResult"}},
        {.method = "GET",
         .path = "/api/v1/runs/{id}/cases/{index}/log",
         .summary = "The bytes of a case's log",
         .handler = get_log,
         .answer = {.types = "text/plain"},
         .parameters = parameters_of<LogQuery>({{.name = "Range",
                                                 .type = "string",
                                                 .description = "Such as `bytes=-4096`, for the end.",
                                                 .in_header = true}}),
         .statuses = {200, 206}},
        {.method = "GET",
         .path = "/api/v1/runs/{id}/cases/{index}/artifact",
         .summary = "The bytes of a file that a case left to be kept",
         .handler = get_artifact,
         .answer = {.types = "application/octet-stream"},
         .parameters = parameters_of<ArtifactQuery>()},
        {"GET",
         "/api/v1/runs/{id}/index",
         "Up to 10,000 cases a page, in brief",
         get_index,
         {"CaseIndex"},
         parameters_of<PageQuery>()},
        {"GET",
         "/api/v1/runs/{id}/failures",
         "What went wrong: new or recurring, and since which commit",
         list_failures,
         {"MarkedFailurePage"},
         parameters_of<PageQuery>()},
        {"GET",
         "/api/v1/runs/{id}/timeline",
         "The run's children, and where its time went",
         get_timeline,
         {"RunTimeline"}},
        {"GET", "/api/v1/runs/{id}/junit", "The run as JUnit XML", get_junit, {.types = "application/xml"}},
        {"GET",
         "/api/v1/runs/{id}/export",
         "The whole run",
         get_export,
         {"Report", "application/json application/xml text/csv text/markdown"},
         parameters_of<ExportQuery>()},
    };
}

} // namespace testd
