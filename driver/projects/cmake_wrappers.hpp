// Sees through the CMake commands that RAPIDS, CCCL and others put around a test's binary.
#pragma once

#include "projects/build_tests.hpp"

namespace testd {

/// Replaces the test's command by the one that it ends up running. Returns whether there was a wrapper.
bool unwrap(BuildTest& test, const Selection& selection);

} // namespace testd
