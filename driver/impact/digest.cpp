#include "impact/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace testd {

Digest digest_of(std::string_view bytes, Digest seed) { return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed); }

} // namespace testd
