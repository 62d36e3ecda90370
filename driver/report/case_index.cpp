#include "report/case_index.hpp"

#include "model/json.hpp"

#include <fmt/compile.h>
#include <fmt/ranges.h>

namespace testd {
void CaseIndex::add(const CaseRow& row) {
    const auto& [sequence, index, suite, name, status, duration, reason, cached, cached_from] = row;
    if (!reason.empty()) by_reason_[std::string(reason)].push_back(index);
    if (cached) by_voucher_[cached_from].push_back(index);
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
    std::vector<std::string> reasons;
    reasons.reserve(by_reason_.size());
    for (const auto& [text, cases] : by_reason_)
        reasons.push_back(fmt::format(R"({{"text":{},"cases":[{}]}})", encode(text), fmt::join(cases, ",")));
    std::vector<std::string> cached;
    cached.reserve(by_voucher_.size());
    for (const auto& [run, cases] : by_voucher_)
        cached.push_back(
            fmt::format(R"({{"run":{},"cases":[{}]}})", run ? std::to_string(*run) : "null", fmt::join(cases, ",")));
    return fmt::format(R"({{"suites":[{}],"items":[{}],"reasons":[{}],"cached":[{}],"next":{}}})", suites_, items_,
                       fmt::join(reasons, ","), fmt::join(cached, ","), next ? encode(*next) : "null");
}

} // namespace testd
