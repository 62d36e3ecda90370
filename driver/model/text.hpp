// Small operations on text, including those that make untrusted bytes safe to show.
#pragma once

#include "model/outcome.hpp"

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace testd {

std::string_view trim(std::string_view text);
std::string_view without_byte_order_mark(std::string_view text);

/// Whether a file starts with the byte-order mark of UTF-16, as those from a redirection in PowerShell do.
inline bool is_utf16(std::string_view start) { return start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff"); }

std::string lower_case(std::string_view text);
std::string_view first_line(std::string_view text);

/// The whole line in which `part` first stands.
std::optional<std::string_view> line_with(std::string_view text, std::string_view part);

/// The last `count` lines, without the blank ones around them.
std::string_view last_lines(std::string_view text, std::size_t count);

inline std::string_view last_line(std::string_view text) { return trim(last_lines(text, 1)); }

std::vector<std::string_view> split(std::string_view text, char separator);

/// The runs of letters, digits and underscores.
std::vector<std::string_view> words_in(std::string_view text);

/// What stands between the first `open` and the next `close`, or the end.
std::optional<std::string_view> between(std::string_view text, std::string_view open, std::string_view close);

/// Whether `list` has the word. Its words have a space on each side: " -n -np ".
bool is_among(std::string_view word, std::string_view list);

/// Whether `path` is `folder` or lies below it, going by their spelling alone. Nothing lies in an empty `folder`.
bool lies_in(std::string_view path, std::string_view folder);

/// The words after a script's "#!", such as {"/usr/bin/env", "python3"}. Empty if the text is not a script's.
std::vector<std::string> interpreter_of(std::string_view script);

/// A C++ symbol or type as source code spells it. Any other name comes back as it is.
std::string demangle(std::string_view name);

/// The whole of `text` as a number.
template <class Number>
std::optional<Number> parse_number(std::string_view text, int base = 10) {
    Number value{};
    const auto* end = text.data() + text.size();
    const auto [stop, error] = std::from_chars(std::to_address(text.begin()), end, value, base);
    if (error != std::errc{} || stop != end) return std::nullopt;
    return value;
}

/// Puts `prefix` before each letter that is one of `special`.
std::string prefix_each(std::string_view text, std::string_view special, std::string_view prefix);

/// Replaces each `prefix` that two hexadecimal digits follow with that byte.
std::string decode_hex_escapes(std::string_view text, std::string_view prefix);

/// Valid UTF-8 that is inert in a terminal and legal in XML: other bytes become \xNN. Tabs and line ends stay.
std::string printable(std::string_view bytes);

/// As `printable`, on one line.
std::string printable_line(std::string_view bytes);

/// One printable word for a shell.
std::string shell_quote(std::string_view word);

/// Divides a command as a shell would, and expands nothing. Throws UsageError if a quote is left open.
std::vector<std::string> shell_words(std::string_view command);

/// True if `name` equals one of `globs`, or matches it as the shell would, or would if brackets were plain letters.
bool matches_any(const std::vector<std::string>& globs, const std::string& name);

/// A glob that matches `name` alone.
std::string glob_for(std::string_view name);

std::string to_base64(std::string_view bytes);
std::string from_base64(std::string_view text);

/// "12 ms", "3.40 s"
std::string format_duration(Duration duration);

/// "12.35 us", "4.1 TB/s", "37.2%"
std::string format_quantity(double value, std::string_view unit);

/// "1 case", "2 cases"
std::string count_of(std::size_t count, std::string_view noun);

} // namespace testd
