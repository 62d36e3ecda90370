#include "execution/local_run.hpp"

#include "host/host.hpp"
#include "plan/planner.hpp"

#include <future>

namespace testd {

CaseCounts run_here(Store& store, RunId /*run*/, const std::vector<Suite>& suites, const RunRequest& request,
                    Control& control, const EventSink& events) {
    Host host(request, control);
    // This takes about as long as the listing, so it goes beside it.
    auto histories = std::async(std::launch::async, [&] { return store.histories(suites, request); });
    auto catalog = host.list(suites);
    auto planning = make_plan(std::move(catalog), histories.get(), request.selection);
    const CaseCounts counts{planning.matched, planning.plan.total()};
    events(host.machine());
    for (const auto& problem : planning.problems) events(problem);
    if (planning.load_problem() != nullptr) return counts;
    const auto assignment = assign_all(planning.plan);
    events(std::move(planning.plan));
    host.run(assignment, events);
    return counts;
}

} // namespace testd
