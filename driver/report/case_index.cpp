#include "report/case_index.hpp"

#include "model/json.hpp"

#include <fmt/compile.h>

namespace testd {
void CaseIndex::add(std::size_t index, std::string_view suite, std::string_view name, Status status,
                    Duration duration) {
    auto found = suite_numbers_.find(suite);
    if (found == suite_numbers_.end()) {
        found = suite_numbers_.emplace(suite, suite_numbers_.size()).first;
        if (!suites_.empty()) suites_ += ',';
        append_json_string(suites_, suite);
    }
    // Formatting straight into a string grows it once for each field.
    fmt::memory_buffer part;
    fmt::format_to(fmt::appender(part), FMT_COMPILE("{}[{},{},"), items_.empty() ? "" : ",", index, found->second);
    items_.append(part.data(), part.size());
    append_json_string(items_, name);
    part.clear();
    fmt::format_to(fmt::appender(part), FMT_COMPILE(",\"{}\",{}]"), name_of(status), to_seconds(duration));
    items_.append(part.data(), part.size());
}

std::string CaseIndex::json(const std::optional<std::string>& next) const {
    return fmt::format(R"({{"suites":[{}],"items":[{}],"next":{}}})", suites_, items_, next ? encode(*next) : "null");
}

} // namespace testd
