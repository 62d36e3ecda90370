// What the driver and a child's keeper say to each other.
#pragma once

#include <unistd.h>

#include <cstdint>

namespace testd::keeper {

/// The driver writes one byte, a signal for the child's process group. SIGKILL, or the end of the stream, kills
/// every descendant.
inline constexpr int control_fd = 199;

/// The driver puts this before each variable's name, and the keeper takes it off for the child. So LD_PRELOAD and its
/// like do not act on the keeper.
inline constexpr char environment_prefix = '+';

/// A descendant with this name is a waiting copy, which serves later children and ends when the driver hangs up.
inline constexpr const char* spared_name = "gpu-testd-copy";

/// Makes a process group for the child to join. The child must not lead it, or it could not call `setpgrp` or `setsid`.
/// So a process that exits at once founds the group, which lives on through that zombie and then through the child.
inline pid_t make_group() {
    const pid_t founder = vfork(); // NOLINT(*unsafe-functions,cert-msc*)
    if (founder == 0) _exit(setpgid(0, 0));
    return founder;
}

enum class Kind : std::uint8_t {
    started,        ///< value: the process id
    cannot_start,   ///< value: errno
    exited,         ///< value: the wait status. Nothing is left.
    exited_leaving, ///< value: the wait status. Descendants live on, until the keeper closes the stream.
};

struct Notice {
    Kind kind;
    int value;
    pid_t keeper;
};

} // namespace testd::keeper
