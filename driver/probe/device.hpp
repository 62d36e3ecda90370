// The health of the CUDA contexts that this process already has. Nothing here loads or initialises CUDA.
#pragma once

namespace testd::probe {

struct Health {
    bool has_context = false;
    int sticky_error = 0;
};

enum class Wait : bool { no, until_idle };

bool cuda_is_loaded();

/// Checks each device's primary context, and the calling thread's own. The thread's CUDA state stays as it was.
Health check_devices(Wait wait);

} // namespace testd::probe
