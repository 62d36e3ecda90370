// The spelling of enumerations in reports, in the store and on the command line.
#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

namespace testd {

/// An enumeration is named when `names(Enum)` gives one name a value, in order.
template <class Enum>
concept Named = requires(Enum value) { names(value); };

template <Named Enum>
constexpr std::string_view name_of(Enum value) {
    return names(value).at(static_cast<std::size_t>(value));
}

template <Named Enum>
constexpr std::optional<Enum> from_name(std::string_view name) {
    const auto all = names(Enum{});
    const auto found = std::ranges::find(all, name);
    if (found == all.end()) return std::nullopt;
    return static_cast<Enum>(found - all.begin());
}

} // namespace testd
