// Reads TOML strictly, with a complaint that names the line at fault.
#pragma once

#include "model/text.hpp"

#include <fmt/ranges.h>

#define TOML_ENABLE_FORMATTERS 0
// The library asserts on a header such as "[=", and without that goes on to a proper error.
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <functional>
#include <set>

namespace testd::toml_reading {

using Node = const toml::node&;
using Keys = std::vector<std::pair<std::string_view, std::function<void(Node)>>>;

/// What is wrong at a line. The file's name is added on the way out.
struct Complaint : std::runtime_error {
    Complaint(const toml::source_region& source, const std::string& text)
        : std::runtime_error(text), line(source.begin.line) {}
    unsigned line;
};

[[noreturn]] inline void refuse(Node node, std::string_view wanted) {
    throw Complaint(node.source(), fmt::format("expected {}", wanted));
}

/// In lower case, with one spelling for the gaps between its words.
inline std::string normal(std::string_view word) {
    auto lower = lower_case(trim(word));
    std::ranges::replace_if(lower, [](char letter) { return letter == '-' || letter == ' '; }, '_');
    return lower;
}

inline void read_table(Node node, const Keys& keys) {
    if (!node.is_table()) refuse(node, "a table");
    std::set<std::string> seen;
    for (const auto& [key, value] : *node.as_table()) {
        const auto name = normal(key.str());
        const auto known = std::ranges::find(keys, name, &Keys::value_type::first);
        if (known == keys.end()) {
            const auto all = keys | std::views::keys;
            throw Complaint(key.source(),
                            fmt::format("unknown key \"{}\": use one of {}", key.str(), fmt::join(all, ", ")));
        }
        if (!seen.insert(name).second && !value.is_array_of_tables()) {
            throw Complaint(key.source(), fmt::format("\"{}\" is given twice", name));
        }
        known->second(value);
    }
}

inline void read_tables(Node node, const std::function<void(Node)>& read) {
    if (!node.is_array()) {
        read(node);
        return;
    }
    for (const auto& item : *node.as_array()) read(item);
}

inline std::string text(Node node) {
    auto value = node.value_exact<std::string>();
    if (!value || value->contains('\0')) refuse(node, "text in quotes");
    return std::move(*value);
}

/// One text stands for a list of one.
inline std::vector<std::string> texts(Node node) {
    std::vector<std::string> all;
    read_tables(node, [&](Node item) { all.push_back(text(item)); });
    return all;
}

inline bool boolean(Node node) {
    if (!node.is_boolean()) refuse(node, "true or false");
    return node.value_or(false);
}

inline double number(Node node, double most, std::string_view wanted) {
    const auto value = node.is_number() ? node.value_or(0.0) : 0;
    const bool is_in_range = value > 0 && value <= most;
    if (!is_in_range) refuse(node, fmt::format("{}{}", wanted, node.is_string() ? ", with no quotes" : ""));
    return value;
}

inline std::size_t whole_number(Node node, std::size_t most) {
    const auto wanted = fmt::format("a whole number from 1 to {}", most);
    if (node.is_floating_point()) refuse(node, wanted);
    return static_cast<std::size_t>(number(node, static_cast<double>(most), wanted));
}

inline std::size_t choice(Node node, const std::vector<std::string>& words) {
    const auto found = std::ranges::find(words, normal(text(node)), normal);
    if (found == words.end()) refuse(node, fmt::format("one of {}", fmt::join(words, ", ")));
    return static_cast<std::size_t>(found - words.begin());
}

} // namespace testd::toml_reading
