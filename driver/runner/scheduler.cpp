#include "runner/scheduler.hpp"

#include <numeric>
#include <ranges>

namespace testd {

Scheduler::Scheduler(const std::vector<SuitePlan>& plans, const RunRequest& request, Workers& workers, EventSink events)
    : plans_(&plans), request_(&request), workers_(&workers), events_(std::move(events)), precedence_(plans),
      settled_(plans.size()) {
    std::vector<Duration> work;
    for (const auto& plan : plans) {
        ledgers_.emplace_back(
            ledgers_.size(), plan, request, [this](Event event) { publish(std::move(event)); },
            [this](Batch batch) { enqueue(std::move(batch)); });
        work.push_back(paces_.emplace_back(plan).known_work(plan.selected));
    }
    // With several lanes the longest suites go first, so that none is left running by itself at the end.
    std::vector<std::size_t> order(plans.size());
    std::ranges::iota(order, 0);
    // A serial suite and a change of priority are a project's way to say what comes before what.
    std::vector<std::pair<std::size_t, Duration>> ranks;
    for (std::size_t suite = 0, stretch = 0; suite < plans.size(); ++suite) {
        const auto& own = plans[suite].suite;
        const auto& before = plans[suite - std::min<std::size_t>(suite, 1)].suite;
        if (own.needs.own_host || before.needs.own_host || own.priority != before.priority) ++stretch;
        ranks.emplace_back(stretch, -work[suite]);
    }
    if (request.jobs != 1) std::ranges::stable_sort(order, {}, [&](std::size_t suite) { return ranks[suite]; });
    std::erase_if(order, [&](std::size_t suite) { return !precedence_.is_free(suite); });
    for (const auto suite : order) open(suite);
    for (const auto suite : order) settle_when_over(suite);
}

void Scheduler::open(std::size_t suite) {
    if (const auto failed = precedence_.failed_set_up(suite)) {
        ledgers_[suite].close("its set-up failed: " + (*plans_)[*failed].suite.name);
    } else {
        ledgers_[suite].open();
    }
}

/// Opens the suites that waited for it. Some of those may be over at once.
void Scheduler::settle_when_over(std::size_t first) {
    for (std::vector pending{first}; !pending.empty() && !halted_;) {
        const auto suite = pending.back();
        pending.pop_back();
        const auto is_suite_s = [&](const auto& entry) { return entry.second.batch.suite == suite; };
        if (settled_[suite] || !ledgers_[suite].done() || std::ranges::any_of(running_, is_suite_s)) continue;
        settled_[suite] = true;
        const auto [freed, spent_set_ups] = precedence_.settle(suite, ledgers_[suite].all_well());
        for (const auto set_up : spent_set_ups) workers_->release(set_up);
        for (const auto follower : freed) open(follower);
        pending.insert(pending.end(), freed.begin(), freed.end());
    }
}

void Scheduler::widen(std::size_t lanes, std::size_t cards) {
    lanes_ = std::max(lanes_, lanes);
    cards_ = std::max(cards_, cards);
    if (cards > 0) std::ranges::for_each(paces_, &Pace::observe_card_present);
}

void Scheduler::enqueue(Batch batch) {
    if (halted_) return;
    if (request_->fail_fast && batch.purpose != Purpose::first) {
        queue_.push_front(std::move(batch));
    } else {
        queue_.push_back(std::move(batch));
    }
}

void Scheduler::publish(Event event) {
    const auto* result = std::get_if<CaseResult>(&event);
    failed_ = failed_ || result == nullptr || request_->fails_on(result->status);
    events_(std::move(event));
}

void Scheduler::handle(BatchId id, BatchEvent event, Clock::time_point now) {
    auto& running = running_.at(id);
    auto& ledger = ledgers_[running.batch.suite];
    auto& pace = paces_[running.batch.suite];
    const auto on_began = [&](CaseBegan began) {
        if (!std::exchange(running.began_any, true)) pace.observe_start(now - running.since);
        running.waiting.erase(began.case_index);
        running.in_flight = began.case_index;
        running.since = now;
        ledger.began(id, running.batch.purpose, began.case_index);
    };
    const auto on_finished = [&](CaseFinished& finished) {
        running.waiting.erase(finished.case_index);
        if (running.in_flight == finished.case_index) running.in_flight.reset();
        running.shrank = true;
        running.has_context = running.has_context || finished.attempt.device;
        if (finished.attempt.device && !pace.uses_gpu()) gather(running.batch.suite);
        if (running.batch.purpose == Purpose::first) pace.observe(finished.attempt);
        if (may_split() && !finished.attempt.fault) {
            pace.observe_card(own_time(finished.attempt), [&] { return workers_->card_is_busy(id); });
        }
        ledger.finished(id, running.batch, std::move(finished));
    };
    const auto on_returned = [&](const CasesReturned& returned) {
        for (const auto index : returned.cases) running.waiting.erase(index);
        running.in_flight.reset();
        running.shrank = true;
        ledger.returned(running.batch, returned);
    };
    const auto on_problem = [&](Problem& problem) {
        // The child that is being replayed has reported its problems, and a diagnosis only ever explains.
        const auto purpose = running.batch.purpose;
        if (running.batch.checks_end() || (purpose != Purpose::replay && purpose != Purpose::diagnosis))
            ledger.problem(std::move(problem));
    };
    const auto on_ended = [&](BatchEnded) {
        yield(id, running);
        if (!halted_) ledger.batch_ended(id, running.batch);
        const auto suite = running.batch.suite;
        running_.erase(id);
        release_gathered(suite);
        settle_when_over(suite);
        next_split_ = {};
        if (halted_ && running_.empty()) close();
    };
    const auto on_yielded = [&](BatchYielded) { yield(id, running); };
    const auto on_doubt = [&](EndInDoubt) {
        if (running.batch.purpose == Purpose::first) ledger.doubt_end(id);
    };
    std::visit(Overloaded{on_began, on_finished, on_returned, on_problem, on_yielded, on_doubt, on_ended}, event);
    if (failed_ && request_->fail_fast) halt("the run stopped at its first failure");
}

void Scheduler::yield(BatchId id, Running& running) {
    const auto waiting = std::exchange(running.waiting, {});
    if (waiting.empty() || halted_ || running.batch.purpose == Purpose::replay) return;
    if (running.shrank) {
        const auto after_reruns = std::ranges::find(queue_, Purpose::first, &Batch::purpose);
        queue_.insert(request_->fail_fast ? after_reruns : queue_.begin(),
                      {.suite = running.batch.suite, .cases = {waiting.begin(), waiting.end()}});
        return;
    }
    // Each restart must make progress.
    for (const auto index : waiting) {
        ledgers_[running.batch.suite].finished(
            id, running.batch, {.case_index = index, .attempt = {.message = "its process ended without running it"}});
    }
}

/// The suite has turned out to use the GPU. If it was spread as work for the host, its children would now crowd the
/// card, so their cases go back to one.
void Scheduler::gather(std::size_t suite) {
    paces_[suite].observe_gpu();
    auto spread = running_ | std::views::filter([&](const auto& entry) {
                      return entry.second.batch.suite == suite && entry.second.batch.purpose == Purpose::first &&
                             !entry.second.waiting.empty();
                  });
    if (std::cmp_less_equal(std::ranges::distance(spread), cards_)) return;
    for (auto& [id, running] : spread) {
        const auto taken = take_back(id, running, running.waiting.size());
        gathered_[suite].insert(taken.begin(), taken.end());
    }
}

void Scheduler::release_gathered(std::size_t suite) {
    const auto found = gathered_.find(suite);
    const auto is_suite_s = [&](const auto& entry) { return entry.second.batch.suite == suite; };
    if (found == gathered_.end() || std::ranges::any_of(running_, is_suite_s)) return;
    const auto cases = std::move(gathered_.extract(found).mapped());
    if (!cases.empty()) enqueue({.suite = suite, .cases = {cases.begin(), cases.end()}});
}

std::vector<std::size_t> Scheduler::take_back(BatchId id, Running& running, std::size_t count) {
    auto taken = workers_->take_back(id, count);
    for (const auto index : taken) running.waiting.erase(index);
    running.shrank = running.shrank || !taken.empty();
    return taken;
}

void Scheduler::dispatch(Clock::time_point now) {
    awaits_card_ = false;
    while (idle_lanes() > 0 && (!queue_.empty() || split_running(now))) {
        const auto next = next_to_start();
        if (next == queue_.end()) return;
        const bool forgone = next->purpose == Purpose::diagnosis && !workers_->may_diagnose();
        awaits_card_ = !forgone && !workers_->reserve(*next);
        if (awaits_card_) return;
        auto batch = std::move(*next);
        queue_.erase(next);
        if (forgone) {
            ledgers_[batch.suite].forgo_diagnosis(batch.cases.front());
            settle_when_over(batch.suite);
        } else {
            start(std::move(batch), now);
        }
    }
    if (done() && !halted_ && std::ranges::contains(settled_, false)) halt("it waits for a suite that waits for it");
}

/// A batch that is locked out lets those behind it pass. One that needs room does not, or it might never get any.
std::deque<Batch>::iterator Scheduler::next_to_start() {
    const auto next = std::ranges::find_if_not(queue_, [this](const Batch& batch) { return is_locked_out(batch); });
    if (next == queue_.end() || running_.empty()) return next;
    const auto owns_host = [this](const Batch& batch) {
        return (*plans_)[batch.suite].exclusive || needs(batch).own_host;
    };
    const bool has_room =
        !owns_host(*next) && !owns_host(running_.begin()->second.batch) && width(*next) <= idle_lanes();
    // Under --fail-fast nothing new starts while a failure is being confirmed.
    const bool is_held =
        request_->fail_fast && next->purpose == Purpose::first && std::ranges::any_of(ledgers_, &Ledger::has_suspects);
    return has_room && !is_held ? next : queue_.end();
}

bool Scheduler::is_locked_out(const Batch& batch) const {
    const auto& locks = needs(batch).locks;
    return !locks.empty() && std::ranges::any_of(running_, [&](const auto& entry) {
        return std::ranges::find_first_of(locks, needs(entry.second.batch).locks) != locks.end();
    });
}

/// Whether its cases could run in several children at once.
bool Scheduler::is_divisible(const Batch& batch) const {
    const auto& needed = needs(batch);
    return batch.purpose == Purpose::first && !(*plans_)[batch.suite].exclusive && !needed.own_host &&
           needed.locks.empty() && 2 * width(batch) <= lanes_ &&
           (cards_ > 1 || (!needed.own_card && 2 * needed.gpu_share <= 1));
}

std::size_t Scheduler::width(const Batch& batch) const { return std::min(needs(batch).processors, lanes_); }

std::size_t Scheduler::idle_lanes() const {
    auto idle = lanes_;
    for (const auto& [id, running] : running_) idle -= std::min(idle, width(running.batch));
    return idle;
}

void Scheduler::start(Batch batch, Clock::time_point now) {
    if (is_divisible(batch) && queue_.size() + 1 < idle_lanes()) {
        const auto& pace = paces_[batch.suite];
        auto lanes = idle_lanes();
        if (pace.uses_gpu()) lanes = std::min(lanes, workers_->idle_cards());
        const auto counts = pace.shares(batch.cases, std::nullopt, std::max(lanes, queue_.size() + 1) - queue_.size());
        enqueue_parts(batch.suite, std::span(batch.cases).subspan(counts.front()), std::span(counts).subspan(1));
        batch.cases.resize(counts.front());
    }
    workers_->start(++last_id_, batch);
    running_[last_id_] = {
        .batch = batch, .waiting = {batch.cases.begin(), batch.cases.end()}, .started = now, .since = now};
}

bool Scheduler::may_split() const {
    return idle_lanes() > 0 && queue_.empty() && !halted_ && std::ranges::any_of(running_, [this](const auto& entry) {
               return is_divisible(entry.second.batch) && !entry.second.waiting.empty();
           });
}

bool Scheduler::split_running(Clock::time_point now) {
    if (now < next_split_ || !may_split()) return false;
    std::vector<std::pair<std::size_t, BatchId>> by_size;
    std::size_t waiting = 0;
    for (const auto& [id, running] : running_) {
        if (is_divisible(running.batch) && running.began_any) by_size.emplace_back(running.waiting.size(), id);
        waiting += running.waiting.size();
    }
    std::ranges::sort(by_size, std::greater{});
    for (const auto& [size, id] : by_size) {
        if (size > 0 && split(id, running_.at(id), now)) return true;
    }
    // Looking takes time in proportion to the waiting cases, and so does the pause before the next look.
    next_split_ = now + std::chrono::milliseconds(2) + std::chrono::microseconds(waiting);
    return false;
}

bool Scheduler::split(BatchId id, Running& running, Clock::time_point now) {
    auto& pace = paces_[running.batch.suite];
    const std::vector waiting(running.waiting.begin(), running.waiting.end());
    std::optional<InFlight> in_flight;
    if (running.in_flight) in_flight = {*running.in_flight, now - running.since, !running.has_context};

    const bool any_lane =
        !pace.uses_gpu() || pace.may_share_card(in_flight, [&] { return workers_->card_is_busy(id); });
    const auto more_lanes = any_lane ? idle_lanes() : std::min(idle_lanes(), workers_->idle_cards());
    // What the child has done would be done again, so it is best stopped at once or not at all.
    const bool is_repeated = (*plans_)[running.batch.suite].has_late_teardown;
    auto counts = pace.shares(waiting, in_flight, 1 + more_lanes, is_repeated ? now - running.started : Duration{});
    // What looks like a slow first case is usually CUDA starting.
    if (counts.size() > 1 && !pace.uses_gpu() && workers_->uses_gpu(id)) {
        gather(running.batch.suite);
        return false;
    }
    if (counts.size() == 1) return false;

    if (is_repeated) counts.push_back(std::exchange(counts.front(), 0));
    const auto taken = take_back(id, running, waiting.size() - counts.front());
    enqueue_parts(running.batch.suite, taken, std::span(counts).subspan(1));
    return !taken.empty();
}

/// There may be fewer cases than the counts add up to, if the child had moved on.
void Scheduler::enqueue_parts(std::size_t suite, std::span<const std::size_t> cases,
                              std::span<const std::size_t> counts) {
    for (const auto count : counts) {
        const auto part = cases.first(std::min(count, cases.size()));
        if (!part.empty()) queue_.push_back({.suite = suite, .cases = {part.begin(), part.end()}});
        cases = cases.subspan(part.size());
    }
}

void Scheduler::halt(const std::string& reason) {
    if (halted_) return;
    halted_ = reason;
    queue_.clear();
    for (const auto& [id, running] : running_) workers_->stop(id);
    if (running_.empty()) close();
}

void Scheduler::close() {
    for (auto& ledger : ledgers_) ledger.close(halted_.value_or(""));
}

std::string Scheduler::oldest_case() const {
    if (awaits_card_ && running_.empty()) return "(waiting for a GPU)";
    const Running* oldest = nullptr;
    for (const auto& [id, running] : running_) {
        if (running.in_flight && (oldest == nullptr || running.since < oldest->since)) oldest = &running;
    }
    return oldest != nullptr ? (*plans_)[oldest->batch.suite].cases[oldest->in_flight.value_or(0)].name : "";
}

} // namespace testd
