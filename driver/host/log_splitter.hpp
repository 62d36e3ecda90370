// Divides a child's output at each occurrence of a word, which the probe writes, and caps each part.
#pragma once

#include "frameworks/capped_log.hpp"

#include <deque>

namespace testd {

class LogSplitter {
public:
    LogSplitter(std::string cut, std::size_t half) : cut_(std::move(cut)), current_(half) {}

    /// `copy` gets them too, without the cuts, unless it is null.
    void append(std::string_view bytes, std::string* copy = nullptr);
    [[nodiscard]] bool has_part() const { return !parts_.empty(); }
    std::string take_part();
    std::string take_rest();

    /// What has come since the last cut.
    [[nodiscard]] std::string_view unfinished_part() const { return current_.kept(); }

private:
    std::string cut_;
    std::string held_; ///< The end of the output, if it could be the start of a cut.
    CappedLog current_;
    std::deque<std::string> parts_;
};

} // namespace testd
