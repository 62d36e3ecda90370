#include "impact/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace testd {

Digest digest_of(std::string_view bytes, Digest seed) { return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed); }

Digest digest_of(std::uint64_t number, Digest seed) {
    const std::array<std::uint64_t, 2> both{number, seed};
    return XXH3_64bits(both.data(), sizeof both);
}

Digest digest_of_stream(const std::function<std::string_view()>& next) {
    XXH3_state_t state{};
    XXH3_64bits_reset(&state);
    for (auto part = next(); !part.empty(); part = next()) XXH3_64bits_update(&state, part.data(), part.size());
    return XXH3_64bits_digest(&state);
}

} // namespace testd
