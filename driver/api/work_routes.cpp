// The routes that give the daemon work or results: submissions, uploads, reports and imports.

#include "api/route.hpp"
#include "client/archive.hpp"
#include "model/text.hpp"
#include "report/import.hpp"

#include <malloc.h>

namespace testd {
namespace {

HttpResponse created(const Stored& stored) {
    return {.status = stored.is_new ? 201 : 200,
            .body = encode(Created{stored.id}),
            .headers = {{"Location", fmt::format("{}runs/{}", api_root, stored.id)}}};
}

HttpResponse submit_run(const Call& call) { return queue_submission(call, call.body()); }

HttpResponse cancel_run(const Call& call) {
    const auto store = call.daemon->writers.lease();
    const auto run = call.run(*store);
    if (!read_join(*store, run.id, JoinPart::listing).empty()) {
        call.daemon->joined.cancel(run.id);
    } else if (run.origin != Origin::here) {
        store->finish_run(run.id,
                          {RunStatus::cancelled, exit_status::failed, "it was cancelled before every shard had come"});
    } else if (!is_over(run.status) && call.daemon->queue.cancel(*store, run.id)) {
        return json_response(call.run(*store));
    }
    const auto now = call.run(*store);
    if (now.status == RunStatus::cancelled) return json_response(now);
    throw HttpError(409, is_over(now.status)
                             ? fmt::format("run {} is over: its status is {}", run.id, name_of(now.status))
                             : fmt::format("run {} belongs to another process: interrupt that one", run.id));
}

HttpResponse get_upload(const Call& call) {
    const auto upload = call.daemon->depot.find_upload(call.text("hash"));
    if (!upload) throw HttpError(404, "there is no upload " + call.text("hash"));
    return json_response(*upload);
}

HttpResponse put_upload(const Call& call) {
    auto& depot = call.daemon->depot;
    const auto upload = depot.add_upload(call.text("hash"), call.request->body_size, call.request->read_body);
    depot.evict_uploads(*call.daemon->writers.lease(), upload.hash);
    return {.status = 201, .body = encode(upload)};
}

/// A large body waits on the disk for its turn, so that many at once take no more memory than two.
HttpResponse store_report(const Call& call, Origin origin, const std::function<RunReport(std::string)>& read) {
    const auto file = call.daemon->depot.scratch_file();
    call.read_body([&](std::string_view part) { write_all(file, part, "keep the body"); });
    const auto store = call.daemon->bulk.lease();
    const auto stored = store->add_report(read(read_all(file)), origin);
    malloc_trim(0);
    call.daemon->news.announce(stored.id);
    if (stored.is_new) call.daemon->notices.consider(stored.id);
    return created(stored);
}

HttpResponse post_report(const Call& call) {
    return store_report(call, Origin::reported, [](const std::string& text) {
        auto report = read_json(text);
        if (!report) throw UsageError("the body is not a run of gpu-testd's: other formats go to /api/v1/imports");
        return std::move(*report);
    });
}

struct ImportQuery {
    Filing filing;
    std::string tag;
    std::string name = "results";
};

Query query_of(ImportQuery& query) {
    return {field("project", "NAME", "The project to file it under. The default is `imported`", query.filing.project),
            field("branch", "NAME", "The branch that was tested", query.filing.branch),
            field("commit", "HASH", "The commit that was tested", query.filing.commit),
            field("tag", "TAG", "A tag for the run", query.tag),
            field("name", "NAME", "The file's name, for a format that does not name its suite", query.name)};
}

HttpResponse post_import(const Call& call) {
    auto query = call.query<ImportQuery>();
    if (!query.tag.empty()) query.filing.tags.push_back(query.tag);
    return store_report(call, Origin::imported, [&](std::string bytes) {
        const std::array files{ImportFile{query.name, std::move(bytes)}};
        return std::move(read_imports(files, query.filing, {.project = "imported"}).at(0));
    });
}

} // namespace

HttpResponse queue_submission(const Call& call, std::string_view json) {
    return created(call.daemon->queue.submit(*call.daemon->writers.lease(), json, call.text("Idempotency-Key")));
}

std::vector<Route> work_routes() {
    return {
        {.method = "POST",
         .path = "/api/v1/runs",
         .summary = "Queues a run. It is on the disk before the answer",
         .handler = submit_run,
         .answer = {"Created"},
         .parameters = {idempotency_key},
         .scope = Permission::execute,
         .statuses = {201, 200},
         .body = Content{"Submission"},
         .takes_cookie = false},
        {.method = "POST",
         .path = "/api/v1/runs/{id}/cancel",
         .summary = "Cancels a run",
         .handler = cancel_run,
         .answer = {"Run"},
         .scope = Permission::execute},
        {.method = "GET",
         .path = "/api/v1/uploads/{hash}",
         .summary = "An upload, if the daemon has it",
         .handler = get_upload,
         .answer = {"Upload"},
         .scope = Permission::execute},
        {.method = "PUT",
         .path = "/api/v1/uploads/{hash}",
         .summary = "Stores a tar archive, plain or under zstd, by its SHA-256",
         .handler = put_upload,
         .answer = {"Upload"},
         .scope = Permission::execute,
         .statuses = {201},
         .body = Content{.types = "application/zstd application/x-tar"},
         .max_body = max_archive_bytes,
         .takes_cookie = false},
        {.method = "POST",
         .path = "/api/v1/reports",
         .summary = "Stores a run that was made elsewhere, once however often it is sent",
         .handler = post_report,
         .answer = {"Created"},
         .scope = Permission::report,
         .statuses = {201, 200},
         .body = Content{"Report"},
         .max_body = max_report_bytes,
         .takes_cookie = false},
        {.method = "POST",
         .path = "/api/v1/imports",
         .summary = "Stores JUnit XML, or the JSON of nvbench, Google Benchmark or pytest-benchmark, as a run",
         .handler = post_import,
         .answer = {"Created"},
         .parameters = parameters_of<ImportQuery>(),
         .scope = Permission::report,
         .statuses = {201, 200},
         .body = Content{.types = "application/xml application/json"},
         .max_body = max_report_bytes,
         .takes_cookie = false},
    };
}

} // namespace testd
