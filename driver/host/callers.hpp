// Listens for the descendants of one child: ranks that want their descriptors, and CUDA processes that report at their
// exit whether the GPU has faulted.
#pragma once

#include "probe/calls.hpp"
#include "process/fd.hpp"

#include <poll.h>

#include <deque>

namespace testd {

struct WaitingRank {
    Fd line;
    probe::Call call;
};

class Callers {
public:
    Callers();

    [[nodiscard]] const std::string& name() const { return name_; }
    void watch(std::vector<pollfd>& watched) const;
    void read();

    /// These wait for their descriptors.
    std::vector<WaitingRank> take_ranks() { return std::exchange(ranks_, {}); }

    /// The reports of the processes that ended before that time.
    std::vector<probe::Call> take_reports(std::int64_t before_ns);

private:
    std::string name_;
    Fd listener_;
    std::deque<Fd> silent_;
    std::vector<WaitingRank> ranks_;
    std::deque<probe::Call> reports_;
};

} // namespace testd
