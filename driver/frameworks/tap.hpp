// A program that speaks the Test Anything Protocol on stdout. It cannot list or select its points, so it is one case.
#pragma once

#include "frameworks/adapter.hpp"

namespace testd {

CaseReport read_tap(const Exit& exit, std::string_view output);

std::unique_ptr<Adapter> make_tap_adapter(AdapterInput input);

} // namespace testd
