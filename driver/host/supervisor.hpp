// Waits for whatever needs the driver next: a child, a deadline, or a request from outside.
#pragma once

#include "host/probed_child.hpp"
#include "process/control.hpp"

namespace testd {

struct Wakening {
    std::vector<bool> ready; ///< For each child: it has news, or is past its deadline.
    Duration lost{};         ///< How long Ctrl-Z had everything stopped.
    Duration stalled{};      ///< How long the driver alone was held up before this wait.
};

class Supervisor {
public:
    explicit Supervisor(Control& control) : control_(&control) {}

    /// Returns by `until` at the latest. It acts on Ctrl-Z and on an urgent stop; an ordinary one is the caller's.
    Wakening wait(const std::vector<ProbedChild*>& children, Clock::time_point until);

    [[nodiscard]] bool stopping() const { return control_->stopping(); }

private:
    Control* control_;
    std::optional<Clock::time_point> woke_;
};

} // namespace testd
