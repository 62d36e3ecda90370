// Simulates a million cases on 256 GPUs. The coordinator is the real one; the cluster and the clock are
// not. Efficiency is the cases' own time over 256 times the length of the run.

#include "fleet/slurm_tasks.hpp"

#include <fmt/format.h>

#include <queue>
#include <random>

namespace {

using namespace testd;

constexpr std::size_t case_count = 1'000'000;
constexpr std::size_t gpus = 256;
constexpr double latest_arrival_s = 30;
constexpr double listing_s = 60;    ///< One task lists every suite, while the others wait.
constexpr double handover_s = 2;    ///< From the end of one part to the start of the next.
constexpr double suite_start_s = 1; ///< Listing a suite again, and starting CUDA.

struct Scenario {
    const char* name;
    bool has_history = true;
    double suite_error = 0; ///< The spread of the logarithm of a factor that each suite has changed by since.
    double slowest_node = 1;
};

struct World {
    Plan plan;
    std::vector<double> seconds; ///< By a case's index.
};

/// Suites of 10 to 5,000 cases. Times are log-normal between suites and within them, and at most the default timeout.
World make_world(const Scenario& scenario, std::mt19937_64& random) {
    const auto factor = [&](double spread) { return std::exp(spread * std::normal_distribution<>()(random)); };
    World world;
    while (world.seconds.size() < case_count) {
        auto& planned = world.plan.suites.emplace_back();
        planned.suite.name = std::to_string(world.plan.suites.size());
        const auto usual = 0.25 * factor(1);
        const auto change = factor(scenario.suite_error);
        const auto size =
            std::min(std::uniform_int_distribution<std::size_t>(10, 5000)(random), case_count - world.seconds.size());
        for (std::size_t made = 0; made < size; ++made) {
            const auto index = world.seconds.size();
            auto& history = planned.cases.emplace_back(index, made, std::to_string(index)).history;
            const auto before = std::min(usual * factor(1), default_timeout_s);
            if (scenario.has_history) history.duration = from_seconds(before);
            world.seconds.push_back(std::min(before * change * factor(0.2), default_timeout_s));
        }
    }
    return world;
}

void simulate(const Scenario& scenario, unsigned seed) {
    std::mt19937_64 random(seed);
    auto world = make_world(scenario, random);
    const auto start = Clock::now();
    const Policy policy;
    Coordinator coordinator(policy, slurm_terms, [](const Event&) {});
    coordinator.begin(std::move(world.plan), {});
    coordinator.expect_hosts(gpus);
    const auto planning_s = to_seconds(Clock::now() - start);

    using Free = std::pair<double, std::size_t>;
    std::priority_queue<Free, std::vector<Free>, std::greater<>> free;
    std::vector<double> slowness;
    for (std::size_t task = 0; task < gpus; ++task) {
        free.emplace(std::max(std::uniform_real_distribution<>(0, latest_arrival_s)(random), listing_s + planning_s),
                     task);
        slowness.push_back(std::uniform_real_distribution<>(1, scenario.slowest_node)(random));
    }
    double work_s = 0;
    double end_s = 0;
    std::size_t lots = 0;
    std::vector<std::vector<CaseResult>> results(gpus);
    for (; !free.empty(); free.pop()) {
        auto [now, task] = free.top();
        if (!coordinator.members().contains(task))
            coordinator.welcome(task, {.machine = {.host = std::to_string(task)}});
        for (auto& result : std::exchange(results[task], {}))
            coordinator.take(task, std::move(result), from_seconds(now));
        coordinator.take(task, PartDone{}, from_seconds(now));
        if (!coordinator.employ(task, from_seconds(now))) continue;
        ++lots;
        double spent = handover_s;
        for (const auto& suite : coordinator.assignment(task).suites) {
            spent += suite_start_s;
            for (const auto& ordered : suite.cases) {
                const auto seconds = world.seconds[ordered.index] * slowness[task];
                const Attempt attempt{.started = from_seconds(spent), .duration = from_seconds(seconds)};
                results[task].push_back({.index = ordered.index, .status = Status::passed, .attempts = {attempt}});
                spent += seconds;
                work_s += seconds;
            }
        }
        end_s = std::max(end_s, now + spent);
        free.emplace(now + spent, task);
    }
    fmt::print("{:<44} seed {}: {:.1f}% of {:.0f} s, {} lots, planned in {:.2f} s\n", scenario.name, seed,
               100 * work_s / (gpus * end_s), end_s, lots, planning_s);
}

} // namespace

int main() {
    for (const auto& scenario : {
             Scenario{"times known to 20%"},
             Scenario{"suites changed by 50%, nodes differ by 30%", true, 0.4, 1.3},
             Scenario{"no history", false},
         }) {
        for (const unsigned seed : {1U, 2U, 3U}) simulate(scenario, seed);
    }
}
