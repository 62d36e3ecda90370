// A state's result as a row of a table, for people, and as a line of JSON, for gpu-testd.
#pragma once

#include "gputest/bench/result.hpp"

#include <array>
#include <cstdio>
#include <sstream>

namespace gputest::detail {

template <class... Arguments>
std::string printed(const char* format, Arguments... arguments) {
    std::array<char, 64> text{};
    std::snprintf(text.data(), text.size(), format, arguments...);
    return text.data();
}

/// "12.35 us", "4.1 TB/s"
inline std::string with_prefix(double value, const char* unit) {
    constexpr std::array prefixes{"n", "u", "m", "", "k", "M", "G", "T"};
    std::size_t index = 0;
    for (value *= 1e9; value >= 1000 && index + 1 < prefixes.size(); ++index) value /= 1000;
    return printed("%.4g %s%s", value, prefixes.at(index), unit);
}

inline constexpr const char* row_format = "%-*s  %9s  %7s  %7s  %7s  %9s  %9s  %9s  %10s  %10s  %6s\n";

inline void print_heading(int name_width) {
    std::printf(row_format, name_width, "state", "time", "+/-", "spread", "samples", "hot", "launch", "clock",
                "elements", "bandwidth", "peak");
}

inline void print_row(const state_result& result, int name_width) {
    const auto* main = result.headline();
    if (main == nullptr) {
        const char* status = result.status == state_result::outcome::skipped ? "skipped" : "FAILED";
        std::printf("%-*s  %s: %s\n", name_width, result.name.c_str(), status, result.reason.c_str());
        return;
    }
    const auto scaled = [&](const std::string& name, const char* unit) {
        return result.find(name) != nullptr ? with_prefix(result.find(name)->value, unit) : "";
    };
    const auto plain = [&](const std::string& name, const char* format, double factor) {
        return result.find(name) != nullptr ? printed(format, factor * result.find(name)->value) : "";
    };
    const auto prefix = main->name.substr(0, main->name.find("time"));
    std::printf(row_format, name_width, result.name.c_str(), scaled("time", "s").c_str(),
                printed("%.2f%%", 50 * (main->high - main->low) / main->value).c_str(),
                plain(prefix + "spread", "%.2f%%", 100).c_str(), plain(prefix + "samples", "%.0f", 1).c_str(),
                scaled("hot_time", "s").c_str(), scaled("launch_time", "s").c_str(), scaled("sm_clock", "Hz").c_str(),
                scaled("elements_per_second", "/s").c_str(), scaled("bytes_per_second", "B/s").c_str(),
                plain("bandwidth_share", "%.1f%%", 100).c_str());
    for (const auto& note : result.notes) std::printf("  note: %s\n", note.c_str());
}

/// A JSON string in which odd bytes are %XX, so that the line is JSON whatever the encoding of the text.
inline std::string json_bytes(const std::string& text) {
    std::string quoted = "\"";
    for (const unsigned char letter : text) {
        const bool safe = letter >= ' ' && letter < 0x7f && letter != '"' && letter != '\\' && letter != '%';
        quoted += safe ? std::string(1, static_cast<char>(letter)) : printed("%%%02x", letter);
    }
    return quoted + "\"";
}

template <class Item, class Write>
void write_list(std::ostream& out, const std::vector<Item>& items, Write write) {
    out << '[';
    for (const auto& item : items) {
        if (&item != items.data()) out << ',';
        write(item);
    }
    out << ']';
}

inline std::string json_event(const char* event, const std::string& name) {
    return std::string(R"({"event":")") + event + R"(","name":)" + json_bytes(name) + "}\n";
}

inline std::string json_end(const state_result& result) {
    constexpr std::size_t most_samples = 1000;
    std::ostringstream out;
    out.imbue(std::locale::classic());
    out.precision(7);
    out << R"({"event":"end","status":")"
        << std::array{"passed", "skipped", "failed"}.at(static_cast<std::size_t>(result.status)) << R"(","message":)"
        << json_bytes(result.reason) << R"(,"notes":)";
    write_list(out, result.notes, [&](const std::string& note) { out << json_bytes(note); });
    out << R"(,"failures":)";
    write_list(out, result.failures, [&](const state_result::failure& failure) {
        out << R"({"file":)" << json_bytes(failure.file) << R"(,"line":)" << failure.line << R"(,"message":)"
            << json_bytes(failure.message) << '}';
    });
    out << R"(,"measurements":)";
    write_list(out, result.measurements, [&](const measurement& each) {
        // An even share of the samples, in their order, shows their distribution as well as all would.
        std::vector<double> samples(std::min(most_samples, each.samples.size()));
        for (std::size_t index = 0; index < samples.size(); ++index)
            samples[index] = each.samples[index * each.samples.size() / samples.size()];
        out << R"({"name":)" << json_bytes(each.name) << R"(,"unit":)" << json_bytes(each.unit) << R"(,"value":)"
            << each.value << R"(,"low":)" << each.low << R"(,"high":)" << each.high << R"(,"headline":)"
            << (&each == result.headline() ? "true" : "false") << R"(,"samples":)";
        write_list(out, samples, [&](double sample) { out << sample; });
        out << '}';
    });
    out << "}\n";
    return out.str();
}

} // namespace gputest::detail
