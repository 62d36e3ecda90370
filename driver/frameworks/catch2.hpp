// Catch2, v3 and v2: recognising it, listing its cases and selecting them.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

bool is_catch2(const Executable& executable);
bool is_catch2_v2(const Executable& executable);

/// For v3, unless the executable shows that it has v2.
std::unique_ptr<Adapter> make_catch2_adapter(AdapterInput input);
std::unique_ptr<Adapter> make_catch2_v2_adapter(AdapterInput input);

} // namespace testd
