#include "cli/common.hpp"

#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"
#include "process/fd.hpp"
#include "report/junit.hpp"
#include "report/terminal.hpp"
#include "server/access.hpp"

#include <fmt/format.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>

namespace testd {
namespace {

namespace fs = std::filesystem;

std::string named_store(const Options& options) {
    return options.store.empty() ? environment_variable("GPU_TESTD_DB") : options.store;
}

bool same_file(const fs::path& one, const fs::path& other) {
    std::error_code ignored;
    return fs::weakly_canonical(fs::absolute(one), ignored) == fs::weakly_canonical(fs::absolute(other), ignored);
}

void check_report(const std::string& path, const Options& options, const std::vector<std::string>& inputs) {
    if (path.empty() || path == "-") return;
    const auto refuse = [&](std::string_view why) { throw UsageError(fmt::format("cannot write {}: {}", path, why)); };
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) refuse("it is a folder");
    const auto existing = fs::exists(path, ignored) ? fs::path(path) : fs::absolute(path).parent_path();
    if (access(existing.c_str(), W_OK) != 0) refuse(std::strerror(errno));
    if (same_file(path, store_path(options))) refuse("it is the store");
    // This is what "--json" with its file left out looks like.
    if (is_program(path)) refuse("it is a program");
    for (const auto& input : inputs) {
        if (same_file(path, input)) refuse("it is an input");
    }
}

} // namespace

std::string store_path(const Options& options) {
    const auto named = named_store(options);
    return named.empty() ? state_folder() + "/results.db" : named;
}

std::string server_url(const Options& options) {
    return options.server.empty() ? environment_variable("GPU_TESTD_SERVER") : options.server;
}

bool reads_from_server(const Options& options) {
    return !options.server.empty() || (named_store(options).empty() && !server_url(options).empty());
}

std::optional<Store> open_for_reading(const Options& options) {
    const auto path = store_path(options);
    if (!fs::exists(path)) {
        if (!options.store.empty()) throw UsageError("there is no store at " + path);
        return std::nullopt;
    }
    std::optional<Store> store(path);
    if (access(path.c_str(), W_OK) == 0) store->recover();
    return store;
}

bool is_program(const std::string& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored) || access(path.c_str(), X_OK) != 0) return false;
    std::array<char, 4> start{};
    std::ifstream(path).read(start.data(), start.size());
    const std::string_view magic(start.data(), start.size());
    return magic.starts_with("#!") || magic == "\177ELF";
}

void check_reports(const Options& options, const std::vector<std::string>& inputs) {
    if (!options.json.empty() && (options.json == options.junit || options.json == options.markdown)) {
        throw UsageError("two reports name the same file");
    }
    for (const auto& path : {options.json, options.junit, options.markdown}) check_report(path, options, inputs);
}

void write_reports(const Options& options, const RunReport& report) {
    write_file(options.json, [&](std::ostream& out) { write_json(out, report); });
    write_file(options.junit, [&](std::ostream& out) { write_junit(out, report); });
}

void write_file(const std::string& path, const std::function<void(std::ostream&)>& write) {
    if (path.empty()) return;
    std::ofstream file;
    if (path != "-") file.open(path);
    auto& out = path == "-" ? std::cout : file;
    write(out);
    // A reader such as `head` may have had enough.
    if (!out.flush() && errno != EPIPE) throw_errno("write " + (path == "-" ? "to stdout" : path));
}

std::FILE* human_output(const Options& options) {
    return options.json == "-" || options.junit == "-" || options.markdown == "-" ? stderr : stdout;
}

void print_error(std::string_view message) {
    std::fflush(stdout);
    print(stderr, fmt::format("gpu-testd: {}\n", printable_line(message)));
}

int end_as(const Run& run) {
    if (!run.message.empty()) print_error(run.message);
    return run.exit_status.value_or(exit_status::machine_fault);
}

} // namespace testd
