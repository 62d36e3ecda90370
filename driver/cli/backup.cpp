// gpu-testd backup

#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "report/terminal.hpp"
#include "store/care.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace testd {
namespace {

int copy_store(const Options& options, const std::string& path) {
    if (path.empty() || path == "-") throw UsageError("a backup needs the name of a file");
    check_reports(options, {}, path);
    std::error_code ignored;
    if (std::filesystem::exists(std::filesystem::symlink_status(path, ignored)))
        throw UsageError(fmt::format("{} exists already, and a backup replaces nothing", path));
    auto store = open_existing(options);
    back_up(store, path);
    const auto bytes = static_cast<double>(std::filesystem::file_size(path));
    print(stdout, fmt::format("Copied the store to {} ({}).\n", printable_line(path), format_quantity(bytes, "B")));
    return exit_status::passed;
}

} // namespace

Subcommand backup_command(Options& options) {
    auto path = std::make_shared<std::string>();
    return {.name = "backup",
            .help = "Copy the store, even while it is in use",
            .options = {{required(text_option("FILE", "", "The copy, which must not exist yet", *path)),
                         store_option(options)}},
            .footer = "The copy is a store: give it to --db, or put it in the store's place while nothing runs.",
            .run = [&options, path] { return copy_store(options, *path); }};
}

} // namespace testd
