#include "cli/from_run.hpp"

#include "cli/archive.hpp"
#include "cli/common.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "projects/targets.hpp"

#include <fmt/format.h>

namespace testd {

/// The earlier run gives only the names of cases. Another host's request must never choose what is executed here.
bool apply_from_run(Options& options) {
    if (!options.from_run) return true;
    const auto report = Archive(options).report(*options.from_run);
    auto& selection = options.request.selection;
    if (selection.targets.empty()) selection.targets = implied_targets(selection);
    if (selection.targets.empty())
        throw UsageError("--from-run needs a target, since it takes only the names of cases");
    selection.rerun_failed = false;
    // A suite's problem belongs to no case, so all of them run.
    if (!report.run.problems.empty() || (report.cases.empty() && report.run.status != RunStatus::passed)) return true;
    std::vector<std::string> filters;
    for (const auto& result : report.cases) {
        if (Policy{}.fails_on(result.status) && selection.wants(result.name)) filters.push_back(glob_for(result.name));
    }
    selection.filters = std::move(filters);
    if (selection.filters.empty())
        print_error(fmt::format("nothing to rerun: no such case went wrong in run {}", report.run.id));
    return !selection.filters.empty();
}

} // namespace testd
