// Output of any length, of which the head and the tail are kept.
#pragma once

#include "frameworks/host_sanitizer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

namespace testd {

class CappedLog {
public:
    static constexpr std::size_t default_half = std::size_t{64} * 1024;

    CappedLog() = default;
    explicit CappedLog(std::size_t half) : half_(half) {}

    void append(std::string_view bytes) {
        bytes_ += bytes;
        // Cutting only when a whole half has gathered keeps the cost linear.
        if (bytes_.size() > 3 * half_) cut();
    }

    [[nodiscard]] std::string_view kept() const { return bytes_; }

    /// What was kept. The log starts again.
    std::string take() {
        if (bytes_.size() > 2 * half_) cut();
        const auto rescued = std::exchange(rescued_, {});
        const auto among = rescued.empty() ? "" : fmt::format("[... among them ...]\n{}\n[...]\n", rescued);
        if (omitted_ > 0)
            bytes_.insert(half_, fmt::format("\n[... {} bytes omitted ...]\n{}", std::exchange(omitted_, 0), among));
        return std::exchange(bytes_, {});
    }

private:
    void cut() {
        const auto excess = bytes_.size() - (2 * half_);
        rescue(excess);
        bytes_.erase(half_, excess);
        omitted_ += excess;
    }

    /// A sanitizer's report decides a verdict, so the first line of one that is about to be cut is kept.
    void rescue(std::size_t excess) {
        constexpr std::size_t longest_line = 1024;
        const auto margin = std::min(longest_line, half_);
        const auto around = std::string_view(bytes_).substr(half_ - margin, excess + (2 * margin));
        const auto line = rescued_.empty() ? find_sanitizer_line(around) : std::nullopt;
        if (!line) return;
        // Any amount of unended output can stand before the report, whose first colon follows its file or its heading.
        const auto colon = line->find(':');
        rescued_ = line->substr(colon - std::min(colon, longest_line), 2 * longest_line);
    }

    std::size_t half_ = default_half;
    std::string bytes_;
    std::size_t omitted_ = 0;
    std::string rescued_;
};

inline std::string capped(std::string_view bytes) {
    CappedLog log;
    log.append(bytes);
    return log.take();
}

} // namespace testd
