// Gathers what the tracer writes in the children of one suite, for `--changed`.
#pragma once

#include "probe/trace.hpp"
#include "process/child.hpp"

#include <set>

namespace testd {

struct ChildTrace {
    std::string entries;
    bool is_lost = false;

    /// The position in the listing of each case that its process announced, if that is known.
    std::vector<std::optional<std::size_t>> cases;
};

struct SuiteTraces {
    std::array<std::string, 2> roots; ///< The project's folders.
    std::vector<ChildTrace> children;
    std::set<std::string> programs; ///< Those that the driver started.
    std::string obstacle;           ///< Why `--changed` cannot reuse this suite's passes, if the host knows a reason.
};

/// The trace of a child that is alive. It is added to its suite's when this ends.
class OpenTrace {
public:
    /// `traces` outlives it.
    explicit OpenTrace(SuiteTraces& traces);
    OpenTrace(const OpenTrace&) = delete;
    OpenTrace& operator=(const OpenTrace&) = delete;
    OpenTrace(OpenTrace&&) = delete;
    OpenTrace& operator=(OpenTrace&&) = delete;
    ~OpenTrace();

    /// By which any descendant can open it.
    [[nodiscard]] std::string path() const { return path_for_children(file_); }

    void add_case(std::optional<std::size_t> position) { trace_.cases.push_back(position); }

private:
    SuiteTraces* traces_;
    Fd file_;
    ChildTrace trace_;
};

} // namespace testd
