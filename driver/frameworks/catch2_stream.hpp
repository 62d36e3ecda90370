// Decodes Catch2's XML report as it is written, one case at a time.
#pragma once

#include "frameworks/decoder.hpp"

#include <memory>

namespace testd {

/// `expected` goes by `catch2_key`, with marks if `by_marks`. A child without the probe leaves its report in
/// a file, from which the case `wanted` is read.
std::unique_ptr<Decoder> make_catch2_decoder(ExpectedCases expected, std::size_t wanted, bool by_marks);

} // namespace testd
