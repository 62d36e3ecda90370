// Takes numbers from the front of some bytes. Past their end it gives zeros, and remembers that.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace testd {

struct ByteReader {
    std::string_view rest;
    bool has_overrun = false;

    std::string_view take(std::size_t size) {
        has_overrun = has_overrun || size > rest.size();
        const auto taken = rest.substr(0, size);
        rest.remove_prefix(taken.size());
        return taken;
    }

    template <class Number>
    Number fixed() {
        Number number{};
        const auto bytes = take(sizeof number);
        if (bytes.size() == sizeof number) bytes.copy(reinterpret_cast<char*>(&number), sizeof number);
        return number;
    }

    /// LEB128: seven bits a byte, the lowest first.
    std::uint64_t varying(bool is_signed = false) {
        std::uint64_t number = 0;
        for (unsigned shift = 0; shift < 64;) {
            const auto byte = fixed<std::uint8_t>();
            number |= std::uint64_t{byte & 0x7fU} << shift;
            shift += 7;
            if ((byte & 0x80U) != 0) continue;
            return is_signed && (byte & 0x40U) != 0 && shift < 64 ? number | (~std::uint64_t{0} << shift) : number;
        }
        has_overrun = true;
        return number;
    }
};

/// The number at that offset, or 0.
template <class Number>
Number number_at(std::string_view bytes, std::size_t offset) {
    return ByteReader{bytes.substr(std::min(offset, bytes.size()))}.fixed<Number>();
}

} // namespace testd
