// History as JSON text.

#include "model/codec.hpp"
#include "model/history_fields.hpp"

namespace testd {

template std::string encode(const RunTimeline&);
template std::string encode(const ProjectHealth&);
template std::string encode(const Page<Trend>&);
template std::string encode(const Pruning&);
TESTD_JSON(CaseRecord);
TESTD_JSON(Page<RankedCase>);
TESTD_JSON(Page<SkipGroup>);
TESTD_JSON(Page<MarkedFailure>);
TESTD_JSON(Page<PastTimes>);
TESTD_JSON(Page<Project>);
TESTD_JSON(Page<Series>);
TESTD_JSON(RunChanges);
TESTD_JSON(Trend);

} // namespace testd
