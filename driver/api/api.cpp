#include "api/api.hpp"

#include "api/route.hpp"
#include "http/http_server.hpp"
#include "model/text.hpp"

namespace testd {
namespace {

/// The values of the pattern's {names}, if the path fits it.
std::optional<Parameters> match(std::string_view pattern, std::string_view path) {
    Parameters values;
    for (std::size_t open = 0; (open = pattern.find('{')) != std::string_view::npos;) {
        if (!path.starts_with(pattern.substr(0, open))) return std::nullopt;
        const auto close = pattern.find('}');
        const auto value = path.substr(open, path.find('/', open) - open);
        if (value.empty()) return std::nullopt;
        values.emplace(pattern.substr(open + 1, close - open - 1), value);
        pattern.remove_prefix(close + 1);
        path.remove_prefix(open + value.size());
    }
    return pattern == path ? std::optional(std::move(values)) : std::nullopt;
}

struct Match {
    const Route* route = nullptr;
    Parameters values;
    std::vector<std::string_view> other_methods;
};

Match find_route(const HttpRequest& request) {
    const std::string_view method = request.method == "HEAD" ? std::string_view("GET") : request.method;
    Match found;
    for (const auto& route : all_routes()) {
        auto values = match(route.path, request.path);
        if (values && route.method == method) return {&route, std::move(*values)};
        if (values) found.other_methods.push_back(route.method);
    }
    return found;
}

Caller identify(const Gate& gate, const HttpRequest& request) {
    auto caller = gate.identify(request);
    if (!caller) throw HttpError(401, "send one of the daemon's tokens as 'Authorization: Bearer TOKEN'");
    return std::move(*caller);
}

void authorise(const Route& route, const Caller& caller, const HttpRequest& request) {
    if (caller.run && !route.takes_run_token)
        throw HttpError(403, fmt::format("the token is good only for joining run {}", *caller.run));
    if (route.scope && !caller.token.allows(*route.scope)) {
        throw HttpError(403, fmt::format("the token {} lacks the scope {}", caller.token.name, name_of(*route.scope)));
    }
    if (!caller.by_cookie || route.method == "GET") return;
    if (!route.takes_cookie) throw HttpError(403, "this route needs the token itself, not the cookie");
    // The gate has refused every origin but ours.
    if (request.header("Origin").empty()) throw HttpError(403, "with the cookie, a change needs an Origin header");
}

HttpResponse call_route(Daemon& daemon, const HttpRequest& request, Match found) {
    const auto& route = *found.route;
    Call call{.daemon = &daemon, .request = &request, .parameters = std::move(found.values)};
    if (route.is_open) return route.handler(call);
    call.caller = identify(daemon.gate, request);
    authorise(route, call.caller, request);
    if (request.body_size > route.max_body) {
        throw HttpError(413, fmt::format("the body may have at most {} bytes", route.max_body));
    }
    for (const auto& [name, value] : request.query) {
        // A misspelt filter must not be ignored.
        if (!value.empty() && !std::ranges::contains(route.parameters, name, &Parameter::name)) {
            throw UsageError(fmt::format("{} {} has no parameter {}", route.method, route.path, name));
        }
        call.parameters.emplace(name, value);
    }
    for (const auto& parameter : route.parameters) {
        if (parameter.in_header) call.parameters.emplace(parameter.name, request.header(std::string(parameter.name)));
    }
    if (!route.is_cached || request.header("Cache-Control").contains("no-cache")) return route.handler(call);
    return daemon.answers.get(request.target, [&] { return route.handler(call); });
}

HttpResponse answer(Daemon& daemon, const HttpRequest& request, Match found) {
    daemon.gate.check_origin(request);
    if (found.route != nullptr) return call_route(daemon, request, std::move(found));
    if (auto page = dashboard_response(daemon.gate, request)) return std::move(*page);
    identify(daemon.gate, request);
    auto response = problem_response(found.other_methods.empty() ? 404 : 405,
                                     fmt::format("cannot {} {}", request.method, request.path));
    if (response.status == 405)
        response.headers.emplace_back("Allow", fmt::to_string(fmt::join(found.other_methods, ", ")));
    return response;
}

} // namespace

Daemon::Daemon(const DaemonSettings& settings)
    : store_path(settings.queue.store_path), trusts_reports(settings.trusts_reports), readers(store_path, 6),
      writers(store_path, 2), bulk(store_path, 2), answers(store_path),
      gate(settings.token, settings.address, settings.behind_proxy, readers, writers),
      notices(settings.webhook, store_path), depot(store_path, settings.upload_quota),
      queue(settings.queue, depot, news, std::bind_front(&Daemon::note_end, this)),
      joined({store_path, settings.lease, std::bind_front(&News::announce, &news),
              std::bind_front(&Daemon::note_end, this)},
             readers) {}

void Daemon::note_end(const Run& run) {
    metrics.count_run(run);
    notices.consider(run.id);
    answers.forget();
}

HttpResponse Daemon::respond(const HttpRequest& request) {
    const auto start = Clock::now();
    auto found = find_route(request);
    const auto route = found.route != nullptr ? found.route->path : "other";
    HttpResponse response;
    try {
        response = answer(*this, request, std::move(found));
    } catch (const HttpError& error) {
        response = problem_response(error.status, error.what());
    } catch (const UsageError& error) {
        response = problem_response(400, error.what());
    } catch (const std::exception& error) {
        response = problem_response(500, error.what());
        std::fputs(fmt::format("gpu-testd: {}: {}\n", route, printable_line(error.what())).c_str(), stderr);
    }
    if (response.status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
    if (response.status == 503) response.headers.emplace_back("Retry-After", "1");
    metrics.count_request(route, response.status, Clock::now() - start);
    return response;
}

} // namespace testd
