// Connects to a framework whose header came first. This has no guard, so that each header that reports can look again.

#ifdef GOOGLETEST_INCLUDE_GTEST_GTEST_H_
#include "gputest/detail/gtest_harness.hpp"
#endif
#ifdef CATCH_TEST_MACROS_HPP_INCLUDED
#include "gputest/detail/catch2_harness.hpp"
#endif
