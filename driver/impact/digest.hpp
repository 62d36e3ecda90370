// A short stand-in for some bytes, by which a change of them is noticed.
#pragma once

#include <cstdint>
#include <string_view>

namespace testd {

using Digest = std::uint64_t;

/// With another digest as the seed, the result stands for both.
Digest digest_of(std::string_view bytes, Digest seed = 0);

} // namespace testd
