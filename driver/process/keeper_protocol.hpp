// What the driver and a child's keeper say to each other.
#pragma once

#include <cstdint>

namespace testd::keeper {

/// The driver writes one byte, a signal for the child's process group. SIGKILL, or the end of the stream, kills
/// every descendant.
inline constexpr int control_fd = 199;

/// Each variable reaches the keeper behind this letter, so that LD_PRELOAD and its like act on the child alone.
inline constexpr char environment_prefix = '+';

enum class Kind : std::uint8_t {
    started,        ///< value: the process id
    cannot_start,   ///< value: errno
    exited,         ///< value: the wait status. Nothing is left.
    exited_leaving, ///< value: the wait status. Descendants live on, until the keeper closes the stream.
};

struct Notice {
    Kind kind;
    int value;
};

} // namespace testd::keeper
