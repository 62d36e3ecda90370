// Many cases in little JSON, quickly: {"suites": [NAME...], "items": [[index, suite, name, status, seconds]...],
// "next"}
#pragma once

#include "model/outcome.hpp"

#include <map>

namespace testd {

class CaseIndex {
public:
    void add(std::size_t index, std::string_view suite, std::string_view name, Status status, Duration duration);

    [[nodiscard]] std::string json(const std::optional<std::string>& next) const;

private:
    std::map<std::string, std::size_t, std::less<>> suite_numbers_;
    std::string suites_;
    std::string items_;
};

} // namespace testd
