// One message from the probe, as the driver has it.
#pragma once

#include "host/artifacts.hpp"
#include "probe/protocol.hpp"

#include <functional>

namespace testd {

struct Frame {
    probe::Kind kind{};
    int value = 0;
    bool has_context = false;
    Clock::time_point time;
    std::string_view bytes;
    /// At a case's start or end, the probe marks the log with a cut. This is the output since the previous cut.
    std::string log;
    Gathered files;
};

using FrameHandler = std::function<void(Frame&)>;

} // namespace testd
