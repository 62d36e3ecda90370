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
    std::string log; ///< For a frame that follows a cut: all that was printed since the cut before.
    Gathered files;
};

using FrameHandler = std::function<void(Frame&)>;

} // namespace testd
