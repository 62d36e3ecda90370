// What the second translation unit does for the cases.
#pragma once

#include <cuda_runtime_api.h>

void fail_in_another_unit(cudaStream_t stream);
bool release_build_makes_the_call();
