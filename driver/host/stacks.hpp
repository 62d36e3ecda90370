// The stack of a child that crashes or hangs.
#pragma once

#include "model/outcome.hpp"
#include "process/child.hpp"

namespace testd {

/// Has a helper read it, which gives up after a few seconds.
class StackReader {
public:
    /// `thread` is the one that is in the handler of a fatal signal, or 0.
    StackReader(pid_t process, pid_t thread);

    [[nodiscard]] int fd() const { return helper_.fd(); }

    /// The frames, once the helper has ended.
    std::optional<std::string> poll();

private:
    Fd output_;
    Child helper_;
};

/// Sets the attempt's stack: Python's frames from its log, and then the native ones. The first frame in the user's own
/// code becomes the failure's place.
void add_stack(std::string_view native, Attempt& attempt);

} // namespace testd
