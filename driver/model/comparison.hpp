// What the regression gate says of one benchmark.
#pragma once

#include "model/run.hpp"

namespace testd {

enum class Change : std::uint8_t { slower, faster, same, inconclusive, missing, added };

constexpr auto names(Change /*tag*/) {
    return std::to_array<std::string_view>({"slower", "faster", "same", "inconclusive", "missing", "new"});
}

struct Comparison {
    std::string name;  ///< It starts with the suite's, if several suites are compared.
    std::string suite; ///< Known only for stored runs.
    Change verdict = Change::inconclusive;
    std::optional<double> change; ///< 0.1 is 10% more time.
    std::optional<double> low;    ///< With `high`, the 95% interval of the change.
    std::optional<double> high;
    std::optional<double> base_s;
    std::optional<double> candidate_s;
    std::size_t base_launches = 0;
    std::size_t candidate_launches = 0;
    bool failed = false; ///< The benchmark went wrong on the candidate's side.
    std::string note;

    [[nodiscard]] bool fails_gate() const { return failed || verdict == Change::slower; }
};

struct Comparisons {
    std::vector<Comparison> all;
};

} // namespace testd
