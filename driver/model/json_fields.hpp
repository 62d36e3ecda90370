// The JSON names of comparisons, of raw logs, and of the small answers of the API.
#pragma once

#include "model/comparison.hpp"
#include "model/json.hpp"

namespace testd {

void fields(auto& io, Comparison& comparison) {
    io("name", comparison.name);
    io("suite", comparison.suite);
    io("verdict", comparison.verdict);
    io("change", comparison.change);
    io("low", comparison.low);
    io("high", comparison.high);
    io("base_s", comparison.base_s);
    io("candidate_s", comparison.candidate_s);
    io("base_launches", comparison.base_launches);
    io("candidate_launches", comparison.candidate_launches);
    io("failed", comparison.failed);
    io("note", comparison.note);
}

void fields(auto& io, Comparisons& comparisons) { io("comparisons", comparisons.all); }

void fields(auto& io, Created& created) { io("id", created.id); }

void fields(auto& io, ApiError& error) {
    io.derived("type", std::string("about:blank"));
    io("title", error.title);
    io("status", error.status);
    io("detail", error.detail);
}

void fields(auto& io, ListedCase& listed) {
    io("suite", listed.suite);
    io("name", listed.name);
    io("reason", listed.reason);
}

/// A log that a JSON string cannot hold.
struct RawLog {
    std::optional<std::size_t> result; ///< Its place in `cases`. Nothing for a problem's log.
    std::size_t number = 0;            ///< Of the attempt, or of the problem.
    std::string bytes;                 ///< With %XX for each byte that is "%" or not ASCII.
};

void fields(auto& io, RawLog& log) {
    io("case", log.result);
    io("number", log.number);
    io("bytes", log.bytes);
}

} // namespace testd
