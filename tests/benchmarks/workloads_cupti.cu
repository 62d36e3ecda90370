// The reference: each workload's median time on a cold cache, straight from CUPTI's records, through its own headers.

#include "workloads.cuh"

#include <cupti_activity.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>

namespace {

std::vector<std::pair<std::uint64_t, std::uint64_t>> kernels;

/// Gives the host time to enqueue all that follows.
__global__ void head_start(long long cycles) {
    for (const auto start = clock64(); clock64() - start < cycles;) {}
}

void lend(std::uint8_t** buffer, std::size_t* size, std::size_t* most_records) {
    *size = std::size_t{1} << 20U;
    *buffer = static_cast<std::uint8_t*>(std::malloc(*size));
    *most_records = 0;
}

void take_back(CUcontext /*context*/, std::uint32_t /*stream*/, std::uint8_t* buffer, std::size_t /*size*/,
               std::size_t used) {
    for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, used, &record) == CUPTI_SUCCESS;) {
        const auto* kernel = reinterpret_cast<const CUpti_ActivityKernel9*>(record);
        if (std::strstr(kernel->name, "head_start") == nullptr) kernels.emplace_back(+kernel->start, +kernel->end);
    }
    std::free(buffer);
}

double median_seconds(const workloads::workload& launcher, std::size_t cache_bytes) {
    const auto flushed = gputest::detail::allocate<char>(cache_bytes);
    for (const int samples : {1, 101}) {
        kernels.clear();
        head_start<<<1, 1>>>(20'000'000);
        for (int sample = 0; sample < samples; ++sample) {
            GPUTEST_CUDA_TRY(cudaMemsetAsync(flushed.get(), 0, cache_bytes));
            launcher(nullptr);
        }
        GPUTEST_CUDA_TRY(cudaDeviceSynchronize());
        cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    }
    std::sort(kernels.begin(), kernels.end());
    std::vector<std::uint64_t> spans;
    for (std::size_t first = 0; first < kernels.size(); first += launcher.launches()) {
        spans.push_back(kernels.at(first + launcher.launches() - 1).second - kernels[first].first);
    }
    std::sort(spans.begin(), spans.end());
    return 1e-9 * static_cast<double>(spans.at(spans.size() / 2));
}

} // namespace

int main() try {
    int cache_bytes = 0;
    GPUTEST_CUDA_TRY(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0));
    cuptiActivityRegisterCallbacks(lend, take_back);
    GPUTEST_EXPECTS(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) == CUPTI_SUCCESS, "CUPTI does not work");
    for (const auto& name : workloads::names) {
        std::printf("%s %.9g\n", name.c_str(), median_seconds(workloads::workload(name), cache_bytes));
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
