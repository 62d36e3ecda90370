// Decodes the XML that doctest writes while it runs.
#pragma once

#include "frameworks/decoder.hpp"

#include <memory>

namespace testd {

std::unique_ptr<Decoder> make_doctest_decoder(ExpectedCases expected);

} // namespace testd
