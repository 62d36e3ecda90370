// Decodes GoogleTest's result stream, which the probe passes on one event at a time.
#pragma once

#include "frameworks/decoder.hpp"

#include <memory>

namespace testd {

/// `names` are those of all the suite's cases, and outlive the decoder.
std::unique_ptr<Decoder> make_gtest_stream_decoder(ExpectedCases expected, const std::vector<std::string>& names);

} // namespace testd
