// A route of the API. Requests are dispatched and checked by these, and the OpenAPI document is made from them.
#pragma once

#include "api/api.hpp"
#include "client/query.hpp"
#include "model/json.hpp"

namespace testd {

inline constexpr std::uint64_t max_request_bytes = std::uint64_t{1} << 20U;
inline constexpr std::uint64_t max_report_bytes = std::uint64_t{256} << 20U;

/// One request to a route. An empty parameter counts as none, and a wrong one throws UsageError.
struct Call {
    Daemon* daemon = nullptr;
    const HttpRequest* request = nullptr;
    Caller caller;
    Parameters parameters; ///< Those of the path and of the query.

    [[nodiscard]] std::string text(std::string_view name) const;
    [[nodiscard]] std::string required(std::string_view name) const;

    /// The query that the parameters spell. Members that they leave out keep their values from `usual`.
    template <class Question>
    [[nodiscard]] Question query(Question usual = {}) const {
        for (const auto& each : query_of(usual)) {
            if (const auto given = each.required ? required(each.name) : text(each.name); !given.empty())
                each.take(given);
        }
        return usual;
    }

    /// The run that the parameter names, or a 404.
    [[nodiscard]] Run run(Store& store, std::string_view name = "id") const;

    void read_body(const ByteSink& sink) const;
    [[nodiscard]] std::string body() const;
};

struct Parameter {
    std::string_view name;
    std::string_view type; ///< As JSON Schema names it.
    std::string_view description;
    bool required = false;
    bool in_header = false;
};

/// For the route that reads a `Question` with `Call::query`, and those `headers`.
template <class Question>
std::vector<Parameter> parameters_of(std::initializer_list<Parameter> headers = {}) {
    Question question{};
    std::vector<Parameter> parameters;
    for (const auto& each : query_of(question))
        parameters.push_back({each.name, each.type, each.description, each.required});
    parameters.append_range(headers);
    return parameters;
}

/// What a body holds: the name of a schema, or else media types with a space between them.
struct Content {
    std::string_view schema;
    std::string_view types = json_type;
};

struct Route {
    std::string_view method;
    std::string_view path; ///< "/api/v1/runs/{id}"
    std::string_view summary;
    HttpResponse (*handler)(const Call&) = nullptr;
    Content answer;
    std::vector<Parameter> parameters;
    std::optional<Permission> scope = Permission::read; ///< With none, any token will do.
    std::vector<int> statuses{200};
    std::optional<Content> body;
    std::uint64_t max_body = max_request_bytes;
    bool takes_cookie = true;
    bool takes_run_token = false; ///< One that is good for a single joined run.
    bool is_open = false;         ///< It needs no token.
    bool is_cached = false;       ///< Its answer depends on its address and the store alone.
};

inline constexpr Parameter idempotency_key{.name = "Idempotency-Key",
                                           .type = "string",
                                           .description =
                                               "The same request with the same key gives the same run, and a 200.",
                                           .in_header = true};

HttpResponse queue_submission(const Call& call, std::string_view json);

std::vector<Route> run_routes();
std::vector<Route> live_routes();
std::vector<Route> history_routes();
std::vector<Route> work_routes();
std::vector<Route> rerun_routes();
std::vector<Route> join_routes();
std::vector<Route> footprint_routes();
std::vector<Route> service_routes();
const std::vector<Route>& all_routes();

std::string openapi_document();

/// A page or a file of the dashboard, or nothing if the request is for neither.
std::optional<HttpResponse> dashboard_response(const Gate& gate, const HttpRequest& request);

HttpResponse json_response(const auto& value) { return {.body = encode(value)}; }

} // namespace testd
