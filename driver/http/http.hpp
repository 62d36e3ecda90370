// A request and a response as the routes see them, apart from the library that carries them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace testd {

inline constexpr const char* json_type = "application/json";
inline constexpr const char* problem_type = "application/problem+json";
inline constexpr std::string_view api_root = "/api/v1/";

/// Becomes a problem document.
struct HttpError : std::runtime_error {
    HttpError(int http_status, const std::string& detail) : std::runtime_error(detail), status(http_status) {}
    int status;
};

using Parameters = std::map<std::string, std::string, std::less<>>;
using HeaderList = std::vector<std::pair<std::string, std::string>>;
using ByteSink = std::function<void(std::string_view)>;

struct HttpRequest {
    std::string method;
    std::string path;
    std::string target; ///< The path and the query, as they were sent.
    Parameters query;
    std::function<std::string(const std::string& name)> header; ///< Empty if there is none.

    /// Nothing of the body is read until a route asks for it.
    std::uint64_t body_size = 0;
    std::function<void(const ByteSink&)> read_body;

    std::function<bool()> client_is_gone;
};

struct HttpResponse {
    int status = 200;
    std::string type = json_type;
    std::string body;
    HeaderList headers;
    bool allows_ranges = false;

    /// In place of a body: gives the next part, or nothing at the end.
    std::function<std::optional<std::string>()> stream;
};

} // namespace testd
