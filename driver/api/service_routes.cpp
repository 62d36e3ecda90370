// The routes about the daemon itself: its queue, its devices, its figures, and the caller's session.

#include "api/route.hpp"

namespace testd {
namespace {

HttpResponse get_health(const Call& /*call*/) { return {.body = R"({"status":"ok"})"}; }

HttpResponse get_document(const Call& /*call*/) {
    static const auto document = openapi_document();
    return {.body = document};
}

HttpResponse list_queue(const Call& call) {
    auto [ids, waiting] = call.daemon->queue.contents();
    const auto store = call.daemon->readers.lease();
    ids.append_range(open_joins(*store));
    ids.append_range(waiting);
    const auto [limit, cursor] = call.query<PageQuery>();
    const auto first = std::min(ids.size(), cursor);
    const auto end = std::min(ids.size(), first + std::min(limit, 1000UZ));
    Page<Run> page{.next = end < ids.size() ? std::optional(std::to_string(end)) : std::nullopt};
    for (auto place = first; place < end; ++place) {
        if (auto run = store->find_run(ids[place]); run && !is_over(run->status)) page.items.push_back(std::move(*run));
    }
    return json_response(page);
}

std::vector<Device> devices_of(const Inventory& inventory) {
    std::vector<Device> devices;
    for (std::size_t index = 0; index < inventory.gpus.size(); ++index) {
        const auto state = inventory.state(index);
        devices.push_back({.index = index,
                           .gpu = inventory.gpus[index],
                           .memory_used_bytes = state.used_bytes,
                           .utilization = inventory.utilisation(index) / 100.0,
                           .processes = state.processes.size()});
    }
    return devices;
}

HttpResponse list_devices(const Call& call) {
    return json_response(Page<Device>{.items = devices_of(call.daemon->inventory.get())});
}

HttpResponse get_metrics(const Call& call) {
    auto& daemon = *call.daemon;
    const auto queue = daemon.queue.contents();
    return {.type = "text/plain; version=0.0.4; charset=utf-8",
            .body = daemon.metrics.text({.queued = queue.waiting.size(),
                                         .running = queue.running.size(),
                                         .watchers = daemon.news.watchers(),
                                         .store_bytes = std::filesystem::file_size(daemon.store_path),
                                         .devices = devices_of(daemon.inventory.get())})};
}

HttpResponse get_session(const Call& call) { return json_response(call.caller.token); }

HttpResponse sign_in(const Call& call) {
    const auto cookie = call.daemon->gate.cookie_for(*call.request, Gate::bearer_token(*call.request));
    if (!cookie) throw HttpError(401, "the token has been revoked");
    return {.status = 204, .type = "", .headers = {{"Set-Cookie", *cookie}}};
}

HttpResponse sign_out(const Call& call) {
    return {.status = 204, .type = "", .headers = {{"Set-Cookie", call.daemon->gate.end_session(*call.request)}}};
}

} // namespace

std::vector<Route> service_routes() {
    constexpr Content nothing{.types = ""};
    return {
        {"GET",
         "/api/v1/queue",
         "The runs under way, those that hosts have joined, then those that wait, in the order in which they will "
         "start",
         list_queue,
         {"RunPage"},
         parameters_of<PageQuery>()},
        {"GET", "/api/v1/devices", "The daemon's GPUs, as they are now", list_devices, {"DevicePage"}},
        {"GET", "/metrics", "Figures for Prometheus", get_metrics, {.types = "text/plain"}},
        {.method = "GET",
         .path = "/api/v1/session",
         .summary = "The caller's token",
         .handler = get_session,
         .answer = {"Token"},
         .scope = std::nullopt},
        {.method = "POST",
         .path = "/api/v1/session",
         .summary = "Trades the token for a cookie",
         .handler = sign_in,
         .answer = nothing,
         .scope = std::nullopt,
         .statuses = {204},
         .takes_cookie = false},
        {.method = "DELETE",
         .path = "/api/v1/session",
         .summary = "Ends the cookie, and every copy of it",
         .handler = sign_out,
         .answer = nothing,
         .scope = std::nullopt,
         .statuses = {204}},
        {.method = "GET",
         .path = "/api/v1/openapi.json",
         .summary = "This document",
         .handler = get_document,
         .scope = std::nullopt},
        {.method = "GET",
         .path = "/healthz",
         .summary = "Whether the daemon is up",
         .handler = get_health,
         .is_open = true},
    };
}

} // namespace testd
