// What differs between compilers, and between the passes of a CUDA compiler.
#pragma once

#ifdef __CUDACC__
#define GPUTEST_HOST_DEVICE __host__ __device__
#else
#define GPUTEST_HOST_DEVICE
#endif

/// Put this before a `__host__ __device__` template that may be given host-only or device-only types.
#ifdef __NVCC__
#define GPUTEST_EITHER_SIDE _Pragma("nv_exec_check_disable")
#else
#define GPUTEST_EITHER_SIDE
#endif

/// One copy for the whole process, even among libraries that hide their symbols.
#define GPUTEST_SHARED __attribute__((visibility("default")))

#define GPUTEST_JOIN_EXPANDED(first, second) first##second
#define GPUTEST_JOIN(first, second) GPUTEST_JOIN_EXPANDED(first, second)
