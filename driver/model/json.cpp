#include "model/json.hpp"

#include "model/codec.hpp"
#include "model/comparison.hpp"
#include "model/run_fields.hpp"

#include <utility>

namespace testd {

void fields(auto& io, Comparison& comparison) {
    io("name", comparison.name);
    io("verdict", comparison.verdict);
    io("change", comparison.change);
    io("low", comparison.low);
    io("high", comparison.high);
    io("base_s", comparison.base_s);
    io("candidate_s", comparison.candidate_s);
    io("base_launches", comparison.base_launches);
    io("candidate_launches", comparison.candidate_launches);
    io("failed", comparison.failed);
    io("note", comparison.note);
}

void fields(auto& io, Comparisons& comparisons) { io("comparisons", comparisons.all); }

void fields(auto& io, Created& created) { io("id", created.id); }

void fields(auto& io, ApiError& error) {
    io.derived("type", std::string("about:blank"));
    io("title", error.title);
    io("status", error.status);
    io("detail", error.detail);
}

void fields(auto& io, ListedCase& listed) {
    io("suite", listed.suite);
    io("name", listed.name);
}

void write_json(std::ostream& out, const RunReport& report) {
    auto head = encode(report.run);
    head.pop_back();
    out << head << ",\"cases\":[";
    const char* separator = "\n";
    for (const auto& result : report.cases) out << std::exchange(separator, ",\n") << encode(result);
    out << "\n]}\n";
}

TESTD_JSON(ApiError);
TESTD_JSON(CaseResult);
TESTD_JSON(Comparisons);
TESTD_JSON(Counts);
TESTD_JSON(Created);
TESTD_JSON(Page<CaseResult>);
TESTD_JSON(Page<ListedCase>);
TESTD_JSON(Page<Run>);
TESTD_JSON(Problem);
TESTD_JSON(Provenance);
TESTD_JSON(Run);
TESTD_JSON(RunRequest);
TESTD_JSON(std::vector<Gpu>);

} // namespace testd
