// A short stand-in for some bytes, by which a change of them is noticed.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace testd {

using Digest = std::uint64_t;

/// With another digest as the seed, the result stands for both.
Digest digest_of(std::string_view bytes, Digest seed = 0);
Digest digest_of(std::uint64_t number, Digest seed);

/// Of all that `next` gives before it gives nothing, however that is divided.
Digest digest_of_stream(const std::function<std::string_view()>& next);

} // namespace testd
