// Connects gputest to GoogleTest or Catch2, if that framework's header has been included. This file has no include
// guard, so that each header that reports failures can check again.

#ifdef GOOGLETEST_INCLUDE_GTEST_GTEST_H_
#include "gputest/detail/gtest_harness.hpp"
#endif
#ifdef CATCH_TEST_MACROS_HPP_INCLUDED
#include "gputest/detail/catch2_harness.hpp"
#endif
