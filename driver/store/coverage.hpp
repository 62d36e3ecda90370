// The suites of a stored run: those under which history keeps its cases, and the names that they had in the run.
#pragma once

#include "analysis/coverage.hpp"
#include "store/store.hpp"

#include <map>

namespace testd {

/// Throws UsageError if there is no such run.
Coverage coverage_of(Store& store, RunId run);

/// Gives each suite of the report the name that it has in another run, where history knows that the two are one suite.
void name_suites_as_in(Database& database, RunId other, RunReport& report);

/// A *label* is the name that a suite had in a run, where history keeps its cases under another.
class SuiteLabels {
public:
    SuiteLabels(Database& database, RunId run);

    [[nodiscard]] bool empty() const { return by_last_index_.empty(); }

    /// The name that the suite of that case had in the run. `kept_under` is its name in history.
    [[nodiscard]] std::string_view of(std::size_t case_index, std::string_view kept_under) const;

private:
    struct Label {
        std::size_t first_index = 0;
        std::string name;
    };

    std::map<std::size_t, Label> by_last_index_;
};

} // namespace testd
