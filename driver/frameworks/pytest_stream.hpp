// The events that the pytest plugin writes, a line of JSON each.
#pragma once

#include "frameworks/decoder.hpp"
#include "model/suite.hpp"

#include <memory>
#include <set>

namespace testd {

struct PytestListing {
    std::vector<Case> cases;
    std::optional<Problem> problem;
    std::size_t workers = 0; ///< If the process is a controller.
    bool has_copy = false;
    std::vector<std::string> pinning_args;
    Duration start_time{}; ///< What a later child needs before its first case.
};

PytestListing read_pytest_listing(std::string_view report);

/// What the children of one suite tell the later ones.
struct PytestMemory {
    std::set<std::string> broken_fixtures; ///< Their set-up ended a process.
    bool needs_closing = false;
};

/// `closes` says that the child's end is the session's. `memory` outlives the decoder.
std::unique_ptr<Decoder> make_pytest_decoder(std::size_t case_count, bool closes, PytestMemory& memory);

} // namespace testd
