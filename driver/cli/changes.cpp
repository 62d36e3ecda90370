// gpu-testd changes

#include "cli/archive.hpp"
#include "report/history.hpp"

namespace testd {
namespace {

struct ChangesOptions {
    std::optional<RunId> first;
    std::optional<RunId> second;
    std::size_t limit = ChangesQuery{}.limit;
};

int show_changes(const Options& options, const ChangesOptions& own) {
    Archive archive(options);
    const auto changes = archive.changes({.run = archive.run_or_latest(own.second ? own.second : own.first),
                                          .base = own.second ? *own.first : 0,
                                          .limit = own.limit});
    return show_answer(options, encode(changes), render_changes(changes));
}

} // namespace

Subcommand changes_command(Options& options) {
    auto own = std::make_shared<ChangesOptions>();
    auto base =
        run_argument("The run to start from (default: the nearest before RUN that had all its cases)", own->first);
    base.names = "BASE";
    return {.name = "changes",
            .help = "List the cases that broke, were fixed, came, went or slowed between two runs",
            .options = {{base, run_argument("The run to look at (default: the latest)", own->second),
                         count_option("--limit", "At most N cases (default: 100)", own->limit)},
                        archive_options(options)},
            .footer = "One number alone is RUN. 'gpu-testd compare' compares the benchmarks of two runs.",
            .run = [&options, own] { return show_changes(options, *own); }};
}

} // namespace testd
