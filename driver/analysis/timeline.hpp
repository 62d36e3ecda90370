// Gathers a run's attempts into the lives of its children.
#pragma once

#include "model/history.hpp"

#include <map>

namespace testd {

class Timeline {
public:
    void add(const CaseResult& result);
    void add(std::size_t case_index, std::string_view suite, const Attempt& attempt);

    /// If so, `add` has no use for the suite.
    [[nodiscard]] bool has(std::size_t child) const { return children_.contains(child); }

    /// In the order of their numbers.
    [[nodiscard]] std::vector<ChildSpan> spans() const;

private:
    std::map<std::size_t, ChildSpan> children_;
};

} // namespace testd
