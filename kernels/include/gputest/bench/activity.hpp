// The device's own record of when each kernel, copy and fill ran. It comes from CUPTI, which is loaded at run time.
#pragma once

#include "gputest/detail/config.hpp"

#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

namespace gputest::detail {

/// How every version of CUPTI's records for kernels, copies and fills begins.
struct activity {
    static constexpr std::uint32_t fill = 2;

    std::uint32_t kind;
    std::uint32_t fill_value;
    std::uint64_t fill_bytes;
    std::uint64_t start_ns;
    std::uint64_t end_ns;
};

/// Records while it lives.
class GPUTEST_SHARED activity_recorder {
public:
    activity_recorder() : working_(library() != nullptr && call("cuptiActivityRegisterCallbacks", &lend, &take_back)) {
        for (const int kind : kinds) working_ = working_ && call("cuptiActivityEnable", kind);
    }
    activity_recorder(const activity_recorder&) = delete;
    activity_recorder& operator=(const activity_recorder&) = delete;
    ~activity_recorder() {
        for (const int kind : kinds) call("cuptiActivityDisable", kind);
    }

    /// False without CUPTI, or when a profiler has it.
    [[nodiscard]] bool working() const { return working_; }

    /// What has run since the last call, in order. The device must be idle.
    static std::vector<activity> take() {
        constexpr unsigned forced = 1;
        call("cuptiActivityFlushAll", forced);
        const std::scoped_lock lock(mutex);
        std::sort(records.begin(), records.end(),
                  [](const auto& one, const auto& other) { return one.start_ns < other.start_ns; });
        return std::exchange(records, {});
    }

private:
    static constexpr std::array kinds{1, 2, 10, 22}; // Copies, fills, kernels, and copies between devices.

    static void* library() {
        static void* const found = [] {
            if (const char* path = std::getenv("GPUTEST_CUPTI"))
                return *path != '\0' ? dlopen(path, RTLD_NOW) : nullptr;
            const char* home = std::getenv("CUDA_HOME");
            const std::string toolkit = home != nullptr ? home : "/usr/local/cuda";
            for (const int version : {CUDART_VERSION / 1000, (CUDART_VERSION / 1000) + 1}) {
                for (const auto& folder : {std::string(), toolkit + "/lib64/", toolkit + "/extras/CUPTI/lib64/"}) {
                    if (void* opened = dlopen((folder + "libcupti.so." + std::to_string(version)).c_str(), RTLD_NOW))
                        return opened;
                }
            }
            return static_cast<void*>(nullptr);
        }();
        return found;
    }

    template <class... Arguments>
    static bool call(const char* name, Arguments... arguments) {
        void* function = library() != nullptr ? dlsym(library(), name) : nullptr;
        return function != nullptr && reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
    }

    static void lend(void** buffer, std::size_t* size, std::size_t* most_records) {
        *size = std::size_t{1} << 18U;
        *buffer = std::malloc(*size);
        *most_records = 0;
    }

    static void take_back(void* /*context*/, std::uint32_t /*stream*/, void* buffer, std::size_t /*size*/,
                          std::size_t used) {
        const std::scoped_lock lock(mutex);
        for (void* record = nullptr; call("cuptiActivityGetNextRecord", buffer, used, &record);) {
            if (std::count(kinds.begin(), kinds.end(), *static_cast<int*>(record)) == 0) continue;
            std::memcpy(&records.emplace_back(), record, sizeof(activity));
        }
        std::free(buffer);
    }

    static inline std::mutex mutex;
    static inline std::vector<activity> records;
    bool working_;
};

} // namespace gputest::detail
