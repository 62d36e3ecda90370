#include "dashboard/report.hpp"

#include "analysis/history.hpp"
#include "analysis/timeline.hpp"
#include "dashboard/assets.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "report/case_index.hpp"

#include <utility>

namespace testd {
namespace {

/// JSON has "<" only inside strings, and without it nothing can end the element.
void write_escaped(std::ostream& out, std::string_view json) {
    for (auto angle = json.find('<'); angle != std::string_view::npos; angle = json.find('<')) {
        out << json.substr(0, angle) << "\\u003c";
        json.remove_prefix(angle + 1);
    }
    out << json;
}

/// web/src/report.tsx finds the data by these names.
void open_data(std::ostream& out, std::string_view name) {
    out << R"(<script type="application/json" id="data-)" << name << R"(">)";
}

void write_data(std::ostream& out, std::string_view name, std::string_view json) {
    open_data(out, name);
    write_escaped(out, json);
    out << "</script>\n";
}

/// As one page of the API, written a case at a time.
void write_cases(std::ostream& out, std::string_view name, const std::vector<CaseResult>& cases, auto wanted) {
    open_data(out, name);
    out << R"({"next":null,"items":[)";
    const char* separator = "";
    for (const auto& result : cases) {
        if (!wanted(result)) continue;
        out << std::exchange(separator, ",\n");
        write_escaped(out, encode(result));
    }
    out << "]}</script>\n";
}

/// Its row in the index says all there is to say. Most cases are like this, and leaving them out keeps the file small.
bool is_plain(const CaseResult& result) {
    const auto& attempt = result.deciding_attempt();
    return result.status == Status::passed && result.attempts.size() <= 1 && result.message.empty() &&
           result.notes.empty() && attempt.notes.empty() && attempt.measurements.empty() && attempt.log.empty() &&
           attempt.artifacts.empty() && result.properties.empty() && !result.quarantined &&
           (result.cached_from || !is_cached(result));
}

} // namespace

void check_html_available() {
    if (report_page().empty()) throw UsageError("--html needs the dashboard, which this build of gpu-testd leaves out");
}

void write_html(std::ostream& out, const RunReport& report) {
    check_html_available();
    CaseIndex index;
    for (const auto& result : report.cases) {
        const bool gives_reason = result.status == Status::skipped || result.status == Status::not_run;
        const auto reason = gives_reason ? headline_of(result.message) : "";
        index.add({.index = result.index,
                   .suite = result.suite,
                   .name = result.name,
                   .status = result.status,
                   .duration = result.deciding_attempt().duration,
                   .reason = reason,
                   .cached = is_cached(result),
                   .cached_from = result.cached_from});
    }
    out << report_page();
    write_data(out, "run", encode(report.run));
    write_data(out, "failures", encode(Page<MarkedFailure>{.items = report.failures}));
    write_data(out, "index", index.json(std::nullopt));
    write_data(out, "timeline", encode(timeline_of(report)));
    write_cases(out, "measured", report.cases, [](const CaseResult& result) { return result.has_benchmark_time(); });
    write_cases(out, "cases", report.cases,
                [](const CaseResult& result) { return !result.has_benchmark_time() && !is_plain(result); });
    out << "</body></html>\n";
}

} // namespace testd
