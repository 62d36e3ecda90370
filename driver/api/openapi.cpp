// The OpenAPI document, made from the routes and from the types that they answer with.

#include "api/route.hpp"
#include "api/schemas.hpp"
#include "fleet/message_fields.hpp"
#include "model/history_fields.hpp"
#include "model/json_fields.hpp"
#include "model/service_fields.hpp"
#include "model/text.hpp"

namespace testd {
namespace {

/// These are written a piece at a time, so they have no `fields`.
constexpr const char* streamed_schemas = R"({
  "CaseIndex": {"type": "object", "required": ["suites", "items", "reasons", "cached", "next"], "properties": {
    "reasons": {"type": "array", "description": "Why cases were skipped or not run.",
      "items": {"type": "object", "required": ["text", "cases"], "properties": {
      "text": {"type": "string"}, "cases": {"type": "array", "items": {"type": "integer"}}}}},
    "cached": {"type": "array", "description": "Cached cases, by the run in which they passed.",
      "items": {"type": "object", "required": ["run", "cases"], "properties": {
      "run": {"type": ["integer", "null"]}, "cases": {"type": "array", "items": {"type": "integer"}}}}},
    "suites": {"type": "array", "items": {"type": "string"}},
    "items": {"type": "array", "items": {
      "description": "The case's index, its suite's place in `suites`, its name, its status and its seconds.",
      "type": "array", "minItems": 5, "items": false,
      "prefixItems": [{"type": "integer"}, {"type": "integer"}, {"type": "string"},
        {"$ref": "#/components/schemas/CaseResult/properties/status"}, {"type": "number"}]}},
    "next": {"type": ["string", "null"]}}},
  "Report": {"allOf": [{"$ref": "#/components/schemas/Run"}], "required": ["cases"], "properties": {
    "marked_failures": {"type": "array", "items": {"$ref": "#/components/schemas/MarkedFailure"}},
    "children": {"type": "array", "items": {"$ref": "#/components/schemas/ChildLife"}},
    "commits": {"type": "array", "items": {"$ref": "#/components/schemas/Commit"}},
    "raw_logs": {"type": "array", "items": {"$ref": "#/components/schemas/RawLog"}},
    "cases": {"type": "array", "items": {"$ref": "#/components/schemas/CaseResult"}}}}
})";

template <class... Values>
Json schemas_of() {
    Schemas schemas;
    (schemas.of<Values>(), ...);
    std::apply([&]<class... Answers>(const Answers&...) { (schemas.of<Answers>(), ...); }, HistoryAnswers{});
    schemas.defined.update(Json::parse(streamed_schemas));
    return std::move(schemas.defined);
}

Json describe(const Content& content) {
    auto types = Json::object();
    for (const auto type : split(content.types, ' ')) {
        if (type.empty()) continue;
        auto& described = types[std::string(type)] = Json::object();
        if (type.ends_with("json") && !content.schema.empty()) described["schema"] = schema_reference(content.schema);
    }
    return types;
}

Json describe(const Parameter& parameter, std::string_view place) {
    return {{"name", parameter.name},
            {"in", place},
            {"description", parameter.description},
            {"required", parameter.required},
            {"schema", {{"type", parameter.type}}}};
}

/// "get_runs_id_cases"
std::string operation_id(const Route& route) {
    std::string id(route.method);
    for (const char letter : route.path.substr(route.path.starts_with(api_root) ? api_root.size() - 1 : 0)) {
        if (letter != '{' && letter != '}') id += std::isalnum(letter) != 0 ? letter : '_';
    }
    return lower_case(id);
}

Json describe(const Route& route) {
    constexpr std::array in_paths{
        Parameter{"id", "integer", "The run's number.", true},
        Parameter{"index", "integer", "The case's `index` in that run.", true},
        Parameter{"ticket", "string", "32 or more random letters, by which a host names itself.", true},
        Parameter{"hash", "string", "The SHA-256 of the archive.", true}};
    Json operation{{"operationId", operation_id(route)},
                   {"summary", route.summary},
                   {"security", Json::array()},
                   {"parameters", Json::array()}};
    if (!route.is_open) {
        const auto scopes = route.scope ? Json::array({name_of(*route.scope)}) : Json::array();
        operation["security"].push_back(Json{{"token", scopes}});
    }
    for (const auto& parameter : in_paths) {
        if (route.path.contains(fmt::format("{{{}}}", parameter.name)))
            operation["parameters"].push_back(describe(parameter, "path"));
    }
    for (const auto& parameter : route.parameters) {
        operation["parameters"].push_back(describe(parameter, parameter.in_header ? "header" : "query"));
    }
    if (route.body) {
        operation["requestBody"] = {{"description", fmt::format("At most {} MiB.", route.max_body >> 20U)},
                                    {"required", true},
                                    {"content", describe(*route.body)}};
    }
    for (const int status : route.statuses) {
        operation["responses"][std::to_string(status)] = {{"description", "Success"},
                                                          {"content", describe(route.answer)}};
    }
    operation["responses"]["default"] = {{"description", "An RFC 9457 problem document"},
                                         {"content", describe(Content{"ApiError", problem_type})}};
    return operation;
}

} // namespace

std::string openapi_document() {
    Json document{{"openapi", "3.1.0"}, {"info", {{"title", "gpu-testd"}, {"version", "1"}}}};
    for (const auto& route : all_routes()) {
        document["paths"][std::string(route.path)][operation_id(route).substr(0, route.method.size())] =
            describe(route);
    }
    auto& components = document["components"];
    components["securitySchemes"]["token"] = {{"type", "http"}, {"scheme", "bearer"}};
    components["schemas"] =
        schemas_of<Admission, ApiError, Bulletin, Comparisons, Created, Offer, Page<CaseResult>, Page<Device>,
                   Page<Run>, RawLog, Reply, Rerun, RunHosts, Submission, Token, Upload>();
    return document.dump();
}

} // namespace testd
