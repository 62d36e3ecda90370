// The environment of a child, as a value.
#pragma once

#include <unistd.h>

#include <cstdlib>
#include <map>
#include <string>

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

/// Empty if it is not set.
inline std::string environment_variable(const char* name) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : "";
}

} // namespace testd
