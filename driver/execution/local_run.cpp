#include "execution/local_run.hpp"

#include "client/footprints.hpp"
#include "plan/planner.hpp"
#include "projects/git.hpp"
#include "store/footprints.hpp"

#include <fmt/format.h>

#include <future>

namespace testd {

FootprintSource footprint_source(Store* store, std::vector<std::string> daemons, const RunRequest& request,
                                 std::function<void(const std::string&)> on_trouble) {
    return [=, &request, daemons = std::move(daemons), on_trouble = std::move(on_trouble)](const auto& keys) {
        const auto project = project_of(request);
        const auto branch = request.filing.branch.empty() ? revision_of(request).branch : request.filing.branch;
        auto found = store != nullptr ? find_footprints(*store, keys, project, branch) : std::vector<StoredFootprint>{};
        for (const auto& url : daemons) {
            try {
                Transport daemon(url);
                found.append_range(fetch_footprints(daemon, keys, project, branch) | std::views::as_rvalue);
            } catch (const std::runtime_error& error) {
                on_trouble(fmt::format("the passes that {} knows of were not used: {}", url, error.what()));
            }
        }
        return found;
    };
}

std::vector<SuiteHistory> histories_for(Store& store, const std::vector<Suite>& suites, RunRequest request) {
    request.selection.rerun_failed = request.selection.rerun_failed || request.selection.changed;
    return store.histories(suites, request);
}

LocalOutcome run_here(Store& store, RunId run, const std::vector<Suite>& suites, const RunRequest& request,
                      Host& machine, const Control& control, const EventSink& events) {
    const bool is_sparing = request.selection.changed;
    // From the first event on, the store belongs to the thread that records.
    const auto uid = is_sparing ? store.find_run(run).value_or(Run{}).uid : "";
    auto daemons = is_sparing ? store.awaited_daemons() : std::vector<std::string>{};
    std::erase_if(daemons, [&](const std::string& url) { return !std::ranges::contains(store.unsent_runs(url), run); });
    SparingHost host(machine, request,
                     footprint_source(&store, std::move(daemons), request,
                                      [&](const std::string& trouble) { events(Remark{trouble}); }));
    // This takes about as long as the listing, so it goes beside it where it can.
    const auto histories =
        std::async(std::launch::async, [&] { return histories_for(store, suites, request); }).share();
    auto catalog = is_sparing ? host.list(suites, histories.get()) : host.list(suites);
    auto planning = make_plan(std::move(catalog), histories.get(), request.selection);
    const CaseCounts counts{planning.matched, planning.plan.total()};
    events(machine.machine());
    for (const auto& problem : planning.problems) events(problem);
    if (planning.load_problem() != nullptr) return {counts};
    const auto assignment = assign_all(planning.plan);
    events(std::move(planning.plan));
    host.run(assignment, events);
    if (!is_sparing || control.stopping()) return {counts};
    return {counts, host.finish(uid, events)};
}

} // namespace testd
