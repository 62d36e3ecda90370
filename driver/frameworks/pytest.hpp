// pytest, through the plugin gpu_testd_pytest. The suite's path and arguments are what pytest is called with.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

std::unique_ptr<Adapter> make_pytest_adapter(AdapterInput input);

} // namespace testd
