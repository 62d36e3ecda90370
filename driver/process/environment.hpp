// The environment of a child, as a value.
#pragma once

#include <unistd.h>

#include <array>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

namespace testd {

using Environment = std::map<std::string, std::string, std::less<>>;

inline Environment current_environment() {
    Environment environment;
    for (char* const* entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const auto equals = text.find('=');
        if (equals != std::string_view::npos) environment.emplace(text.substr(0, equals), text.substr(equals + 1));
    }
    return environment;
}

/// Each assignment is NAME=VALUE.
inline void assign_variables(Environment& environment, const std::vector<std::string>& assignments) {
    for (const auto& assignment : assignments) {
        const auto equals = assignment.find('=');
        environment[assignment.substr(0, equals)] = assignment.substr(equals + 1);
    }
}

inline constexpr std::array own_secrets{"GPU_TESTD_TOKEN", "GPU_TESTD_WEBHOOK", "GPU_TESTD_WEBHOOK_SECRET"};

/// What children inherit: this process's environment and `assignments` (NAME=VALUE), less what no child may have.
inline Environment inherited_environment(const std::vector<std::string>& assignments) {
    auto environment = current_environment();
    assign_variables(environment, assignments);
    for (const auto* name : own_secrets) environment.erase(name);
    return environment;
}

/// Empty if it is not set.
inline std::string environment_variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

} // namespace testd
