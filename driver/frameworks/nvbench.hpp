// nvbench programs. They write their results only at the end, so each state has a process of its own.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

bool is_nvbench(const Executable& executable);
std::unique_ptr<Adapter> make_nvbench_adapter(AdapterInput input);

} // namespace testd
