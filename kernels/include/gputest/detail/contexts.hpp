// Visits the CUDA contexts that this process already has, without loading or initialising CUDA.
// gpu-testd's probe is built on this too, so it uses libc alone.
#pragma once

#include "gputest/fault.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

namespace gputest::detail {

/// The functions of NVIDIA's driver library that are needed here.
class cuda_driver {
public:
    using context = void*;

    /// Null unless the process has loaded the library.
    static const cuda_driver* loaded() {
        static cuda_driver driver;
        if (driver.library_ == nullptr) {
            const char* path = newly_loaded();
            if (path != nullptr) driver.bind_all(dlopen(path, RTLD_NOW | RTLD_NOLOAD));
        }
        return driver.library_ != nullptr ? &driver : nullptr;
    }

    /// "CUDA_ERROR_NO_DEVICE"
    [[nodiscard]] const char* error_name(int result) const {
        int (*get_name)(int, const char**) = nullptr;
        const char* name = nullptr;
        return bind(library_, "cuGetErrorName", get_name) && get_name(result, &name) == 0 ? name : "an unknown error";
    }

    int (*device_count)(int*) = nullptr;
    int (*device_get)(int*, int) = nullptr;
    int (*primary_state)(int, unsigned*, int*) = nullptr;
    int (*primary_retain)(context*, int) = nullptr;
    int (*primary_release)(int) = nullptr;
    int (*get_current)(context*) = nullptr;
    int (*push)(context) = nullptr;
    int (*pop)(context*) = nullptr;
    int (*synchronize)() = nullptr;
    int (*stream_query)(void*) = nullptr;

private:
    template <class Function>
    static bool bind(void* library, const char* name, Function& function) {
        function = reinterpret_cast<Function>(dlsym(library, name));
        return function != nullptr;
    }

    void bind_all(void* library) {
        const bool whole =
            library != nullptr && bind(library, "cuDeviceGetCount", device_count) &&
            bind(library, "cuDeviceGet", device_get) && bind(library, "cuDevicePrimaryCtxGetState", primary_state) &&
            bind(library, "cuDevicePrimaryCtxRetain", primary_retain) &&
            bind(library, "cuDevicePrimaryCtxRelease_v2", primary_release) &&
            bind(library, "cuCtxGetCurrent", get_current) && bind(library, "cuCtxPushCurrent_v2", push) &&
            bind(library, "cuCtxPopCurrent_v2", pop) && bind(library, "cuCtxSynchronize", synchronize) &&
            bind(library, "cuStreamQuery", stream_query);
        if (whole) library_ = library;
    }

    /// Asking `dlopen` by name would search the disk after every case, so this looks among the loaded libraries, and
    /// only when there are new ones.
    static const char* newly_loaded() {
        struct search {
            unsigned long long seen;
            unsigned long long loads;
            const char* path;
        };
        static search state{};
        state = {state.loads, 0, nullptr};
        dl_iterate_phdr(
            [](dl_phdr_info* library, std::size_t, void*) {
                state.loads = library->dlpi_adds;
                if (state.loads == state.seen) return 1;
                if (std::strstr(library->dlpi_name, "/libcuda.so") == nullptr) return 0;
                state.path = library->dlpi_name;
                return 1;
            },
            nullptr);
        return state.path;
    }

    void* library_ = nullptr;
};

struct health {
    bool has_context = false;
    int sticky_error = 0;
    int faulted_device = 0;

    /// Returns whether `result` is a success.
    bool note(int result) {
        if (sticky_error == 0 && find_fault(result).kind != fault::none) sticky_error = result;
        return result == 0;
    }
};

enum class wait : bool { no, until_idle };

/// Checks each device's primary context, and the calling thread's own. Each one that is healthy is current while
/// `visit()` is called for it. The thread's CUDA state stays as it was.
template <class Visit>
health check_contexts(wait how, Visit visit) {
    health found;
    const auto* driver = cuda_driver::loaded();
    int count = 0;
    // Before `cuInit` the count is refused, and nothing is initialised by asking.
    if (driver == nullptr || driver->device_count(&count) != 0) return found;
    const auto check_current = [&] {
        found.has_context = true;
        if (found.note(how == wait::until_idle ? driver->synchronize() : driver->stream_query(nullptr))) visit();
    };

    cuda_driver::context own = nullptr;
    driver->get_current(&own);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        if (found.sticky_error == 0) found.faulted_device = ordinal;
        int device = 0;
        unsigned flags = 0;
        int active = 0;
        if (driver->device_get(&device, ordinal) == 0) found.note(driver->primary_state(device, &flags, &active));
        found.has_context = found.has_context || active != 0;
        cuda_driver::context primary = nullptr;
        if (active == 0 || !found.note(driver->primary_retain(&primary, device))) continue;
        if (primary == own) own = nullptr;
        if (found.note(driver->push(primary))) {
            check_current();
            driver->pop(&primary);
        }
        driver->primary_release(device);
    }
    if (own != nullptr) check_current();
    return found;
}

inline health check_contexts(wait how) {
    return check_contexts(how, [] {});
}

} // namespace gputest::detail
