// GoogleTest: recognising it, listing its cases and selecting them.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

bool is_gtest(const Executable& executable);
bool has_gtest_cases(const Executable& executable);
std::unique_ptr<Adapter> make_gtest_adapter(AdapterInput input);

} // namespace testd
