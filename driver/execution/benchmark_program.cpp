#include "execution/benchmark_program.hpp"

#include "model/error.hpp"
#include "model/text.hpp"
#include "projects/targets.hpp"
#include "runner/listing.hpp"
#include "runner/selection.hpp"

#include <fmt/format.h>

namespace testd {

BenchmarkProgram::BenchmarkProgram(RunRequest request, std::shared_future<Inventory> inventory, Control& control)
    : request_(std::move(request)), control_(&control) {
    plan_.inventory = std::move(inventory);
    auto listed = list_suites(resolve_targets(request_), request_, control);
    if (control.stopping()) throw Interrupted(control.signal());
    if (listed.size() != 1) throw UsageError(request_.targets.front() + " is not one benchmark program");
    auto& [suite, adapter, cases, problem] = listed.front();
    if (problem)
        throw UsageError(fmt::format("cannot list the benchmarks of {}: {}", suite.path, first_line(problem->message)));
    auto& plan = plan_.suites.emplace_back(
        select_cases(suite, std::move(cases), {}, request_, Sharding({suite}, request_)).plan);
    // Catch2's benchmarks are cases of a test suite, and here they too need the card to themselves.
    plan.exclusive = true;
    all_selected_ = plan.selected;
    plan_.adapters.push_back(std::move(adapter));
}

void BenchmarkProgram::launch(Side& side, const std::vector<std::string>* names) {
    auto& plan = plan_.suites.front();
    plan.selected = all_selected_;
    std::erase_if(plan.selected, [&](std::size_t index) {
        const auto& name = plan.cases[index].name;
        if (names == nullptr || std::ranges::binary_search(*names, name)) return false;
        const auto start = compared_name(name, {});
        const auto next = std::ranges::lower_bound(*names, start);
        return next == names->end() || !next->starts_with(start);
    });
    const auto unusable = run_plan(
        plan_, request_, [] {}, *control_,
        [&](const Event& event) {
            if (const auto* result = std::get_if<CaseResult>(&event))
                add_launches(side, *result, plan_.inventory.get().gpus);
            if (const auto* problem = std::get_if<Problem>(&event)) {
                side[fmt::format("({} problem)", name_of(problem->kind))].failure = problem->message;
            }
        });
    if (control_->stopping()) throw Interrupted(control_->signal());
    if (!unusable.empty()) throw std::runtime_error(unusable.front());
}

} // namespace testd
