// The routes by which hosts share the footprints of `--changed`.

#include "api/route.hpp"
#include "model/text.hpp"
#include "store/footprints.hpp"

namespace testd {
namespace {

constexpr const char* packed_type = "application/octet-stream";

HttpResponse get_footprints(const Call& call) {
    const auto query = call.query<FootprintQuery>();
    const auto keys = split(query.keys, ',') | std::ranges::to<std::vector<std::string>>();
    const auto store = call.daemon->bulk.lease();
    return {.type = packed_type, .body = pack_footprints(find_footprints(*store, keys, query.project, query.branch))};
}

/// A footprint lets later runs pass cases without running them, so it needs more trust than a report does.
HttpResponse put_footprints(const Call& call) {
    const auto footprints = unpack_footprints(call.body());
    const auto store = call.daemon->bulk.lease();
    const auto run = call.run(*store);
    if (call.caller.run.value_or(run.id) != run.id) throw HttpError(403, "the token is good for another run");
    const bool may_only_report = !call.caller.token.allows(Permission::execute);
    if (!may_only_report || call.daemon->trusts_reports) add_footprints(*store, run.id, footprints, may_only_report);
    return json_response(Created{run.id});
}

} // namespace

std::vector<Route> footprint_routes() {
    return {
        {.method = "GET",
         .path = "/api/v1/footprints",
         .summary = "What earlier passes of some suites rested on, in a form that only `--changed` reads",
         .handler = get_footprints,
         .answer = {.types = packed_type},
         .parameters = parameters_of<FootprintQuery>(),
         .scope = Permission::report,
         .takes_run_token = true},
        {.method = "PUT",
         .path = "/api/v1/runs/{id}/footprints",
         .summary = "Keeps what a run's passes rested on, if the token may execute or the daemon trusts reports",
         .handler = put_footprints,
         .answer = {"Created"},
         .scope = Permission::report,
         .body = Content{.types = packed_type},
         .max_body = max_report_bytes,
         .takes_cookie = false,
         .takes_run_token = true},
    };
}

} // namespace testd
