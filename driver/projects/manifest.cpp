#include "projects/manifest.hpp"

#include "frameworks/adapter.hpp"
#include "gputest/fault.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "projects/git.hpp"
#include "projects/toml_reading.hpp"

#include <csignal>
#include <filesystem>

namespace testd {
namespace {

namespace fs = std::filesystem;

using namespace toml_reading;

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
    constexpr std::size_t max_count = 1024;
    const auto folder = file.parent_path();
    ManifestSuite read{.settings = {.directory = folder},
                       .place = fmt::format("{}:{}", file.string(), node.source().begin.line)};
    auto& suite = read.settings;
    const auto read_gpus = [&](Node value) {
        if (value.value_exact<std::int64_t>() != 0) suite.needs.gpus = whole_number(value, max_count);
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
         {"jobs", [&](Node value) { read.jobs = whole_number(value, max_count); }},
         {"locks", [&](Node value) { suite.needs.locks = texts(value); }},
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

QuarantineEntry read_quarantine(Node node) {
    QuarantineEntry entry;
    const auto read_date = [&](Node value) {
        const auto date = value.value_exact<toml::date>();
        if (!date) refuse(value, "a date with no quotes, such as 2027-03-01");
        entry.until = std::chrono::year(date->year) / date->month / date->day;
    };
    read_table(node, {{"cases", [&](Node value) { entry.globs = texts(value); }},
                      {"reason", [&](Node value) { entry.reason = text(value); }},
                      {"gpu", [&](Node value) { entry.gpu = text(value); }},
                      {"until", read_date}});
    if (entry.globs.empty() || trim(entry.reason).empty()) refuse(node, "`cases` and a `reason`");
    return entry;
}

std::vector<Setting> read_settings(Node node, const std::string& file) {
    if (!node.is_table()) refuse(node, "a table");
    std::vector<Setting> settings;
    for (const auto& [key, value] : *node.as_table()) {
        Setting setting{.name = normal(key.str()), .place = fmt::format("{}:{}", file, key.source().begin.line)};
        std::ranges::replace(setting.name, '_', '-');
        if (std::ranges::contains(settings, setting.name, &Setting::name))
            throw Complaint(key.source(), fmt::format("\"{}\" is given twice", setting.name));
        setting.truth = value.value_exact<bool>();
        if (!setting.truth) {
            read_tables(value, [&](Node item) {
                if (item.is_integer()) setting.values.push_back(std::to_string(item.value_or(std::int64_t{})));
                if (item.is_floating_point()) setting.values.push_back(fmt::to_string(item.value_or(0.0)));
                if (!item.is_number()) setting.values.push_back(text(item));
            });
        }
        settings.push_back(std::move(setting));
    }
    return settings;
}

/// The text of a file that came with an upload names the folders of another host.
void move_into_upload(ManifestSuite& declared, const Selection& selection) {
    const auto moved = [&](const fs::path& path) -> std::optional<std::string> {
        const auto inside = path.lexically_normal().lexically_relative(selection.settings.upload_folder);
        return inside.empty() || *inside.begin() == ".."
                   ? std::nullopt
                   : std::optional((selection.directory / inside).lexically_normal());
    };
    auto& suite = declared.settings;
    suite.directory = moved(suite.directory).value_or(selection.directory);
    const auto path = moved(suite.path);
    declared.is_absent = !path;
    suite.path = path.value_or(suite.path);
}

Manifest parse_manifest(const std::string& contents, const std::string& path) try {
    if (is_utf16(contents)) throw UsageError(fmt::format("{} is in UTF-16, and TOML is UTF-8: save it as that", path));
    Manifest manifest;
    const auto add_suite = [&](Node item) { manifest.suites.push_back(read_suite(item, path)); };
    const auto add_entry = [&](Node item) { manifest.quarantine.push_back(read_quarantine(item)); };
    const auto read_profiles = [&](Node value) {
        if (!value.is_table()) refuse(value, "a table such as [profile.ci]");
        for (const auto& [name, profile] : *value.as_table())
            manifest.profiles[lower_case(name.str())] = read_settings(profile, path);
    };
    read_table(toml::parse(contents), {{"suite", [&](Node value) { read_tables(value, add_suite); }},
                                       {"run", [&](Node value) { manifest.run = read_settings(value, path); }},
                                       {"profile", read_profiles},
                                       {"quarantine", [&](Node value) { read_tables(value, add_entry); }}});
    return manifest;
} catch (const toml::parse_error& error) {
    throw UsageError(fmt::format("{}:{}: {}", path, error.source().begin.line, error.description()));
} catch (const Complaint& complaint) {
    throw UsageError(fmt::format("{}:{}: {}", path, complaint.line, complaint.what()));
}

} // namespace

Manifest read_manifest(const std::string& path) {
    require(!path.contains('\0'), "a path holds a NUL");
    std::error_code error;
    const auto size = fs::file_size(path, error);
    if (error || access(path.c_str(), R_OK) != 0) throw UsageError(fmt::format("cannot read {}", path));
    if (size > max_manifest_bytes)
        throw UsageError(fmt::format("{} is past the limit of {} MiB", path, max_manifest_bytes >> 20U));
    return parse_manifest(read_file(path), path);
}

Manifest settings_of(const Selection& selection) {
    const auto& [file, text, upload_folder, profile] = selection.settings;
    if (file.empty()) return {};
    const auto path = fs::path(selection.directory) / file;
    if (text.empty()) return read_manifest(path);
    auto manifest = parse_manifest(text, path);
    if (upload_folder.empty() || fs::path(file).is_relative()) return manifest;
    for (auto& declared : manifest.suites) move_into_upload(declared, selection);
    return manifest;
}

std::string manifest_path(const std::string& target) {
    const fs::path path(target);
    return (lower_case(path.extension().string()) == ".toml" ? path : path / manifest_name).lexically_normal();
}

std::string manifest_at(const std::string& target) {
    const auto file = manifest_path(target);
    std::error_code ignored;
    return fs::is_regular_file(file, ignored) ? file : "";
}

std::string find_settings(const Selection& selection) {
    const auto& directory = selection.directory;
    for (const auto& target : selection.targets) {
        if (auto file = manifest_at(fs::path(directory) / target); !file.empty()) return file;
    }
    std::error_code ignored;
    const auto checkout = checkout_around(directory);
    for (fs::path folder = directory;; folder = folder.parent_path()) {
        // Anyone could have left one in a folder such as /tmp, and it names programs to run.
        const bool is_public = (fs::status(folder, ignored).permissions() & fs::perms::others_write) != fs::perms::none;
        if (is_public && folder != directory) return "";
        if (fs::is_regular_file(folder / manifest_name, ignored)) return folder / manifest_name;
        if (folder == checkout || !folder.has_relative_path()) return "";
    }
}

} // namespace testd
