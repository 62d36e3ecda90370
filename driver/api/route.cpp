#include "api/route.hpp"

#include "model/text.hpp"

namespace testd {

std::string Call::text(std::string_view name) const {
    const auto found = parameters.find(name);
    return found != parameters.end() ? found->second : "";
}

std::string Call::required(std::string_view name) const {
    auto given = text(name);
    if (given.empty()) throw UsageError(fmt::format("the parameter {} is needed", name));
    return given;
}

Run Call::run(Store& store, std::string_view name) const {
    const auto id = required(name);
    auto found = daemon->queue.find_run(store, parse_number<RunId>(id).value_or(0));
    if (!found) throw HttpError(404, "there is no run " + id);
    return std::move(*found);
}

void Call::read_body(const ByteSink& sink) const {
    if (request->header("Content-Type").starts_with("multipart/")) {
        throw UsageError("send the body as it is, not as a form: with curl, use --data-binary");
    }
    request->read_body(sink);
}

std::string Call::body() const {
    std::string bytes;
    read_body([&](std::string_view part) { bytes += part; });
    return bytes;
}

const std::vector<Route>& all_routes() {
    static const auto routes = [] {
        std::vector<Route> all;
        const auto add = [&](std::vector<Route> some, bool is_cached) {
            for (auto& route : some) all.emplace_back(std::move(route)).is_cached = is_cached;
        };
        add(run_routes(), true);
        add(history_routes(), true);
        add(live_routes(), false);
        add(work_routes(), false);
        add(rerun_routes(), false);
        add(join_routes(), false);
        add(footprint_routes(), false);
        add(service_routes(), false);
        return all;
    }();
    return routes;
}

} // namespace testd
