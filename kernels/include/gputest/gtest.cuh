// GoogleTest, with checks that work in kernels, and skips. Include this in place of <gtest/gtest.h>.
#pragma once

#include "gputest/check.cuh"
#include "gputest/detail/gtest_harness.hpp"
#include "gputest/skip.hpp"

#include <gtest/gtest.h>

/// With launch.cuh: the cases `suite.name_host`, `_device` and `_graph`, whose one body has the parameter `mode`.
#define GPUTEST_LAUNCH_TEST(suite, name)                                                                            \
    GPUTEST_DETAIL_LAUNCH_CASES(suite##_##name##_launch_body, TEST(suite, name##_host), TEST(suite, name##_device), \
                                TEST(suite, name##_graph))
