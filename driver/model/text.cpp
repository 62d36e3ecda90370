#include "model/text.hpp"

#include "model/error.hpp"

#include <boost/beast/core/detail/base64.hpp>
#include <cxxabi.h>
#include <fmt/format.h>
#include <fnmatch.h>

#include <bit>
#include <memory>

namespace testd {

namespace base64 = boost::beast::detail::base64;
namespace {

/// The length of the printable UTF-8 character that `bytes` starts with, or 0.
std::size_t printable_length(std::string_view bytes) {
    const auto lead = static_cast<unsigned char>(bytes.front());
    if (lead < 0x80) return lead >= 0x20 && lead != 0x7f ? 1 : 0;

    const auto length = static_cast<std::size_t>(std::countl_one(lead));
    if (length < 2 || length > 4 || length > bytes.size()) return 0;
    char32_t point = lead & (0x7fU >> length);
    for (const unsigned char next : bytes.substr(1, length - 1)) {
        if ((next & 0xc0U) != 0x80) return 0;
        point = (point << 6U) | (next & 0x3fU);
    }
    // Starting two-byte characters at 0xa0 leaves out the C1 controls as well as overlong forms.
    constexpr std::array<char32_t, 3> lowest{0xa0, 0x800, 0x10000};
    const bool surrogate = point >= 0xd800 && point <= 0xdfff;
    const bool reorders_text = (point >= 0x202a && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    const bool illegal_in_xml = point == 0xfffe || point == 0xffff || point > 0x10ffff;
    return point < lowest.at(length - 2) || surrogate || reorders_text || illegal_in_xml ? 0 : length;
}

std::string escape_unprintable(std::string_view bytes, std::string_view allowed_controls) {
    std::string text;
    text.reserve(bytes.size());
    while (!bytes.empty()) {
        const auto length = allowed_controls.contains(bytes.front()) ? 1 : printable_length(bytes);
        if (length == 0) {
            text += fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes.front()));
        } else {
            text += bytes.substr(0, length);
        }
        bytes.remove_prefix(std::max<std::size_t>(length, 1));
    }
    return text;
}

/// A rerun or a quarantine can have a thousand globs. Most differ from a name at their end, or before any wildcard.
bool may_fit(std::string_view glob, std::string_view name) {
    const auto starts_wildcard = [](char letter) { return letter == '*' || letter == '?' || letter == '['; };
    if (glob.empty() || (!name.ends_with(glob.back()) && !starts_wildcard(glob.back()) && glob.back() != ']'))
        return false;
    for (std::size_t at = 0, matched = 0; at < glob.size() && !starts_wildcard(glob[at]); ++at, ++matched) {
        if (glob[at] == '\\' && at + 1 < glob.size()) ++at;
        if (matched == name.size() || name[matched] != glob[at]) return false;
    }
    return true;
}

} // namespace

std::string prefix_each(std::string_view text, std::string_view special, std::string_view prefix) {
    std::string escaped;
    for (const char letter : text) {
        if (special.contains(letter)) escaped += prefix;
        escaped += letter;
    }
    return escaped;
}

std::string_view trim(std::string_view text) {
    constexpr std::string_view space = " \t\r\n";
    const auto start = text.find_first_not_of(space);
    if (start == std::string_view::npos) return {};
    return text.substr(start, text.find_last_not_of(space) - start + 1);
}

std::string_view without_byte_order_mark(std::string_view text) {
    constexpr std::string_view mark = "\xef\xbb\xbf";
    return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (auto& letter : lower) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    return lower;
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

std::optional<std::string_view> line_with(std::string_view text, std::string_view part) {
    const auto* found = text.empty() ? nullptr : memmem(text.data(), text.size(), part.data(), part.size());
    if (found == nullptr) return std::nullopt;
    const auto position = static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
    return first_line(text.substr(text.rfind('\n', position) + 1));
}

std::string_view last_lines(std::string_view text, std::size_t count) {
    text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
    auto start = text.size();
    for (; count > 0 && start != std::string_view::npos && start > 0; --count) start = text.rfind('\n', start - 1);
    if (start != std::string_view::npos) text.remove_prefix(start);
    return text.substr(std::min(text.find_first_not_of("\r\n"), text.size()));
}

std::vector<std::string_view> split(std::string_view text, char separator) {
    std::vector<std::string_view> parts;
    while (!text.empty()) {
        const auto end = std::min(text.find(separator), text.size());
        parts.push_back(text.substr(0, end));
        text.remove_prefix(std::min(end + 1, text.size()));
    }
    return parts;
}

std::vector<std::string_view> words_in(std::string_view text) {
    const auto is_in_word = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    std::vector<std::string_view> words;
    for (const auto* start = text.begin(); (start = std::find_if(start, text.end(), is_in_word)) != text.end();) {
        const auto* end = std::find_if_not(start, text.end(), is_in_word);
        words.emplace_back(std::exchange(start, end), end);
    }
    return words;
}

std::optional<std::string_view> between(std::string_view text, std::string_view open, std::string_view close) {
    const auto start = text.find(open);
    if (start == std::string_view::npos) return std::nullopt;
    text.remove_prefix(start + open.size());
    return text.substr(0, text.find(close));
}

bool is_among(std::string_view word, std::string_view list) { return list.contains(fmt::format(" {} ", word)); }

bool lies_in(std::string_view path, std::string_view folder) {
    if (folder.empty()) return false;
    if (folder.ends_with('/')) folder.remove_suffix(1);
    return path.starts_with(folder) && (path.size() == folder.size() ? !path.empty() : path[folder.size()] == '/');
}

std::vector<std::string> interpreter_of(std::string_view script) {
    std::vector<std::string> words;
    if (!script.starts_with("#!")) return words;
    for (auto line = trim(first_line(script).substr(2)); !line.empty();) {
        const auto& word = words.emplace_back(line.substr(0, line.find_first_of(" \t")));
        line = trim(line.substr(word.size()));
    }
    return words;
}

std::string demangle(std::string_view name) {
    const std::unique_ptr<char, decltype(&std::free)> spelt(
        abi::__cxa_demangle(std::string(name).c_str(), nullptr, nullptr, nullptr), std::free);
    return spelt ? spelt.get() : std::string(name);
}

std::string decode_hex_escapes(std::string_view text, std::string_view prefix) {
    std::string decoded;
    decoded.reserve(text.size());
    while (!text.empty()) {
        const auto escape_size = prefix.size() + 2;
        const auto byte = text.starts_with(prefix) && text.size() >= escape_size
                              ? parse_number<unsigned char>(text.substr(prefix.size(), 2), 16)
                              : std::nullopt;
        decoded += byte ? static_cast<char>(*byte) : text.front();
        text.remove_prefix(byte ? escape_size : 1);
    }
    return decoded;
}

std::string printable(std::string_view bytes) { return escape_unprintable(bytes, "\n\t"); }

std::string printable_line(std::string_view bytes) { return escape_unprintable(bytes, ""); }

std::string shell_quote(std::string_view word) {
    constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=./:,@%";
    if (!word.empty() && word.find_first_not_of(plain) == std::string_view::npos) return std::string(word);
    if (printable_line(word) != word) return "$'" + printable_line(prefix_each(word, "\\'", "\\")) + "'";
    return "'" + prefix_each(word, "'", "'\\'") + "'";
}

std::vector<std::string> shell_words(std::string_view command) {
    std::vector<std::string> words;
    bool is_in_word = false;
    char quote = '\0';
    for (std::size_t at = 0; at < command.size(); ++at) {
        const char letter = command[at];
        const bool divides = quote == '\0' && std::string_view(" \t\r\n").contains(letter);
        if (!std::exchange(is_in_word, !divides) && !divides) words.emplace_back();
        const bool escapes = letter == '\\' && at + 1 < command.size() &&
                             (quote == '\0' || (quote == '"' && std::string_view("$`\"\\").contains(command[at + 1])));
        if (escapes) {
            words.back() += command[++at];
        } else if ((letter == '"' || letter == '\'') && (quote == '\0' || quote == letter)) {
            quote = quote == '\0' ? letter : '\0';
        } else if (!divides) {
            words.back() += letter;
        }
    }
    if (quote != '\0') throw UsageError(fmt::format("a {} is not closed in the command of {}", quote, words.front()));
    return words;
}

bool matches_any(const std::vector<std::string>& globs, const std::string& name) {
    const auto fits = [&](const std::string& glob) { return fnmatch(glob.c_str(), name.c_str(), 0) == 0; };
    return std::ranges::any_of(globs, [&](const std::string& glob) {
        if (glob == name) return true;
        return may_fit(glob, name) && (fits(glob) || (glob.contains('[') && fits(prefix_each(glob, "[", "\\"))));
    });
}

std::string glob_for(std::string_view name) { return prefix_each(name, "*?[\\", "\\"); }

std::string to_base64(std::string_view bytes) {
    std::string text(base64::encoded_size(bytes.size()), '\0');
    base64::encode(text.data(), bytes.data(), bytes.size());
    return text;
}

std::string from_base64(std::string_view text) {
    std::string bytes(text.size(), '\0');
    bytes.resize(base64::decode(bytes.data(), text.data(), text.size()).first);
    return bytes;
}

std::string format_duration(Duration duration) {
    const double seconds = to_seconds(duration);
    if (seconds < 0.001) return fmt::format("{:.0f} us", seconds * 1e6);
    if (seconds < 1) return fmt::format("{:.0f} ms", seconds * 1e3);
    return fmt::format("{:.2f} s", seconds);
}

std::string format_quantity(double value, std::string_view unit) {
    if (unit == "share") return fmt::format("{:.3g}%", 100 * value);
    if (unit.empty() || unit == "count") return fmt::format("{:.6g}", value);
    constexpr std::array prefixes{"n", "u", "m", "", "k", "M", "G", "T"};
    std::size_t index = 0;
    for (value *= 1e9; value >= 1000 && index + 1 < prefixes.size(); ++index) value /= 1000;
    return fmt::format("{:.4g} {}{}", value, prefixes.at(index), unit == "1/s" ? "/s" : unit);
}

std::string count_of(std::size_t count, std::string_view noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

} // namespace testd
