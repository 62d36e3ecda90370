// What becomes of a case's result when its run is tried again.
#pragma once

#include "model/outcome.hpp"

namespace testd {

/// Makes `later` the result that replaces `earlier`. It decides, unless it did not run. The attempts of an earlier
/// result that went wrong are kept before its own.
inline void follow_on(CaseResult& later, CaseResult earlier) {
    if (later.status == Status::not_run && later.attempts.empty()) {
        earlier.index = later.index;
        earlier.confirming = false;
        later = std::move(earlier);
    } else if (std::ranges::any_of(earlier.attempts, is_failure, &Attempt::status)) {
        later.deciding += earlier.attempts.size();
        later.attempts.insert_range(later.attempts.begin(), earlier.attempts | std::views::as_rvalue);
        later.notes.emplace_back("it went wrong in an earlier attempt of this run");
    }
}

} // namespace testd
