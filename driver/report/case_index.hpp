// Many cases in little JSON, quickly: {"suites": [NAME...], "items": [[index, suite, name, status, seconds]...],
// "reasons": [{"text", "cases": [index...]}...], "cached": [{"run", "cases": [index...]}...], "next"}
#pragma once

#include "model/history.hpp"

#include <map>

namespace testd {

class CaseIndex {
public:
    void add(const CaseRow& row);

    [[nodiscard]] std::string json(const std::optional<std::string>& next) const;

private:
    std::map<std::string, std::size_t, std::less<>> suite_numbers_;
    std::string suites_;
    std::string items_;
    std::map<std::string, std::vector<std::size_t>> by_reason_;
    std::map<std::optional<RunId>, std::vector<std::size_t>> by_voucher_;
};

} // namespace testd
