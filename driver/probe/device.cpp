#include "probe/device.hpp"

#include "model/fault.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstring>

namespace testd::probe {
namespace {

using Context = void*;

struct Driver {
    int (*device_count)(int*);
    int (*device_get)(int*, int);
    int (*primary_state)(int, unsigned*, int*);
    int (*primary_retain)(Context*, int);
    int (*primary_release)(int);
    int (*get_current)(Context*);
    int (*push)(Context);
    int (*pop)(Context*);
    int (*synchronize)();
    int (*stream_query)(void*);
};

Driver driver;
bool driver_found = false;
unsigned long long libraries_seen = 0;

template <class Function>
bool bind(void* library, const char* name, Function& function) {
    function = reinterpret_cast<Function>(dlsym(library, name));
    return function != nullptr;
}

/// Asking `dlopen` by name would search the disk after every case, so this looks among the loaded libraries, and only
/// when there are new ones.
const char* newly_loaded_driver() {
    struct Search {
        unsigned long long loads = 0;
        const char* path = nullptr;
    } search;
    dl_iterate_phdr(
        [](dl_phdr_info* library, std::size_t, void* data) {
            auto& found = *static_cast<Search*>(data);
            found.loads = library->dlpi_adds;
            if (found.loads == libraries_seen) return 1;
            if (strstr(library->dlpi_name, "/libcuda.so") == nullptr) return 0;
            found.path = library->dlpi_name;
            return 1;
        },
        &search);
    libraries_seen = search.loads;
    return search.path;
}

void note(Health& health, int result) {
    if (health.sticky_error == 0 && find_sticky_error(result) != nullptr) health.sticky_error = result;
}

void check_current(Health& health, Wait wait) {
    health.has_context = true;
    note(health, wait == Wait::until_idle ? driver.synchronize() : driver.stream_query(nullptr));
}

/// Returns the primary context, if the device has one.
Context check_primary(Health& health, int ordinal, Wait wait) {
    int device = 0;
    unsigned flags = 0;
    int active = 0;
    if (driver.device_get(&device, ordinal) != 0) return nullptr;
    note(health, driver.primary_state(device, &flags, &active));
    if (active == 0) return nullptr;

    health.has_context = true;
    Context context = nullptr;
    const int retained = driver.primary_retain(&context, device);
    note(health, retained);
    if (retained != 0) return nullptr;
    const int pushed = driver.push(context);
    note(health, pushed);
    if (pushed == 0) {
        check_current(health, wait);
        Context popped = nullptr;
        driver.pop(&popped);
    }
    driver.primary_release(device);
    return context;
}

} // namespace

bool cuda_is_loaded() {
    if (driver_found) return true;
    const char* path = newly_loaded_driver();
    void* library = path != nullptr ? dlopen(path, RTLD_NOW | RTLD_NOLOAD) : nullptr;
    driver_found =
        library != nullptr && bind(library, "cuDeviceGetCount", driver.device_count) &&
        bind(library, "cuDeviceGet", driver.device_get) &&
        bind(library, "cuDevicePrimaryCtxGetState", driver.primary_state) &&
        bind(library, "cuDevicePrimaryCtxRetain", driver.primary_retain) &&
        bind(library, "cuDevicePrimaryCtxRelease_v2", driver.primary_release) &&
        bind(library, "cuCtxGetCurrent", driver.get_current) && bind(library, "cuCtxPushCurrent_v2", driver.push) &&
        bind(library, "cuCtxPopCurrent_v2", driver.pop) && bind(library, "cuCtxSynchronize", driver.synchronize) &&
        bind(library, "cuStreamQuery", driver.stream_query);
    return driver_found;
}

Health check_devices(Wait wait) {
    Health health;
    int count = 0;
    // Before `cuInit` the count is refused, and nothing is initialised by asking.
    if (!cuda_is_loaded() || driver.device_count(&count) != 0) return health;

    Context current = nullptr;
    driver.get_current(&current);
    for (int ordinal = 0; ordinal < count; ++ordinal) {
        if (check_primary(health, ordinal, wait) == current) current = nullptr;
    }
    if (current != nullptr) check_current(health, wait);
    return health;
}

} // namespace testd::probe
