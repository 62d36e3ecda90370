// Plain executables: one case, judged by its exit code.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

std::unique_ptr<Adapter> make_plain_adapter(AdapterInput input);

} // namespace testd
