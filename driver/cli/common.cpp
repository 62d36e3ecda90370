#include "cli/common.hpp"

#include "dashboard/report.hpp"
#include "frameworks/executable.hpp"
#include "http/access.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/text.hpp"
#include "process/environment.hpp"
#include "process/fd.hpp"
#include "report/github.hpp"
#include "report/junit.hpp"
#include "report/markdown.hpp"
#include "report/terminal.hpp"

#include <fmt/format.h>
#include <sqlite3.h>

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

std::vector<std::string> report_paths(const Options& options) {
    return {options.json, options.junit, options.markdown, options.html};
}

bool same_file(const fs::path& one, const fs::path& other) {
    std::error_code ignored;
    return fs::equivalent(one, other, ignored) ||
           fs::weakly_canonical(fs::absolute(one), ignored) == fs::weakly_canonical(fs::absolute(other), ignored);
}

void check_report(const std::string& path, const Options& options, const std::vector<std::string>& inputs) {
    if (path.empty() || path == "-") return;
    const auto refuse = [&](std::string_view why) { throw UsageError(fmt::format("cannot write {}: {}", path, why)); };
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) refuse("it is a folder");
    const auto existing = fs::exists(path, ignored) ? fs::path(path) : fs::absolute(path).parent_path();
    if (access(existing.c_str(), W_OK) != 0) refuse(std::strerror(errno));
    for (const char* side_file : {"", "-wal", "-shm", "-journal"}) {
        if (same_file(path, store_path(options) + side_file)) refuse("it is the store");
    }
    // This is what "--json" with its file left out looks like.
    if (is_program(path)) refuse("it is a program");
    const auto extension = lower_case(fs::path(path).extension().string());
    if (fs::exists(path, ignored) && (extension == ".py" || extension == ".toml")) refuse("it is a test or a manifest");
    for (const auto& input : inputs) {
        if (!input.empty() && same_file(path, input)) refuse("it is an input");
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
    try {
        if (access(path.c_str(), W_OK) == 0) store->recover();
    } catch (const StoreError& error) {
        // A full disk must not keep anyone from reading the store, or from copying it elsewhere.
        if (error.code != SQLITE_FULL) throw;
    }
    return store;
}

Store open_existing(const Options& options) {
    auto store = open_for_reading(options);
    if (!store) throw UsageError("there is no store at " + store_path(options));
    return std::move(*store);
}

bool is_program(const std::string& path) {
    std::error_code ignored;
    if (!fs::is_regular_file(path, ignored) || access(path.c_str(), X_OK) != 0) return false;
    return Executable(path).is_program();
}

void check_reports(const Options& options, const std::vector<std::string>& inputs, const std::string& other_output) {
    if (!options.html.empty()) check_html_available();
    auto paths = report_paths(options);
    paths.push_back(other_output);
    std::erase(paths, "");
    for (auto path = paths.begin(); path != paths.end(); ++path) {
        if (std::any_of(paths.begin(), path, [&](const std::string& earlier) { return same_file(earlier, *path); }))
            throw UsageError("two reports name the same file");
        check_report(*path, options, inputs);
    }
}

bool names_reports(const Options& options) { return !std::ranges::all_of(report_paths(options), &std::string::empty); }

void write_report_files(const Options& options, const RunReport& report) {
    write_file(options.json, [&](std::ostream& out) { write_json(out, report); });
    write_file(options.junit, [&](std::ostream& out) { write_junit(out, report); });
    write_file(options.markdown, [&](std::ostream& out) { write_markdown(out, report); });
    write_file(options.html, [&](std::ostream& out) { write_html(out, report); });
}

bool wants_reports(const Options& options) { return names_reports(options) || in_github_actions(); }

void write_reports(const Options& options, const RunReport& report) {
    write_report_files(options, report);
    if (!in_github_actions()) return;
    std::fputs(render_annotations(report, environment_variable("GITHUB_WORKSPACE")).c_str(), human_output(options));
    const auto path = environment_variable("GITHUB_STEP_SUMMARY");
    if (path.empty()) return;
    std::ofstream summary(path, std::ios::app);
    write_markdown(summary, report);
    // Nobody asked for it, so it must not change the verdict.
    if (!(summary << '\n').flush())
        print_error(fmt::format("cannot write the step summary {}: {}", path, std::strerror(errno)));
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
    return std::ranges::contains(report_paths(options), "-") ? stderr : stdout;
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
