// Requests that reach a running job from outside it: from a signal, or from another thread.
#pragma once

#include "process/fd.hpp"

#include <atomic>

namespace testd {

class Control {
public:
    Control();

    /// `signal` is 0 for a cancellation. A second request makes it urgent. Safe in a signal handler.
    void request_stop(int signal) noexcept;
    void request_suspend() noexcept;

    /// Readable after a request, until `acknowledge`.
    [[nodiscard]] int fd() const { return wake_.get(); }
    void acknowledge() const;

    [[nodiscard]] bool stopping() const { return stops_ > 0; }
    [[nodiscard]] bool urgent() const { return stops_ > 1; }
    [[nodiscard]] int signal() const { return signal_; }
    bool take_suspend() { return suspend_.exchange(false); }

private:
    Fd wake_;
    std::atomic<int> stops_{0};
    std::atomic<int> signal_{0};
    std::atomic<bool> suspend_{false};
};

enum class OnSuspend : bool { stop_at_once, tell_control };

/// From now on SIGINT, SIGTERM, SIGHUP and SIGQUIT go to the returned control, and Ctrl-Z too if that is asked for.
Control& catch_signals(OnSuspend on_suspend);

} // namespace testd
