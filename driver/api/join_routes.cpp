// The routes of hosts that share a run. A host names itself by a ticket of its own choosing.

#include "api/route.hpp"

#include <unistd.h>

#include <sstream>

namespace testd {
namespace {

HttpResponse join_run(const Call& call) {
    auto offer = from_wire<Offer>(call.body());
    if (!offer.upload.empty()) {
        if (!call.caller.token.allows(Permission::execute))
            throw HttpError(403, "only a token with the scope execute may hand out an upload");
        if (!call.daemon->depot.find_upload(offer.upload)) throw UsageError("there is no upload " + offer.upload);
    }
    return {.body = to_wire(call.daemon->joined.join(call.text("ticket"), std::move(offer), call.caller.run))};
}

SeatNumber seat_of(const Call& call) { return call.daemon->joined.seat_of(call.text("ticket"), call.caller.run); }

HttpResponse take_bulletin(const Call& call) {
    const auto seat = seat_of(call);
    auto bulletin = from_wire<Bulletin>(call.body());
    return {.body = to_wire(call.daemon->joined.exchange(seat, std::move(bulletin), call.request->client_is_gone))};
}

HttpResponse get_own_report(const Call& call) {
    const auto id = seat_of(call).run;
    const auto store = call.daemon->bulk.lease();
    auto report = store->report(id).value_or(RunReport{});
    if (call.query<OwnReportQuery>().only_wrong) {
        std::erase_if(report.cases, [](const CaseResult& result) { return !Policy{}.fails_on(result.status); });
        report.children.clear();
    }
    std::ostringstream out;
    write_json(out, report);
    return {.body = std::move(out).str()};
}

HttpResponse get_own_upload(const Call& call) {
    const auto hash = call.caller.run ? read_listing(*call.daemon->readers.lease(), *call.caller.run).upload : "";
    if (hash.empty()) throw HttpError(404, "the token belongs to no run with an upload");
    const auto file = std::make_shared<Fd>(call.daemon->depot.open_upload(hash));
    return {.type = "application/zstd", .stream = [file]() -> std::optional<std::string> {
                std::string part(std::size_t{256} * 1024, '\0');
                const auto size = read(file->get(), part.data(), part.size());
                if (size < 0) throw_errno("read an upload");
                part.resize(static_cast<std::size_t>(size));
                return size > 0 ? std::optional(std::move(part)) : std::nullopt;
            }};
}

HttpResponse list_hosts(const Call& call) {
    const auto id = call.run(*call.daemon->readers.lease()).id;
    return json_response(call.daemon->joined.hosts(id));
}

} // namespace

std::vector<Route> join_routes() {
    std::vector<Route> routes{
        {.method = "POST",
         .path = "/api/v1/hosts/{ticket}/join",
         .summary = "Joins the run of a key, and makes that run if there is none",
         .handler = join_run,
         .answer = {"Admission"},
         .body = Content{"Offer"},
         .max_body = max_report_bytes},
        {.method = "POST",
         .path = "/api/v1/hosts/{ticket}/bulletins",
         .summary = "Stores a host's results and renews its lease. A host that is free gets its next cases",
         .handler = take_bulletin,
         .answer = {"Reply"},
         .body = Content{"Bulletin"},
         .max_body = max_report_bytes},
        {.method = "GET",
         .path = "/api/v1/hosts/{ticket}/report",
         .summary = "The whole run that a host has joined",
         .handler = get_own_report,
         .answer = {"Report"},
         .parameters = parameters_of<OwnReportQuery>()},
        {.method = "GET",
         .path = "/api/v1/hosts/upload",
         .summary = "For the token of one run: the archive that it is to happen in",
         .handler = get_own_upload,
         .answer = {.types = "application/zstd"}},
    };
    for (auto& route : routes) {
        route.scope = Permission::report;
        route.takes_cookie = false;
        route.takes_run_token = true;
    }
    routes.push_back({"GET", "/api/v1/runs/{id}/hosts", "The hosts that have joined a run", list_hosts, {"RunHosts"}});
    return routes;
}

} // namespace testd
