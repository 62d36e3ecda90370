#include "projects/manifest.hpp"

#include "frameworks/adapter.hpp"
#include "gputest/fault.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/ranges.h>

#define TOML_ENABLE_FORMATTERS 0
// The library asserts on a header such as "[=", and without that goes on to a proper error.
#define TOML_ASSERT(condition) static_assert(true)
#include <toml++/toml.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <set>

namespace testd {
namespace {

namespace fs = std::filesystem;

using Node = const toml::node&;
using Keys = std::vector<std::pair<std::string_view, std::function<void(Node)>>>;

/// What is wrong at a line. The file's name is added on the way out.
struct Complaint : std::runtime_error {
    Complaint(const toml::source_region& source, const std::string& text)
        : std::runtime_error(text), line(source.begin.line) {}
    unsigned line;
};

[[noreturn]] void refuse(Node node, std::string_view wanted) {
    throw Complaint(node.source(), fmt::format("expected {}", wanted));
}

/// In lower case, with one spelling for the gaps between its words.
std::string normal(std::string_view word) {
    auto lower = lower_case(trim(word));
    std::ranges::replace_if(lower, [](char letter) { return letter == '-' || letter == ' '; }, '_');
    return lower;
}

void read_table(Node node, const Keys& keys) {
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

void read_tables(Node node, const std::function<void(Node)>& read) {
    if (!node.is_array()) {
        read(node);
        return;
    }
    for (const auto& item : *node.as_array()) read(item);
}

std::string text(Node node) {
    auto value = node.value_exact<std::string>();
    if (!value || value->contains('\0')) refuse(node, "text in quotes");
    return std::move(*value);
}

/// One text stands for a list of one.
std::vector<std::string> texts(Node node) {
    std::vector<std::string> all;
    read_tables(node, [&](Node item) { all.push_back(text(item)); });
    return all;
}

bool boolean(Node node) {
    if (!node.is_boolean()) refuse(node, "true or false");
    return node.value_or(false);
}

double number(Node node, double most, std::string_view wanted) {
    const auto value = node.is_number() ? node.value_or(0.0) : 0;
    const bool is_in_range = value > 0 && value <= most;
    if (!is_in_range) refuse(node, wanted);
    return value;
}

std::size_t choice(Node node, const std::vector<std::string>& words) {
    const auto found = std::ranges::find(words, normal(text(node)), normal);
    if (found == words.end()) refuse(node, fmt::format("one of {}", fmt::join(words, ", ")));
    return static_cast<std::size_t>(found - words.begin());
}

std::uint64_t memory(Node node) {
    constexpr std::string_view wanted = R"(an amount with its unit, such as "8 GiB" or "500 MB")";
    static const std::map<std::string, double, std::less<>> units{{"kb", 1e3},     {"mb", 1e6},     {"gb", 1e9},
                                                                  {"tb", 1e12},    {"kib", 0x1p10}, {"mib", 0x1p20},
                                                                  {"gib", 0x1p30}, {"tib", 0x1p40}};
    const auto words = lower_case(trim(node.value_or(std::string_view())));
    double amount = 0;
    const auto* end = std::to_address(words.end());
    const auto unit = units.find(trim({std::from_chars(words.data(), end, amount).ptr, end}));
    const bool is_amount = unit != units.end() && amount > 0 && amount * unit->second < 0x1p60;
    if (!is_amount) refuse(node, wanted);
    return static_cast<std::uint64_t>(amount * unit->second);
}

int fault_code(Node node) {
    using gputest::fault;
    if (node.value_exact<bool>() == true) return 0;
    std::vector<std::pair<std::string, fault>> kinds{
        {"any", fault::none}, {"assert", fault::assertion}, {"trap", fault::trap}};
    for (const auto& names : gputest::all_faults) {
        if (normal(names.error) == normal(text(node))) return static_cast<int>(names.kind);
        kinds.emplace_back(names.description, names.kind);
    }
    return std::to_underlying(kinds[choice(node, kinds | std::views::keys | std::ranges::to<std::vector>())].second);
}

void read_death(Node node, Expectation& expectation) {
    constexpr std::array signals{SIGABRT, SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGTERM, SIGKILL};
    constexpr int max_exit_code = 255;
    expectation.dies = node.value_exact<bool>().value_or(true);
    if (node.is_integer())
        expectation.exit_code = static_cast<int>(number(node, max_exit_code, "an exit code from 1 to 255"));
    if (node.is_integer() || node.is_boolean()) return;
    expectation.signal =
        signals.at(choice(node, {"SIGABRT", "SIGSEGV", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGTERM", "SIGKILL"}));
}

Expectation read_expectation(Node node) {
    Expectation expectation;
    const auto read_message = [&](Node value) {
        try {
            expectation.message.emplace(text(value));
        } catch (const UsageError& error) {
            throw Complaint(value.source(), error.what());
        }
    };
    read_table(node, {{"cases", [&](Node value) { expectation.globs = texts(value); }},
                      {"fault", [&](Node value) { expectation.fault = fault_code(value); }},
                      {"death", [&](Node value) { read_death(value, expectation); }},
                      {"message", read_message}});
    if (expectation.globs.empty() || (!expectation.fault && !expectation.dies))
        refuse(node, "`cases`, and `fault` or `death`");
    return expectation;
}

void read_environment(Node node, Suite& suite) {
    if (!node.is_table()) refuse(node, R"(a table, such as { NAME = "value" })");
    for (const auto& [name, value] : *node.as_table()) {
        suite.environment[std::string(name.str())] =
            value.is_integer() ? std::to_string(value.value_or(std::int64_t{})) : text(value);
    }
}

ManifestSuite read_suite(Node node, const fs::path& file) {
    constexpr double max_gpus = 1024;
    const auto folder = file.parent_path();
    ManifestSuite read{.settings = {.directory = folder},
                       .place = fmt::format("{}:{}", file.string(), node.source().begin.line)};
    auto& suite = read.settings;
    const auto read_gpus = [&](Node value) {
        if (!value.is_integer()) refuse(value, "a whole number of GPUs");
        if (value.value_or(0) != 0)
            suite.needs.gpus = static_cast<std::size_t>(number(value, max_gpus, "a number of GPUs up to 1024"));
    };
    read_table(
        node,
        {{"path", [&](Node value) { suite.path = folder / text(value); }},
         {"name", [&](Node value) { suite.name = text(value); }},
         {"args", [&](Node value) { suite.args = texts(value); }},
         {"directory", [&](Node value) { suite.directory = folder / text(value); }},
         {"launcher", [&](Node value) { read.launcher = text(value); }},
         {"python", [&](Node value) { suite.python = text(value); }},
         {"framework", [&](Node value) { suite.framework = framework_names()[choice(value, framework_names())]; }},
         {"env", [&](Node value) { read_environment(value, suite); }},
         {"labels", [&](Node value) { read.labels = texts(value); }},
         {"timeout", [&](Node value) { suite.limit = {number(value, max_timeout_s, "a number of seconds above 0")}; }},
         {"gpus", read_gpus},
         {"memory", [&](Node value) { suite.needs.gpu_memory = memory(value); }},
         {"exclusive", [&](Node value) { suite.needs.own_card = boolean(value); }},
         {"split", [&](Node value) { suite.split = boolean(value); }},
         {"isolate", [&](Node value) { suite.isolated = choice(value, {"auto", "case"}) == 1; }},
         {"expect", [&](Node value) {
              read_tables(value, [&](Node item) { suite.expectations.push_back(read_expectation(item)); });
          }}});
    if (suite.path.empty()) refuse(node, "a `path` in this suite");
    return read;
}

} // namespace

std::vector<ManifestSuite> read_manifest(const std::string& path) {
    constexpr std::uintmax_t max_size = std::uintmax_t{16} << 20U;
    if (access(path.c_str(), R_OK) != 0) throw UsageError(fmt::format("cannot read {}", path));
    if (fs::file_size(path) > max_size) throw UsageError(fmt::format("{} is past the limit of 16 MiB", path));
    const auto contents = read_file(path);
    if (is_utf16(contents)) {
        throw UsageError(fmt::format("{} is in UTF-16, and TOML is UTF-8: save it as that", path));
    }
    std::vector<ManifestSuite> suites;
    try {
        const auto add = [&](Node item) { suites.push_back(read_suite(item, path)); };
        read_table(toml::parse(contents), {{"suite", [&](Node value) { read_tables(value, add); }}});
    } catch (const toml::parse_error& error) {
        throw UsageError(fmt::format("{}:{}: {}", path, error.source().begin.line, error.description()));
    } catch (const Complaint& complaint) {
        throw UsageError(fmt::format("{}:{}: {}", path, complaint.line, complaint.what()));
    }
    if (suites.empty()) throw UsageError(fmt::format("{} has no [[suite]]", path));
    return suites;
}

} // namespace testd
