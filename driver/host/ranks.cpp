#include "host/ranks.hpp"

#include <fcntl.h>

namespace testd {
namespace {

Launch launcher_launch(const std::vector<std::string>& launcher, const Launch& rank) {
    Launch launch{
        .command = rank.command, .keeps_descendants = rank.keeps_descendants, .has_ranks = true, .traces = rank.traces};
    // Each rank starts through gpu-testd-rank. On another host, which may not have that, the shell starts the rank
    // itself.
    const std::array keeper{std::string("/bin/sh"), std::string("-c"),
                            std::string(R"(test -x "$0" && exec "$0" "$@"; exec "$@")"), helper_path("gpu-testd-rank")};
    auto& argv = launch.command.argv;
    argv.insert_range(argv.begin(), keeper);
    argv.insert_range(argv.begin(), launcher);
    return launch;
}

} // namespace

Ranks::Ranks(const std::vector<std::string>& launcher, Launch launch, std::size_t log_half)
    : launch_(std::move(launch)), log_half_(log_half), launcher_(launcher_launch(launcher, launch_)) {}

void Ranks::hold_others(bool holds) {
    holds_others_ = holds;
    if (!holds) held_lines_.clear();
}

void Ranks::update(const Arrival& on_arrival) {
    launcher_.read([](Frame&) {});
    launcher_.enforce(Clock::now());
    for (auto& [line, call] : launcher_.take_ranks()) {
        count_ = static_cast<std::size_t>(std::max(call.ranks, 1));
        ++arrived_;
        if (holds_others_ && call.rank > 0)
            held_lines_.emplace_back(fcntl(line.get(), F_DUPFD_CLOEXEC, 0), "hold a rank");
        on_arrival(std::max(call.rank, 0), std::make_unique<ProbedChild>(launch_, log_half_, std::move(line)));
    }
}

} // namespace testd
