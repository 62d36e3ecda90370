// Output of any length, of which the head and the tail are kept.
#pragma once

#include <fmt/format.h>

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

    /// What was kept. The log starts again.
    std::string take() {
        if (bytes_.size() > 2 * half_) cut();
        if (omitted_ > 0)
            bytes_.insert(half_, fmt::format("\n[... {} bytes omitted ...]\n", std::exchange(omitted_, 0)));
        return std::exchange(bytes_, {});
    }

private:
    void cut() {
        const auto excess = bytes_.size() - (2 * half_);
        bytes_.erase(half_, excess);
        omitted_ += excess;
    }

    std::size_t half_ = default_half;
    std::string bytes_;
    std::size_t omitted_ = 0;
};

inline std::string capped(std::string_view bytes) {
    CappedLog log;
    log.append(bytes);
    return log.take();
}

} // namespace testd
