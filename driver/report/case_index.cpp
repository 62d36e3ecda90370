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
        suites_ += encode(std::string(suite));
    }
    if (!items_.empty()) items_ += ',';
    fmt::format_to(std::back_inserter(items_), FMT_COMPILE("[{},{},"), index, found->second);
    items_ += encode(std::string(name));
    fmt::format_to(std::back_inserter(items_), FMT_COMPILE(",\"{}\",{}]"), name_of(status), to_seconds(duration));
}

std::string CaseIndex::json(const std::optional<std::string>& next) const {
    return fmt::format(R"({{"suites":[{}],"items":[{}],"next":{}}})", suites_, items_, next ? encode(*next) : "null");
}

} // namespace testd
