#include "fleet/joined_host.hpp"

#include "fleet/likeness.hpp"
#include "fleet/lots.hpp"
#include "model/secrets.hpp"
#include "plan/durations.hpp"
#include "plan/planner.hpp"
#include "process/environment.hpp"
#include "projects/git.hpp"
#include "projects/targets.hpp"

#include <poll.h>

#include <csignal>
#include <future>

namespace testd {
namespace {

using namespace std::chrono_literals;

/// Stops the children of the current lot: when the process gets a signal, or when the daemon has given the lot to
/// others.
class LotControl {
public:
    explicit LotControl(Control& signals)
        : signals_(&signals), thread_([this](const std::stop_token& stop) { relay(stop); }) {}

    /// It keeps its address through `renew`.
    Control& get() { return *own_; }

    void abandon() {
        const std::scoped_lock lock(mutex_);
        if (!own_->stopping()) own_->request_stop(0);
    }

    void renew() {
        const std::scoped_lock lock(mutex_);
        if (!signals_->stopping()) own_.emplace();
    }

private:
    void relay(const std::stop_token& stop) {
        const std::stop_callback wake(stop, [this] { closing_.request_stop(0); });
        while (!stop.stop_requested()) {
            std::array watched{pollfd{signals_->fd(), POLLIN, 0}, pollfd{closing_.fd(), POLLIN, 0}};
            if (poll(watched.data(), watched.size(), -1) <= 0 || watched[0].revents == 0) continue;
            signals_->acknowledge();
            const std::scoped_lock lock(mutex_);
            if (signals_->take_suspend()) own_->request_suspend();
            if (signals_->stopping() && !own_->stopping()) own_->request_stop(signals_->signal());
            // The keepers then kill the children.
            if (signals_->urgent()) std::_Exit(exit_status::signal_base + signals_->signal());
        }
    }

    Control* signals_;
    Control closing_;
    std::mutex mutex_;
    std::optional<Control> own_{std::in_place};
    std::jthread thread_;
};

Proposal propose(Catalog catalog, const RunRequest& request, const std::string& commit) {
    auto planning = make_plan(std::move(catalog), {}, request.selection);
    if (const auto* problem = planning.load_problem()) throw UsageError(describe_load_problem(*problem));
    if (planning.matched == 0 && planning.problems.empty()) throw UsageError(describe_no_match(request.selection));
    auto durations = read_durations(request.selection);
    for (auto& [suite, cases, uses_gpu] : planning.plan.suites) {
        // The daemon needs to know only whether the suite has entries, so at most one is sent.
        suite.entries.resize(std::min(suite.entries.size(), 1UZ));
        const auto& known = durations[suite.name];
        for (auto& planned : cases) {
            if (const auto found = known.find(planned.name); found != known.end())
                planned.history.duration = found->second;
        }
    }
    auto traits = traits_of(request, commit, planning.plan);
    auto quarantine = match_quarantine(planning.plan);
    return {std::move(traits), std::move(planning.plan), std::move(planning.problems), planning.matched,
            std::move(quarantine)};
}

/// The cases that this host has chosen itself. It runs no other, whatever it is sent.
class OwnCases {
public:
    explicit OwnCases(const Plan& plan) {
        for (const auto& planned : plan.suites) {
            for (const auto& each : planned.cases)
                positions_.emplace(Key(planned.suite.name, each.name), each.position);
        }
    }

    /// Another host may list its cases in another order.
    void locate(Assignment& assignment) const {
        for (auto& suite : assignment.suites) {
            for (auto& each : suite.cases) {
                const auto [first, last] = positions_.equal_range(Key(suite.name, each.name));
                if (first == last) throw std::runtime_error("the daemon named a case that is not ours: " + each.name);
                if (std::next(first) == last) each.position = first->second;
            }
        }
    }

private:
    using Key = std::pair<std::string_view, std::string_view>;
    std::multimap<Key, std::size_t> positions_;
};

/// When a machine shuts down, all its processes are signalled, and a child can die of that before the host hears of it.
bool may_be_shutdown(const Event& event) {
    const auto* result = std::get_if<CaseResult>(&event);
    return result != nullptr && result->status == Status::crashed &&
           std::ranges::contains(std::array{SIGHUP, SIGINT, SIGKILL, SIGTERM}, result->deciding_attempt().signal);
}

} // namespace

Offer offer_for(const RunRequest& request, const RunRequest& checkout) {
    Offer offer{.request = request};
    Secrets(request).hide_in(offer.request);
    const auto revision = revision_of(checkout);
    auto& source = offer.arrival.machine;
    file_under(source, revision, request.filing);
    source.project = project_of(request);
    source.modified = request.filing.modified || is_modified(revision);
    offer.commits = std::move(source.commits);
    offer.ci_attempt = parse_number<std::size_t>(environment_variable("GITHUB_RUN_ATTEMPT")).value_or(0);
    return offer;
}

Run take_part(const RunRequest& request, Ticket& ticket, Control& control, const Joining& joining) {
    const auto throw_if_stopped = [&] {
        if (control.stopping()) throw Interrupted(control.signal());
    };
    auto offered = std::async(std::launch::async, offer_for, std::cref(request), std::cref(request));
    LotControl lot_control(control);
    Host host(request, lot_control.get());
    const auto suites = resolve_targets(request.selection);
    Secrets secrets(request);
    for (const auto& suite : suites) secrets.learn(suite);
    SparingHost sparing(host, request, joining.footprints);
    const auto listing_start = Clock::now();
    auto catalog = sparing.list(suites);
    const auto listing_time = Clock::now() - listing_start;
    throw_if_stopped();

    auto offer = offered.get();
    const auto arrival = arrival_of(host, request, joining.name);
    auto& machine = offer.arrival.machine;
    std::tie(machine.host, machine.gpus, machine.driver) =
        std::tie(arrival.machine.host, arrival.machine.gpus, arrival.machine.driver);
    offer.arrival.lanes = arrival.lanes;
    offer.arrival.listing_time = listing_time;
    auto& proposal = offer.proposal.emplace(propose(std::move(catalog), request, machine.commit));
    for (auto& trait : proposal.traits) secrets.hide_in(trait.value);
    for (auto& problem : proposal.problems) {
        secrets.hide_in(problem.message);
        secrets.hide_in(problem.log);
    }
    const OwnCases own(proposal.plan);
    const auto admission = ticket.join(offer);
    joining.on_admission(admission);

    Line line(ticket, admission.lease, [&] { lot_control.abandon(); });
    const auto pass_on = [&](Event& event) {
        if (may_be_shutdown(event)) std::this_thread::sleep_for(400ms);
        // What a stop has cut short is for another host to run.
        if (control.stopping() || lot_control.get().stopping()) return false;
        secrets.hide_in(event);
        if (auto* heartbeat = std::get_if<Heartbeat>(&event)) heartbeat->total = proposal.plan.total();
        joining.on_event(event);
        return true;
    };
    bool was_cut_short = false;
    try {
        for (;; throw_if_stopped()) {
            auto next = line.await(100ms);
            if (auto* run = std::get_if<Run>(&next)) {
                line.leave({});
                if (!was_cut_short) joining.on_footprints(run->id, sparing.finish(run->uid, joining.on_event));
                return std::move(*run);
            }
            if (auto* assignment = std::get_if<Assignment>(&next)) {
                own.locate(*assignment);
                run_lot(std::bind_front(&SparingHost::run, &sparing), *assignment, std::bind_front(&Line::send, &line),
                        pass_on);
                throw_if_stopped();
                // The daemon drops the results of a revoked lot, so --changed must not rely on their passes.
                was_cut_short = was_cut_short || lot_control.get().stopping();
                line.ask_for_lot([&] { lot_control.renew(); });
            } else {
                if (lot_control.get().take_suspend()) std::raise(SIGSTOP);
                joining.on_event(Heartbeat{.total = proposal.plan.total(), .oldest_case = "(waiting for other hosts)"});
            }
        }
    } catch (const std::exception& error) {
        Departure departure{control.stopping() ? "" : error.what(), exit_status_of(error) == exit_status::wrong_call};
        secrets.hide_in(departure.error);
        line.leave(departure);
        throw;
    }
}

} // namespace testd
