// A footprint: the cases of one suite that passed, and all that they used. It holds no absolute path of the project's.
#pragma once

#include "impact/digest.hpp"
#include "model/suite.hpp"

namespace testd {

/// One input of a whole suite, and what it was.
struct Fact {
    enum class Kind : std::uint8_t {
        state,    ///< What a look at the path finds.
        target,   ///< Where its links lead.
        content,  ///< Of a file.
        names,    ///< In a folder.
        modules,  ///< The names in a folder that Python could import.
        listed,   ///< As `names`, but it bears only on which cases there are.
        variable, ///<
        variable_names,
        listener, ///< Whether anything listens at a port or socket of this machine.
    };

    Kind kind = Kind::state;
    std::string name;
    Digest value = 0;
    Digest stamp = 0; ///< A file that still has this stamp need not be read. It may be 0.
};

/// A file of the project's code, whose parts are compared one by one.
struct CodeFile {
    std::string path;
    Digest whole = 0;
    Digest stamp = 0;
    Digest rest = 0;
};

/// A function or a kernel.
struct Piece {
    std::uint32_t file = 0;
    Digest key = 0;
    Digest digest = 0;
};

/// Numbers of pieces, ascending.
using PieceNumbers = std::vector<std::uint32_t>;

inline void sort_unique(PieceNumbers& pieces) {
    std::ranges::sort(pieces);
    pieces.erase(std::ranges::unique(pieces).begin(), pieces.end());
}

struct Pass {
    std::string name;
    std::uint32_t voucher = 0; ///< Which of the runs it passed in.
    PieceNumbers uses;
    PieceNumbers inherits; ///< What earlier cases did once, and it may have gained by.
};

struct Footprint {
    std::vector<std::string> vouchers; ///< The uids of runs.
    std::string obstacle;              ///< Why the suite always runs, if so.
    std::vector<Fact> facts;
    std::vector<CodeFile> files;
    std::vector<Piece> pieces;
    PieceNumbers shared; ///< By all cases.
    std::vector<Pass> passes;
    std::vector<std::string> outputs; ///< The files that the suite left.
    std::vector<Case> listing;        ///< Empty if it can change while the inputs do not.
    Digest entries = 0;               ///< Of the tests of a build folder that the listing was named by.
};

std::string pack_footprint(const Footprint& footprint);

/// Nothing if the bytes are not whole and sound, or of another version.
std::optional<Footprint> unpack_footprint(std::string_view bytes);

/// Its `vouchers` alone, which is quick.
std::vector<std::string> vouchers_in(std::string_view bytes);

/// As a store gives it.
struct StoredFootprint {
    std::string key;
    std::string bytes;
    std::map<std::string, std::int64_t> runs; ///< The store's numbers for those of its vouchers that it still has.
    std::string daemon;                       ///< Its URL, if the store is a daemon's.
};

/// For the way between a host and a daemon.
std::string pack_footprints(const std::vector<StoredFootprint>& footprints);

/// Throws UsageError if the bytes are not whole.
std::vector<StoredFootprint> unpack_footprints(std::string_view bytes);

} // namespace testd
