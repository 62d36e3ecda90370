// Gathers a run's attempts and the lives of its children, and accounts for its time.
#pragma once

#include "model/history.hpp"

#include <map>

namespace testd {

class Timeline {
public:
    void add(const ChildLife& life);
    void add(const CaseResult& result);
    void add(std::size_t case_index, std::string_view suite, const Attempt& attempt);

    /// If so, `add` has no use for the suite.
    [[nodiscard]] bool has(std::size_t child) const { return children_.contains(child); }

    [[nodiscard]] RunTimeline finish(const Run& run) const;

private:
    std::map<std::size_t, ChildSpan> children_;
};

RunTimeline timeline_of(const RunReport& report);

} // namespace testd
