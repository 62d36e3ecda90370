#include "client/query.hpp"

#include <cmath>

namespace testd {

std::size_t parse_count(std::string_view name, const std::string& text, std::size_t least) {
    const auto value = parse_number<std::int64_t>(text);
    if (!value || std::cmp_less(*value, least))
        throw UsageError(fmt::format("{} must be a whole number, {} or more, not {}", name, least, text));
    return static_cast<std::size_t>(*value);
}

double parse_amount(std::string_view name, const std::string& text) {
    double value = 0;
    const auto [stop, error] = std::from_chars(text.data(), std::to_address(text.end()), value);
    if (error != std::errc{} || stop != std::to_address(text.end()) || !std::isfinite(value) || value < 0)
        throw UsageError(fmt::format("{} must be a number, 0 or more, not {}", name, text));
    return value;
}

bool parse_truth(std::string_view name, const std::string& text) {
    if (text != "true" && text != "false")
        throw UsageError(fmt::format("{} must be true or false, not {}", name, text));
    return text == "true";
}

QueryField limit_field(std::size_t& limit) { return field("limit", "N", "At most this many", limit); }

Query query_of(PageQuery& query) { return {limit_field(query.limit), cursor_field(query.cursor)}; }

Query query_of(OwnReportQuery& query) {
    return {field("wrong", "", "Only the cases that neither passed nor skipped", query.only_wrong)};
}

Query query_of(FootprintQuery& query) {
    return {field("keys", "KEYS", "The suites' keys, with commas between them", query.keys).needed(),
            field("project", "NAME", "The project, whose main branch is searched too", query.project),
            field("branch", "NAME", "The branch that is searched first", query.branch)};
}

Query query_of(RunQuery& query) {
    return {field("project", "NAME", "Only runs of this project", query.project),
            field("branch", "NAME", "Only runs of this branch", query.branch),
            field("gpu", "MODEL", "Only runs on this model of GPU, by its full name", query.gpu),
            field("commit", "HASH", "Only runs of a commit that starts so", query.commit),
            field("tag", "TAG", "Only runs with this tag", query.tag),
            field("status", "STATUS", "Only runs with this status", query.status),
            limit_field(query.limit),
            cursor_field(query.before)};
}

Query query_of(ResultQuery& query) {
    return {field("status", "STATUS", "Only cases with this status", query.status),
            field("measured", "", "Only cases with a benchmark's time", query.measured_only),
            field("logs", "", "False leaves out the logs, and the contents of artifacts", query.with_logs),
            limit_field(query.limit), cursor_field(query.after)};
}

} // namespace testd
