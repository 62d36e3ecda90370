// gpu-testd import

#include "report/import.hpp"

#include "cli/archive.hpp"
#include "cli/common.hpp"
#include "client/client.hpp"
#include "model/error.hpp"
#include "projects/git.hpp"
#include "report/render.hpp"

#include <fmt/format.h>

#include <cstring>
#include <filesystem>

namespace testd {
namespace {

struct ImportOptions {
    std::vector<std::string> files;
    std::string suite;
};

/// It may be a pipe.
std::string read_input(const std::string& path) {
    constexpr std::size_t max_bytes = std::size_t{1} << 30U;
    const auto refuse = [&](std::string_view why) { throw UsageError(fmt::format("cannot import {}: {}", path, why)); };
    const auto close = [](std::FILE* open) { std::fclose(open); };
    const std::unique_ptr<std::FILE, decltype(close)> opened(path == "-" ? nullptr : std::fopen(path.c_str(), "rb"),
                                                             close);
    auto* file = path == "-" ? stdin : opened.get();
    if (file == nullptr) refuse(std::strerror(errno));
    std::error_code unknown;
    const auto size = std::filesystem::file_size(path, unknown);
    std::string bytes;
    std::vector<char> block(std::size_t{1} << 16U);
    while (std::feof(file) == 0) {
        bytes.append(block.data(), std::fread(block.data(), 1, block.size(), file));
        if (std::ferror(file) != 0) refuse(std::strerror(errno));
        if (bytes.size() > max_bytes || (!unknown && size > max_bytes)) refuse("it is past the limit of 1 GiB");
    }
    return bytes;
}

std::vector<RunReport> read_files(const RunRequest& request, const ImportOptions& own) {
    std::vector<ImportFile> files;
    files.reserve(own.files.size());
    for (const auto& path : own.files) files.push_back({path == "-" ? "stdin" : path, read_input(path), own.suite});
    auto revision = find_revision({request.selection.directory});
    revision.commits = ancestry_of(revision, request.filing.commit);
    Provenance source{.project = project_of(request)};
    file_under(source, revision, request.filing);
    // Changes in the checkout say nothing of another commit's results.
    const bool is_checked_out = !revision.commits.empty() && revision.commits.front().id == revision.commit;
    source.modified = is_checked_out && is_modified(revision);
    return read_imports(files, request.filing, source);
}

int import_files(const Options& options, const ImportOptions& own) {
    check_reports(options, own.files);
    auto reports = read_files(options.request, own);
    std::ranges::for_each(reports, check_storable);
    Page<Run> runs;
    std::string text;
    const auto add = [&](Run run, bool is_new) {
        text += (is_new ? "" : "Stored already. ") + render_conclusion(run, Colour::off);
        runs.items.push_back(std::move(run));
    };
    if (reads_from_server(options)) {
        Client client(server_url(options));
        for (const auto& report : reports) {
            const auto stored = client.send_report(report);
            add(client.run(stored.id), stored.is_new);
        }
    } else {
        Store store(store_path(options));
        Transaction all_or_none(store.database(), Transaction::Mode::durable);
        for (auto& report : reports) {
            const auto stored = store.add_report(std::move(report), Origin::imported);
            add(store.find_run(stored.id).value(), stored.is_new);
        }
        all_or_none.commit();
    }
    return show_answer(options, encode(runs), text);
}

} // namespace

Subcommand import_command(Options& options) {
    auto own = std::make_shared<ImportOptions>();
    auto files = list_option(
        "FILE", "", "JUnit XML, JSON of nvbench, Google Benchmark or pytest-benchmark, or an exported run; - is stdin",
        own->files);
    return {.name = "import",
            .help = "Store the results that other tools wrote, or runs that were exported",
            .options = {{files,
                         text_option("--suite", "NAME",
                                     "The suite of the cases (default: what the file says, or its name)", own->suite)},
                        filing_options(options.request),
                        {json_option(options), store_option(options),
                         text_option("--server", "URL", "Send them to this daemon, not the store", options.server)}},
            .footer = "The files of other tools form one run. The exit status is 0 once they are stored, whatever "
                      "their verdicts.",
            .run = [&options, own] {
                if (own->files.empty()) throw UsageError("name a FILE to import (see --help)");
                return import_files(options, *own);
            }};
}

} // namespace testd
