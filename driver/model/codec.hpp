// Reads and writes as JSON any type that has a `fields` function. It is slow to compile, so only the few sources that
// instantiate `encode` and `decode` include it.
//
// `fields(io, value)` names the members of a type once, for both directions. `io.derived` fields are only written.
#pragma once

#include "model/error.hpp"
#include "model/json.hpp"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>

#include <cmath>
#include <ctime>

namespace testd {

using Json = nlohmann::ordered_json;

/// True for the types that carry options: any member may be left out, and a submission may have no others.
template <class Value>
inline constexpr bool carries_options = false;

template <class Item>
void fields(auto& io, Page<Item>& page) {
    io("items", page.items);
    io("next", page.next);
}

namespace codec {

/// The library's own hook for this takes quadratic time on a long array of objects.
inline void limit_nesting(std::string_view text) {
    constexpr int max_nesting = 16;
    int depth = 0;
    bool in_string = false;
    for (std::size_t index = 0; index < text.size(); ++index) {
        const char letter = text[index];
        if (letter == '\\') ++index;
        if (letter == '"') in_string = !in_string;
        if (!in_string && (letter == ']' || letter == '}')) --depth;
        if (!in_string && (letter == '[' || letter == '{') && ++depth > max_nesting) {
            throw UsageError(fmt::format("nested deeper than {} levels", max_nesting));
        }
    }
}

template <class Value>
concept Optional = std::same_as<Value, std::optional<typename Value::value_type>>;
template <class Value>
concept List = std::same_as<Value, std::vector<typename Value::value_type>>;
template <class Value>
concept Native = std::is_arithmetic_v<Value> || std::same_as<Value, std::string> || std::same_as<Value, Dim3>;

/// Writes straight into text, which is several times quicker than building a tree first.
class TextWriter {
public:
    template <class Value>
    void write(const Value& value) {
        if constexpr (std::is_integral_v<Value>) {
            text += fmt::to_string(value);
        } else if constexpr (std::is_floating_point_v<Value>) {
            const auto digits = std::isfinite(value) ? fmt::to_string(value) : "null";
            text.append(digits).append(digits.find_first_of(".en") == std::string::npos ? ".0" : "");
        } else if constexpr (std::same_as<Value, std::string>) {
            write_string(value);
        } else if constexpr (Named<Value>) {
            write_string(name_of(value));
        } else if constexpr (std::same_as<Value, Duration>) {
            write(to_seconds(value));
        } else if constexpr (std::same_as<Value, Timestamp>) {
            const auto milliseconds = value.time_since_epoch().count();
            write_string(fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(milliseconds / 1000), milliseconds % 1000));
        } else if constexpr (Optional<Value>) {
            value ? write(*value) : void(text += "null");
        } else if constexpr (List<Value> || std::same_as<Value, Dim3>) {
            text += '[';
            for (const auto& item : value) {
                if (text.back() != '[') text += ',';
                write(item);
            }
            text += ']';
        } else {
            text += '{';
            fields(*this, const_cast<Value&>(value));
            text += '}';
        }
    }

    void operator()(std::string_view key, const auto& value) {
        text.append(text.back() == '{' ? "\"" : ",\"").append(key).append("\":");
        write(value);
    }
    void derived(std::string_view key, const auto& value) { (*this)(key, value); }

    std::string text;

private:
    void write_string(std::string_view value) { append_json_string(text, value); }
};

/// Members that the JSON leaves out keep their values.
class Reader {
public:
    template <class Value>
    static void read(const Json& json, Value& value, bool is_strict = false) {
        if constexpr (std::is_floating_point_v<Value>) {
            // The writer has no other spelling for a number that is not finite.
            value = json.is_null() ? std::numeric_limits<Value>::quiet_NaN() : json.get<Value>();
        } else if constexpr (Native<Value>) {
            if (std::is_unsigned_v<Value> && !std::same_as<Value, bool> && !json.is_number_unsigned()) {
                throw UsageError("expected a whole number, 0 or more");
            }
            if (std::is_integral_v<Value> && json.is_number_float()) throw UsageError("expected a whole number");
            json.get_to(value);
        } else if constexpr (Named<Value>) {
            const auto named = from_name<Value>(json.get<std::string>());
            if (!named) throw UsageError("unknown value " + json.dump());
            value = *named;
        } else if constexpr (std::same_as<Value, Duration>) {
            value = from_seconds(json.get<double>());
        } else if constexpr (std::same_as<Value, Timestamp>) {
            value = read_timestamp(json.get<std::string>());
        } else if constexpr (Optional<Value>) {
            json.is_null() ? value.reset() : read(json, value.emplace(), is_strict);
        } else if constexpr (List<Value>) {
            if (!json.is_array()) throw UsageError("expected an array");
            value.clear();
            for (const auto& item : json) read(item, value.emplace_back(), is_strict);
        } else {
            if (!json.is_object()) throw UsageError("expected an object");
            Reader reader(json, is_strict);
            fields(reader, value);
            if (is_strict) reader.refuse_other_keys();
        }
    }

    void operator()(std::string_view key, auto& value) {
        const auto found = object_.find(key);
        if (found == object_.end()) return;
        known_.push_back(key);
        try {
            read(*found, value, is_strict_);
        } catch (const std::exception& error) {
            throw UsageError(fmt::format("\"{}\": {}", key, cause(error)));
        }
    }

    void derived(std::string_view /*key*/, const auto& /*value*/) {}

    /// Without the JSON library's "[json.exception...]" tag.
    static std::string_view cause(const std::exception& error) {
        const std::string_view text = error.what();
        return text.starts_with("[json.") ? text.substr(text.find("] ") + 2) : text;
    }

private:
    Reader(const Json& object, bool is_strict) : object_(object), is_strict_(is_strict) {}

    static Timestamp read_timestamp(const std::string& text) {
        std::tm parts{};
        const char* rest = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S", &parts);
        char* zone = nullptr;
        const double fraction = rest != nullptr && *rest == '.' ? std::strtod(rest, &zone) : 0;
        if (rest == nullptr || !(fraction < 1) || std::string_view(zone != nullptr ? zone : rest) != "Z")
            throw UsageError("expected a time in UTC, such as 2030-01-31T12:00:00.000Z");
        return Timestamp(std::chrono::seconds(timegm(&parts)) +
                         std::chrono::milliseconds(std::lround(1000 * fraction)));
    }

    void refuse_other_keys() const {
        for (const auto& [key, value] : object_.items()) {
            if (!std::ranges::contains(known_, key)) throw UsageError("unknown field \"" + key + "\"");
        }
    }

    const Json& object_;
    bool is_strict_;
    std::vector<std::string_view> known_;
};

} // namespace codec

template <class Value>
std::string encode(const Value& value) {
    codec::TextWriter writer;
    writer.write(value);
    return std::move(writer.text);
}

template <class Value>
Value decode(std::string_view text, OtherKeys other_keys) {
    try {
        Value value{};
        codec::limit_nesting(text);
        codec::Reader::read(Json::parse(text), value, other_keys == OtherKeys::refused);
        return value;
    } catch (const std::exception& error) {
        throw UsageError(fmt::format("malformed JSON: {}", codec::Reader::cause(error)));
    }
}

#define TESTD_JSON(Type)                      \
    template std::string encode(const Type&); \
    template Type decode(std::string_view, OtherKeys)

} // namespace testd
