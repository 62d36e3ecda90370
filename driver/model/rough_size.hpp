// About how much memory an event takes, so that a queue of them can be bounded.
#pragma once

#include "model/outcome.hpp"

#include <variant>

namespace testd {

template <class... Kinds>
std::size_t rough_size(const std::variant<Kinds...>& event) {
    std::size_t size = sizeof event;
    if (const auto* result = std::get_if<CaseResult>(&event)) {
        for (const auto& attempt : result->attempts) {
            size += sizeof attempt + attempt.log.size();
            for (const auto& artifact : attempt.artifacts) size += artifact.base64.size();
        }
    }
    return size;
}

} // namespace testd
