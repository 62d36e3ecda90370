// Shows a run as it goes: a live line on a terminal, a line a case in a pipe, and a summary at the end.
#pragma once

#include "model/event.hpp"
#include "report/render.hpp"

#include <cstdio>
#include <map>

namespace testd {

/// On for a terminal, unless NO_COLOR or TERM says otherwise.
Colour colour_for(std::FILE* out);

/// Errors are left for the caller to find with `ferror`: a closed pipe must not end a run.
void print(std::FILE* out, std::string_view text);

enum class Verbosity : std::uint8_t { quiet, usual, verbose };

class Terminal {
public:
    /// Without `gets_output`, heartbeats carry none, so a verbose one shows each log with its result.
    explicit Terminal(std::FILE* out, Verbosity verbosity = Verbosity::usual, bool gets_output = false);

    void show(const Event& event);
    void summarise(const Run& run);

private:
    struct Noted {
        std::string first_case;
        std::size_t count = 0;
    };

    void show_result(const CaseResult& result);
    void show_progress(const Heartbeat& heartbeat);
    void clear_progress();

    std::FILE* out_;
    Verbosity verbosity_;
    bool gets_output_;
    bool live_;
    Colour colour_;
    Clock::time_point start_ = Clock::now();
    Counts counts_;
    std::size_t cached_ = 0;
    std::map<std::size_t, Status> confirming_; ///< By index: the failures that were shown before their verdicts.
    bool progress_shown_ = false;
    std::vector<std::pair<std::size_t, std::string>> failures_; ///< Rendered, with their indices.
    std::map<std::string, Noted> notes_;                        ///< Those on cases that did not fail.
};

} // namespace testd
