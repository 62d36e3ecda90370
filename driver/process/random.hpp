// Text that nobody can guess.
#pragma once

#include "process/fd.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <array>

namespace testd {

/// 128 random bits, as 32 hexadecimal digits.
inline std::string random_hex() {
    std::array<std::uint64_t, 2> bits{};
    if (getentropy(bits.data(), sizeof bits) != 0) throw_errno("get random bytes");
    return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

} // namespace testd
