#include "fleet/lots.hpp"

#include "schedule/pace.hpp"

namespace testd {

Arrival arrival_of(const Host& host, const RunRequest& request, const std::string& name) {
    Arrival arrival{.machine = host.machine(), .lanes = most_lanes(request.placement)};
    if (!name.empty()) arrival.machine.host = name;
    if (const auto cards = arrival.machine.gpus.size(); cards > 0 && request.placement.jobs == 0)
        arrival.lanes = std::min(arrival.lanes, usual_children_per_card * cards);
    return arrival;
}

void run_lot(const std::function<void(const Assignment&, const EventSink&)>& run, const Assignment& assignment,
             const std::function<void(Report)>& send, const std::function<bool(Event&)>& screen) {
    std::map<std::string_view, std::size_t> sizes;
    std::size_t left_in_lot = 0;
    for (const auto& suite : assignment.suites) left_in_lot += sizes[suite.name] = suite.cases.size();
    auto left = sizes;

    // Some results wait for the end, so that another host runs their cases if this one is lost first: those that it
    // could not run, and the last pass of a suite and of the lot, which a teardown still follows.
    const auto must_wait = [&](const CaseResult& result) {
        const auto found = left.find(result.suite);
        if (found == left.end() || result.confirming) return false;
        const bool ends_suite = --found->second == 0 && sizes[result.suite] > 1;
        const bool ends_lot = --left_in_lot == 0;
        return result.status == Status::not_run || ((ends_suite || ends_lot) && !is_failure(result.status));
    };
    const auto pass_on = [&](Event event) {
        if (!screen(event)) return;
        std::visit(
            [&]<class Kind>(Kind& value) {
                if constexpr (std::constructible_from<Report, Kind>) send(std::move(value));
            },
            event);
    };
    std::vector<Event> held;
    run(assignment, [&](Event event) {
        const auto* result = std::get_if<CaseResult>(&event);
        result != nullptr&& must_wait(*result) ? held.push_back(std::move(event)) : pass_on(std::move(event));
    });
    for (auto& event : held) pass_on(std::move(event));
    send(Heartbeat{});
}

} // namespace testd
