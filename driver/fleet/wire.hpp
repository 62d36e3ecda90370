// Defines `to_wire` and `from_wire`, for the sources that instantiate them.
#pragma once

#include "fleet/message_fields.hpp"

namespace testd {
namespace wire {

/// Calls a function on every string in a value.
template <class Change>
struct EachString {
    template <class Value>
    void operator()(std::string_view key, Value& value) {
        if constexpr (std::same_as<Value, std::string>) {
            change(value);
        } else if constexpr (codec::Optional<Value>) {
            if (value) (*this)(key, *value);
        } else if constexpr (codec::List<Value>) {
            for (auto& item : value) (*this)(key, item);
        } else if constexpr (requires { fields(*this, value); }) {
            fields(*this, value);
        }
    }
    void derived(std::string_view /*key*/, const auto& /*value*/) {}

    Change change;
};

/// JSON holds only UTF-8. Any other string travels as this mark and its base64.
inline constexpr char raw_mark = '\x01';

inline void protect(std::string& text) {
    const auto is_text = [&] {
        if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
        std::string json;
        append_json_string(json, text);
        return !json.contains("\uFFFD");
    };
    if (text.starts_with(raw_mark) || !is_text()) text = raw_mark + to_base64(text);
}

inline void restore(std::string& text) {
    if (text.starts_with(raw_mark)) text = from_base64(std::string_view(text).substr(1));
}

} // namespace wire

template <class Value>
std::string to_wire(Value value) {
    wire::EachString{wire::protect}("", value);
    return encode(value);
}

template <class Value>
Value from_wire(std::string_view text) {
    auto value = decode<Value>(text);
    wire::EachString{wire::restore}("", value);
    return value;
}

#define TESTD_WIRE(Type)                \
    template std::string to_wire(Type); \
    template Type from_wire(std::string_view)

} // namespace testd
