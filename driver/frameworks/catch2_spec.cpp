#include "frameworks/catch2_spec.hpp"

#include "model/text.hpp"

#include <algorithm>

namespace testd {
namespace {

struct Pattern {
    std::string_view text;
    bool open_start = false;
    bool open_end = false;

    [[nodiscard]] bool matches(std::string_view name) const {
        if (open_start) return open_end ? name.contains(text) : name.ends_with(text);
        return open_end ? name.starts_with(text) : name == text;
    }
};

/// A star at either end, and "exclude:" at the start, keep their meaning however they are escaped. An input file
/// cannot hold a line end, and "\x" in a listing may stand for a byte. Wildcards cover each of these.
Pattern pattern_for(std::string_view name) {
    name = trim(name);
    Pattern pattern{.text = name.substr(0, std::min(name.find('\n'), name.find("\\x")))};
    pattern.open_end = pattern.text.size() < name.size() || name.ends_with('*');
    pattern.open_start = name.starts_with('*') || name.starts_with("exclude:");
    return pattern;
}

/// A custom option is taken to have a value.
bool takes_value(std::string_view option) {
    constexpr std::array switches{"-s",
                                  "--success",
                                  "-b",
                                  "--break",
                                  "-e",
                                  "--nothrow",
                                  "-i",
                                  "--invisibles",
                                  "-a",
                                  "--abort",
                                  "-#",
                                  "--filenames-as-tags",
                                  "--allow-running-no-tests",
                                  "--skip-benchmarks",
                                  "--benchmark-no-analysis"};
    // In a bundle of short options, such as -ad, only the last can take a value.
    const auto last = option.starts_with("--") ? std::string(option) : std::string{'-', option.back()};
    return !std::ranges::contains(switches, last) && option.find_first_of("=: ") == std::string::npos;
}

/// Keeps the arguments for which `keep(option)` holds, each with its value. A spec has an empty option.
std::vector<std::string> filter_arguments(const std::vector<std::string>& argv, auto keep) {
    std::vector<std::string> kept{argv.front()};
    for (std::size_t index = 1; index < argv.size(); ++index) {
        const std::string_view arg = argv[index];
        const bool is_option = arg.starts_with('-');
        const bool wanted = keep(is_option ? arg.substr(0, arg.find_first_of("=: ")) : "");
        if (wanted) kept.emplace_back(arg);
        if (is_option && takes_value(arg) && index + 1 < argv.size() && !argv[index + 1].starts_with('-')) {
            ++index;
            if (wanted) kept.push_back(argv[index]);
        }
    }
    return kept;
}

} // namespace

std::string catch2_spec(std::string_view name) {
    const auto pattern = pattern_for(name);
    const auto spec = (pattern.open_start ? "\"*" : "\"") + prefix_each(pattern.text, "\\\",[]", "\\");
    // The space is trimmed later. Without it, a blank name would give no pattern at all.
    return spec + (pattern.open_end ? "*\"" : " \"");
}

Catch2Overlaps find_catch2_overlaps(const std::vector<std::string>& names) {
    std::vector<std::string> lower;
    std::unordered_map<std::string, std::vector<std::size_t>> equal;
    for (const auto& name : names) {
        equal[lower_case(trim(name))].push_back(lower.size());
        lower.push_back(lower_case(trim(name)));
    }
    Catch2Overlaps overlaps;
    for (std::size_t index = 0; index < names.size(); ++index) {
        auto pattern = pattern_for(names[index]);
        pattern.text = std::string_view(lower[index]).substr(0, pattern.text.size());
        auto selected = equal[lower[index]];
        if (pattern.open_start || pattern.open_end) {
            selected.clear();
            for (std::size_t other = 0; other < names.size(); ++other) {
                if (pattern.matches(lower[other])) selected.push_back(other);
            }
        }
        if (selected.size() > 1) overlaps[index] = std::move(selected);
    }
    return overlaps;
}

std::string catch2_key(std::string_view name, const Catch2Marks& marks) {
    return decode_hex_escapes(std::string(trim(name)) + marks.tags + marks.line, "\\x");
}

bool has_fixed_catch2_seed(const std::vector<std::string>& argv) {
    const auto words = filter_arguments(argv, [](std::string_view option) { return option == "--rng-seed"; });
    return words.size() > 1 && !words.back().ends_with("time") && !words.back().ends_with("random-device");
}

bool has_catch2_option(const std::vector<std::string>& argv, std::string_view option) {
    return without_catch2_options(argv, {option}).size() != argv.size();
}

std::vector<std::string> without_catch2_options(const std::vector<std::string>& argv,
                                                std::initializer_list<std::string_view> options) {
    return filter_arguments(argv, [&](std::string_view option) { return !std::ranges::contains(options, option); });
}

std::vector<std::string> without_catch2_selection(const std::vector<std::string>& argv) {
    return without_catch2_options(argv, {"", "-f", "--input-file", "--shard-count", "--shard-index"});
}

} // namespace testd
