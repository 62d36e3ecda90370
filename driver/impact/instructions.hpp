// Finds the addresses in x86-64 machine code, with Capstone.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace testd {

/// An address that an instruction gives as a distance from itself.
struct Reference {
    enum class Kind : std::uint8_t { branch, address, memory };

    Kind kind = Kind::branch;
    bool is_call = false; ///< For `memory`: it branches to the address that lies there.
    std::uint64_t target = 0;
    std::size_t size = 0; ///< Of the memory that it reads or writes.
};

/// Machine code, in a form that does not change when it moves.
struct Disassembly {
    std::vector<Reference> references;
    std::string bytes;     ///< With zeros for the distances, and without the nops that align its loops.
    bool is_whole = false; ///< All of it is known.
    std::map<std::uint64_t, std::size_t> nops; ///< By the end of each: the bytes of those up to there.

    /// Where an address of the code would lie if there were no nops.
    [[nodiscard]] std::uint64_t without_nops(std::uint64_t address) const {
        const auto after = nops.upper_bound(address);
        return address - (after != nops.begin() ? std::prev(after)->second : 0);
    }
};

/// Throws if Capstone cannot be loaded.
Disassembly disassemble(std::string_view code, std::uint64_t address);

} // namespace testd
