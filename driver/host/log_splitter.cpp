#include "host/log_splitter.hpp"

#include <cstring>

namespace testd {

void LogSplitter::append(std::string_view bytes, std::string* copy) {
    const auto keep = [&](std::string_view part) {
        current_.append(part);
        if (copy != nullptr) copy->append(part);
    };
    std::string joined;
    if (!held_.empty()) bytes = joined = std::exchange(held_, {}).append(bytes);
    while (const auto* cut = memmem(bytes.data(), bytes.size(), cut_.data(), cut_.size())) {
        const auto size = static_cast<std::size_t>(static_cast<const char*>(cut) - bytes.data());
        keep(bytes.substr(0, size));
        parts_.push_back(current_.take());
        bytes.remove_prefix(size + cut_.size());
    }
    auto held = std::min(bytes.size(), cut_.size() - 1);
    while (!cut_.starts_with(bytes.substr(bytes.size() - held))) --held;
    held_ = bytes.substr(bytes.size() - held);
    keep(bytes.substr(0, bytes.size() - held));
}

std::string LogSplitter::take_part() {
    if (parts_.empty()) return "";
    auto part = std::move(parts_.front());
    parts_.pop_front();
    return part;
}

std::string LogSplitter::take_rest() {
    std::string rest;
    while (has_part()) rest += take_part();
    current_.append(std::exchange(held_, {}));
    return rest + current_.take();
}

} // namespace testd
