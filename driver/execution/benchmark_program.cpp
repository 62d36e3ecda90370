#include "execution/benchmark_program.hpp"

#include "execution/execute.hpp"
#include "model/error.hpp"
#include "model/text.hpp"
#include "plan/planner.hpp"
#include "projects/targets.hpp"

#include <fmt/format.h>

namespace testd {

BenchmarkProgram::BenchmarkProgram(RunRequest request, std::shared_future<Inventory> inventory, Control& control)
    : request_(std::move(request)), control_(&control), host_(request_, control, std::move(inventory)) {
    check_request(request_);
    const auto& selection = request_.selection;
    auto catalog = host_.list(resolve_targets(selection));
    if (control.stopping()) throw Interrupted(control.signal());
    if (catalog.size() != 1) throw UsageError(selection.targets.front() + " is not one benchmark program");
    if (const auto& [suite, cases, problem, is_unlisted] = catalog.front(); problem)
        throw UsageError(fmt::format("cannot list the benchmarks of {}: {}", suite.path, first_line(problem->message)));
    plan_ = make_plan(std::move(catalog), {}, selection).plan;
}

void BenchmarkProgram::launch(Side& side, const std::vector<std::string>* names) {
    const auto is_unwanted = [&](const PlannedCase& planned) {
        if (names == nullptr || std::ranges::binary_search(*names, planned.name)) return false;
        const auto start = compared_name(planned.name, {});
        const auto next = std::ranges::lower_bound(*names, start);
        return next == names->end() || !next->starts_with(start);
    };
    auto assignment = assign_all(plan_);
    for (auto& suite : assignment.suites) std::erase_if(suite.cases, is_unwanted);
    const auto gpus = host_.machine().gpus;
    const auto take = [&](const Event& event) {
        if (const auto* result = std::get_if<CaseResult>(&event); result != nullptr && !result->confirming)
            add_launches(side, *result, gpus);
        if (const auto* problem = std::get_if<Problem>(&event))
            side[fmt::format("({} problem)", name_of(problem->kind))].failure = problem->message;
    };
    // Catch2's benchmarks are cases of a test suite, and here they too need the card to themselves.
    host_.run(assignment, take, Host::Timing::all);
    if (control_->stopping()) throw Interrupted(control_->signal());
}

} // namespace testd
