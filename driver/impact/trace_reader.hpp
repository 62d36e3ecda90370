// Takes apart the traces of a suite's children.
#pragma once

#include "host/traces.hpp"

namespace testd {

/// An entry that has a text.
struct Note {
    trace::Entry entry;
    std::int64_t time = 0;
    std::string_view text;
};

struct Entered {
    std::uint64_t function = 0;
    std::uint64_t caller = 0;
    bool lasts = false; ///< A compiler has read it, and later cases may use what that made.
};

/// What was entered in one case.
struct CaseTrace {
    std::optional<std::size_t> position; ///< In the listing.
    std::vector<Entered> entered;
};

struct ReadTrace {
    std::vector<Note> notes;
    std::vector<Entered> shared;
    std::vector<CaseTrace> cases; ///< In the order that they ran.
    bool is_whole = true;
};

/// The result points into `trace`.
ReadTrace read_trace(const ChildTrace& trace);

} // namespace testd
