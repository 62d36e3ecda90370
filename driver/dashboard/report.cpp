#include "dashboard/report.hpp"

#include "dashboard/assets.hpp"
#include "model/error.hpp"
#include "model/json.hpp"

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

void write_data(std::ostream& out, std::string_view name, std::string_view json) {
    out << R"(<script type="application/json" id=")" << name << R"(">)";
    write_escaped(out, json);
    out << "</script>\n";
}

} // namespace

void check_html_available() {
    if (report_page().empty()) throw UsageError("--html needs the dashboard, which this build of gpu-testd leaves out");
}

void write_html(std::ostream& out, const RunReport& report) {
    check_html_available();
    out << report_page();
    write_data(out, "run", encode(report.run));
    out << "</body></html>\n";
}

} // namespace testd
