#include "schedule/scheduler.hpp"

#include "model/text.hpp"

#include <fmt/format.h>

namespace testd {
namespace {

using namespace std::chrono_literals;

constexpr Duration diagnosis_budget = 60s;

/// Explanations may take this long, and a tenth of the time of the first attempts.
constexpr Duration explanation_budget = 1s;

} // namespace

Scheduler::Scheduler(const std::vector<Workload>& suites, const RunRequest& request, Workers& workers, Room room,
                     EventSink events, Hindrance hindrance)
    : suites_(&suites), policy_(&request.policy), workers_(&workers), room_(room), events_(std::move(events)),
      hindrance_(std::move(hindrance)), precedence_(suites) {
    // Under --changed, suites that use edited code go first. With several lanes the longest come next, so that none is
    // left running by itself at the end. No suite moves past a serial one or a change of priority, since those are the
    // project's way to give an order.
    std::vector<std::tuple<std::size_t, bool, Duration>> ranks;
    for (std::size_t suite = 0, stretch = 0; suite < suites.size(); ++suite) {
        const auto& account = accounts_.emplace_back(
            suites[suite], request, [this](Event event) { publish(std::move(event)); },
            [this, suite](Batch batch) {
                batch.suite = suite;
                enqueue(std::move(batch));
            });
        const auto& own = suites[suite].suite;
        const auto& before = suites[suite - std::min(suite, 1UZ)].suite;
        if (own.needs.own_host || before.needs.own_host || own.priority != before.priority) ++stretch;
        const auto is_reached = [](const auto& each) { return each.history.is_reached; };
        ranks.emplace_back(stretch, std::ranges::none_of(suites[suite].cases, is_reached),
                           room.lanes > 1 ? -account.pace.known_work(suites[suite].selected) : Duration{});
    }
    auto order = std::views::iota(0UZ, suites.size()) | std::ranges::to<std::vector>();
    std::ranges::stable_sort(order, {}, [&](std::size_t suite) { return ranks[suite]; });
    std::erase_if(order, [&](std::size_t suite) { return !precedence_.is_free(suite); });
    for (const auto suite : order) open(suite);
    for (const auto suite : order) settle_when_over(suite);
}

void Scheduler::open(std::size_t suite) {
    const auto failed = precedence_.failed_set_up(suite);
    const auto hindrance =
        failed ? "its set-up failed: " + (*suites_)[*failed].suite.name : hindrance_((*suites_)[suite].suite);
    hindrance.empty() ? accounts_[suite].ledger.open() : accounts_[suite].ledger.close(hindrance);
}

/// If the suite is over, this opens the suites that waited for it. Some of those may be over at once.
void Scheduler::settle_when_over(std::size_t first) {
    for (std::vector pending{first}; !pending.empty() && !halted_;) {
        const auto suite = pending.back();
        pending.pop_back();
        auto& account = accounts_[suite];
        if (account.is_settled || account.children > 0 || !account.ledger.done()) continue;
        if (std::exchange(account.may_need_closing, false) && workers_->needs_closing(suite)) {
            queue_.push_front({.suite = suite, .purpose = Purpose::closing});
            continue;
        }
        account.is_settled = true;
        const auto [freed, spent_set_ups] = precedence_.settle(suite, account.ledger.all_well());
        for (const auto set_up : spent_set_ups) workers_->release(set_up);
        for (const auto follower : freed) open(follower);
        pending.append_range(freed);
    }
}

void Scheduler::enqueue(Batch batch) {
    if (halted_) return;
    if (batch.is_dealt) {
        auto& dealer = accounts_[batch.suite].dealer;
        const bool is_queued = !dealer.empty();
        dealer.add(std::exchange(batch.cases, {}));
        if (is_queued) return;
    }
    const bool is_whole = work_of(batch).arrangement == Arrangement::whole;
    if (batch.purpose != Purpose::first) {
        // A rerun must not come between the children of a whole unit, whose files it could disturb.
        is_whole && !policy_->fail_fast ? queue_.push_back(std::move(batch)) : queue_.push_front(std::move(batch));
    } else if (accounts_[batch.suite].children == 0 || batch.one_by_one) {
        queue_.push_back(std::move(batch));
    } else {
        const auto is_rerun = [](const Batch& each) { return each.purpose != Purpose::first; };
        const bool goes_first = is_whole && !policy_->fail_fast;
        queue_.insert(goes_first ? queue_.begin() : std::ranges::find_if_not(queue_, is_rerun), std::move(batch));
    }
}

void Scheduler::publish(Event event) {
    const auto* result = std::get_if<CaseResult>(&event);
    const bool is_red =
        result != nullptr ? !result->confirming && policy_->fails_on(*result) : std::holds_alternative<Problem>(event);
    failed_ = failed_ || is_red;
    events_(std::move(event));
}

void Scheduler::handle(BatchId id, BatchEvent event, Clock::time_point now) {
    auto& running = running_.at(id);
    auto& account = accounts_[running.batch.suite];
    auto& ledger = account.ledger;
    const auto on_began = [&](CaseBegan began) {
        if (!std::exchange(running.began_any, true)) account.pace.observe_start(now - running.started);
        running.waiting.erase(began.position);
        running.in_flight = began.position;
        running.since = now;
    };
    const auto on_finished = [&](CaseFinished& finished) {
        running.waiting.erase(finished.position);
        if (running.in_flight == finished.position) running.in_flight.reset();
        running.made_progress = true;
        if (running.batch.purpose == Purpose::first)
            account.pace.observe(finished.attempt, [&] { return workers_->card_is_busy(id); });
        ledger.finished(id, running.batch, std::move(finished));
    };
    const auto on_returned = [&](const CasesReturned& returned) {
        for (const auto position : returned.cases) running.waiting.erase(position);
        running.in_flight.reset();
        running.made_progress = true;
        ledger.returned(running.batch, returned);
    };
    std::visit(Overloaded{on_began, on_finished, on_returned,
                          [&](Problem& problem) { ledger.problem(running.batch, std::move(problem)); },
                          [&](Remark& remark) { events_(std::move(remark)); },
                          [&](ChildLife& life) { events_(std::move(life)); },
                          [&](LateProperties& late) {
                              if (running.batch.purpose == Purpose::first) events_(std::move(late));
                          },
                          [&](CasesWanted) { deal_more(id, running); }, [&](BatchYielded) { yield(id, running); },
                          [&](EndInDoubt) { ledger.doubt_end(running.batch); }, [&](BatchEnded) { end(id, now); }},
               event);
    if (failed_ && policy_->fail_fast) halt("the run stopped at its first failure");
}

void Scheduler::deal_more(BatchId id, Running& running) {
    auto& account = accounts_[running.batch.suite];
    // A child that left some of its cases unrun would do so again, so it gets no more.
    const bool may_go_on = !halted_ && !running.has_yielded && running.waiting.empty();
    const auto cases = may_go_on ? account.dealer.deal(id, workers_->memory_room(id), account.pace.typical()) : Cases{};
    running.waiting.insert_range(cases);
    if (account.dealer.empty())
        queue_.remove_if([&](const Batch& each) { return each.is_dealt && each.suite == running.batch.suite; });
    workers_->extend(id, cases);
}

void Scheduler::yield(BatchId id, Running& running) {
    if (std::exchange(running.has_yielded, true)) return;
    auto& account = accounts_[running.batch.suite];
    --account.active;
    account.dealer.forget(id);
    if (running.batch.purpose == Purpose::first) --account.shares;
    Cases waiting(std::from_range, std::exchange(running.waiting, {}));
    if (waiting.empty() || halted_) return;
    if (running.made_progress || running.in_flight) {
        account.ledger.left(running.batch, std::move(waiting));
        return;
    }
    // This child ran nothing. Mark its cases `not_run`, or new children would be started for them for ever.
    for (const auto position : waiting)
        account.ledger.finished(id, running.batch, {position, {.message = "its process ended without running it"}});
}

void Scheduler::end(BatchId id, Clock::time_point now) {
    yield(id, running_.at(id));
    const auto running = std::move(running_.extract(id).mapped());
    auto& account = accounts_[running.batch.suite];
    spent_[running.batch.purpose] += now - running.started;
    --account.children;
    if (!halted_) account.ledger.ended(running.batch);
    settle_when_over(running.batch.suite);
    next_cut_ = {};
    if (halted_ && running_.empty()) {
        for (auto& each : accounts_) each.ledger.close(*halted_);
    }
}

void Scheduler::dispatch(Clock::time_point now) {
    now_ = now;
    awaits_card_ = false;
    while (idle_lanes() > 0 && !awaits_card_) {
        const auto next = next_to_start();
        if (next == queue_.end()) break;
        if (is_worth_running(*next)) {
            awaits_card_ = !(next->is_dealt ? start_dealt(next) : start(next));
            continue;
        }
        const auto batch = std::move(*next);
        queue_.erase(next);
        accounts_[batch.suite].ledger.forgo(batch);
        settle_when_over(batch.suite);
        if (failed_ && policy_->fail_fast) halt("the run stopped at its first failure");
    }
    if (queue_.empty() && idle_lanes() > 0 && !halted_ && now >= next_cut_) cut_a_child(now);
    if (done() && !halted_ && !std::ranges::all_of(accounts_, &Account::is_settled))
        halt("it waits for a suite that waits for it");
}

bool Scheduler::is_worth_running(const Batch& batch) const {
    const auto spent = [this](Purpose purpose) { return spent_.contains(purpose) ? spent_.at(purpose) : Duration{}; };
    const auto& account = accounts_[batch.suite];
    if (batch.purpose == Purpose::diagnosis) return spent(Purpose::diagnosis) < diagnosis_budget;
    if (batch.purpose != Purpose::explanation) return account.ledger.needs(batch);
    return spent(Purpose::explanation) + account.pace.start_cost() + batch.first_took <
           explanation_budget + (spent(Purpose::first) / 10);
}

/// The next batch to start, if any. Later batches may overtake one that waits for a lock or for its own suite. They may
/// not overtake one that waits for lanes, or it might never get enough.
Scheduler::Queue::iterator Scheduler::next_to_start() {
    // Under --fail-fast nothing new starts while a failure is being confirmed.
    const bool is_held = policy_->fail_fast && !running_.empty() &&
                         std::ranges::any_of(accounts_, &Ledger::has_suspects, &Account::ledger);
    const auto next = std::ranges::find_if_not(queue_, [&](const Batch& batch) {
        return is_locked_out(batch) || (is_held && batch.purpose == Purpose::first);
    });
    if (next == queue_.end() || running_.empty()) return next;
    const auto owns_host = [this](const Batch& batch) {
        return work_of(batch).is_timed || work_of(batch).suite.needs.own_host;
    };
    const bool has_room =
        !owns_host(*next) && !owns_host(running_.begin()->second.batch) && width(*next) <= idle_lanes();
    return has_room ? next : queue_.end();
}

bool Scheduler::is_locked_out(const Batch& batch) const {
    const auto& account = accounts_[batch.suite];
    if (work_of(batch).arrangement == Arrangement::whole) {
        // A child that takes over may start while the one that faulted is still exiting.
        if ((batch.purpose == Purpose::first ? account.active : account.children) > 0) return true;
    } else if (batch.is_dealt) {
        if (account.shares > 0 && account.shares >= most_pulling_children(batch)) return true;
    } else if (is_divisible(batch) && account.shares >= account.pace.most_children(room_)) {
        return true;
    }
    const auto& needs = work_of(batch).suite.needs;
    const auto shares_pool = [&](const Running& running) {
        return work_of(running.batch).suite.needs.pool == needs.pool;
    };
    if (needs.pool_size > 0 &&
        std::cmp_greater_equal(std::ranges::count_if(running_ | std::views::values, shares_pool), needs.pool_size))
        return true;
    const auto& locks = needs.locks;
    return !locks.empty() && std::ranges::any_of(running_ | std::views::values, [&](const Running& running) {
        return std::ranges::find_first_of(locks, work_of(running.batch).suite.needs.locks) != locks.end();
    });
}

std::size_t Scheduler::most_pulling_children(const Batch& batch) const {
    const auto& account = accounts_[batch.suite];
    Duration in_flight{};
    std::vector<Duration> dealt;
    for (const auto& running : running_ | std::views::values) {
        if (running.batch.suite != batch.suite) continue;
        auto& left = dealt.emplace_back(account.pace.known_work(Cases(std::from_range, running.waiting)));
        if (!running.in_flight) continue;
        const auto spent = now_ - running.since;
        in_flight += spent;
        left += std::max(account.pace.known_work({&*running.in_flight, 1}), spent) - spent;
    }
    return account.pace.most_pulling_children(account.dealer.work_left(account.pace.typical(in_flight)), dealt,
                                              now_ - account.first_dealt.value_or(now_), room_);
}

/// Whether its cases could be shared out among several children at once.
bool Scheduler::is_divisible(const Batch& batch) const {
    const auto& work = work_of(batch);
    const auto& needs = work.suite.needs;
    return batch.purpose == Purpose::first && !batch.one_by_one && work.arrangement != Arrangement::whole &&
           work.workers == 0 && accounts_[batch.suite].ledger.trusts_merging() && !work.is_timed && !needs.own_host &&
           needs.locks.empty() && 2 * width(batch) <= room_.lanes &&
           (room_.cards > 1 || (!needs.own_card && 2 * needs.gpu_share <= 1));
}

std::size_t Scheduler::width(const Batch& batch) const {
    return std::min(work_of(batch).suite.needs.processors, room_.lanes);
}

std::size_t Scheduler::idle_lanes() const {
    auto idle = room_.lanes;
    for (const auto& running : running_ | std::views::values) idle -= std::min(idle, width(running.batch));
    return idle;
}

/// The children that the batch's suite could have, if `rivals` other batches each took a lane first.
Room Scheduler::room_for(const Batch& batch, std::size_t rivals) const {
    const auto idle = idle_lanes() - std::min(idle_lanes(), rivals);
    return {std::max((idle / width(batch)) + accounts_[batch.suite].shares, 1UZ), room_.cards};
}

/// Starts a child for the batch, or for a part of it if it is worth dividing. Returns whether there was room.
bool Scheduler::start(Queue::iterator next) {
    auto& account = accounts_[next->suite];
    auto rest = std::exchange(next->cases, {});
    auto batch = *next;
    if (is_divisible(batch)) {
        // Count at least one lane more than the suite has now. Its running children will free theirs, so this child
        // must not take all the remaining cases only because the lanes are full.
        auto room = room_for(batch, queue_.size() - 1);
        if (account.shares > 0) room.lanes = std::max(room.lanes, account.shares + 1);
        batch.cases = account.pace.carve(rest, room, account.shares, queue_.size() - 1);
    } else if (batch.one_by_one || (batch.purpose == Purpose::first && !account.ledger.trusts_merging())) {
        batch.cases = {rest.front()};
        rest.erase(rest.begin());
    } else {
        batch.cases = std::exchange(rest, {});
    }
    if (!workers_->reserve(batch)) {
        std::ranges::merge(batch.cases, rest, std::back_inserter(next->cases));
        return false;
    }
    next->cases = std::move(rest);
    if (next->cases.empty()) queue_.erase(next);
    launch(std::move(batch));
    return true;
}

bool Scheduler::start_dealt(Queue::iterator next) {
    auto& account = accounts_[next->suite];
    auto batch = *next;
    batch.cases = account.dealer.deal(last_id_ + 1, std::numeric_limits<std::uint64_t>::max(), account.pace.typical());
    if (!workers_->reserve(batch)) {
        account.dealer.forget(last_id_ + 1);
        account.dealer.add(batch.cases);
        return false;
    }
    if (account.dealer.empty()) queue_.erase(next);
    if (!account.first_dealt) account.first_dealt = now_;
    launch(std::move(batch));
    return true;
}

void Scheduler::launch(Batch batch) {
    auto& account = accounts_[batch.suite];
    account.ledger.started(++last_id_, batch);
    workers_->start(last_id_, batch);
    account.may_need_closing = batch.purpose != Purpose::closing;
    ++account.children;
    ++account.active;
    if (batch.purpose == Purpose::first) ++account.shares;
    running_[last_id_] = {.batch = batch, .waiting = {std::from_range, batch.cases}, .started = now_, .since = now_};
}

/// Lanes are idle. A child that has much left to do may be worth stopping, so that its cases can be spread.
void Scheduler::cut_a_child(Clock::time_point now) {
    std::size_t weighed = 0;
    for (auto& [id, running] : running_) {
        if (!is_divisible(running.batch) || running.was_cut || !running.made_progress) continue;
        const Cases waiting(std::from_range, running.waiting);
        weighed += waiting.size();
        const Room room{1 + (idle_lanes() / width(running.batch)), room_.cards};
        const auto& account = accounts_[running.batch.suite];
        if (account.shares < account.pace.most_children(room_) &&
            account.pace.is_worth_cutting(waiting, now - running.started, room)) {
            running.was_cut = true;
            workers_->cut_short(id);
            break;
        }
    }
    // This search costs time for each waiting case, so wait a microsecond for each before searching again.
    next_cut_ = now + std::chrono::microseconds(weighed);
}

void Scheduler::halt(const std::string& reason) {
    if (halted_) return;
    halted_ = reason;
    queue_.clear();
    for (const auto id : running_ | std::views::keys) workers_->stop(id);
    if (!running_.empty()) return;
    for (auto& account : accounts_) account.ledger.close(reason);
}

std::string Scheduler::oldest_case() const {
    if (awaits_card_ && running_.empty()) return "(waiting for a GPU)";
    const Running* oldest = nullptr;
    for (const auto& running : running_ | std::views::values) {
        if (running.in_flight && (oldest == nullptr || running.since < oldest->since)) oldest = &running;
    }
    return oldest != nullptr ? work_of(oldest->batch).cases[oldest->in_flight.value_or(0)].name : "";
}

std::optional<Remark> Scheduler::advise_split(Duration run_time) const {
    // A split could use only the lanes that were idle, so it saves at most this much.
    const auto first = spent_.contains(Purpose::first) ? spent_.at(Purpose::first) : Duration{};
    const Duration attainable = run_time - (first / room_.lanes);
    Duration best = std::max<Duration>(1s, run_time / 3);
    std::optional<Remark> remark;
    for (const auto& [work, account] : std::views::zip(*suites_, accounts_)) {
        const auto saving = std::min(attainable, account.pace.saving_by_split(room_));
        if (work.arrangement != Arrangement::whole || work.suite.split == false || work.is_timed || saving < best)
            continue;
        best = saving;
        remark = {fmt::format("{} ran one case at a time. If its cases are independent, --split could save about {}",
                              work.suite.name, format_duration(saving))};
    }
    return remark;
}

} // namespace testd
