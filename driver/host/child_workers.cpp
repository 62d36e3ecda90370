#include "host/child_workers.hpp"

#include "host/card_assignment.hpp"
#include "host/ranked_worker.hpp"

namespace testd {
namespace {

using namespace std::chrono_literals;

/// NVML's figures change no faster than this.
constexpr Duration reading_life = 100ms;

/// How long after the first CUDA context the anchor may start. Until then its own start would hold up the child.
constexpr Duration anchor_delay = 150ms;

constexpr Duration trial_poll = 5ms;

/// A child that takes longer than this to get ready is worth starting ahead of need.
constexpr Duration slow_start = 500ms;

} // namespace

ChildWorkers::ChildWorkers(const std::vector<Workload>& suites, std::vector<Program*> programs,
                           const RunRequest& request, Tenant& tenant, std::string sanitizer)
    : suites_(&suites), programs_(std::move(programs)), request_(&request), tenant_(&tenant),
      sanitizer_(std::move(sanitizer)), trials_(tenant, inherited_environment(request.selection.environment)) {
    std::ranges::copy_if(programs_, std::back_inserter(with_sessions_),
                         [](const Program* each) { return each->adapter->sessions() != nullptr; });
}

bool ChildWorkers::reserve(const Batch& batch) {
    next_ = tenant_->request(demand_of((*suites_)[batch.suite], batch));
    if (!next_ && !refused_) refused_ = Clock::now();
    return next_ != nullptr;
}

/// The part of the batch that the framework's filter can select for one child. The other cases go back to the queue.
std::span<const std::size_t> ChildWorkers::runnable_part(const Batch& batch) const {
    const auto& work = (*suites_)[batch.suite];
    const auto is_ambiguous = [&](std::size_t position) { return work.cases[position].ambiguous; };
    std::span cases(batch.cases);
    if (const auto first = std::ranges::find_if(cases, is_ambiguous); first != cases.end()) {
        const auto enabled = std::ranges::count_if(work.cases, &std::string::empty, &Case::disabled);
        if (std::ssize(cases) == enabled) return cases;
        cases = {cases.begin(), first == cases.begin() ? std::next(first) : first};
    }
    // `quick_part` may choose cases from the middle. That is not allowed for a whole unit's first child, whose order
    // must hold.
    const bool may_reorder = work.arrangement != Arrangement::whole || cases.front() != work.selected.front();
    return batch.purpose == Purpose::first && may_reorder ? programs_[batch.suite]->adapter->quick_part(cases) : cases;
}

std::size_t ChildWorkers::free_slot(std::size_t suite) const {
    const auto is_taken = [&](std::size_t slot) {
        return std::ranges::any_of(workers_ | std::views::values,
                                   [&](const Running& each) { return each.suite == suite && each.slot == slot; });
    };
    return *std::ranges::find_if_not(std::views::iota(0UZ, workers_.size() + 1), is_taken);
}

BatchLaunch ChildWorkers::describe(const Batch& batch, std::size_t slot) const {
    const auto& work = (*suites_)[batch.suite];
    auto& adapter = *programs_[batch.suite]->adapter;
    const auto is_enabled = [&](std::size_t position) { return work.cases[position].disabled.empty(); };
    return adapter.sessions() == nullptr
               ? adapter.batch(batch.cases)
               : adapter.sessions()->launch(
                     {.cases = batch.cases,
                      .purpose = batch.purpose,
                      .is_all = std::ranges::count_if(work.selected, is_enabled) == std::ssize(batch.cases),
                      .pulls = batch.is_dealt,
                      .slot = slot});
}

BatchLaunch ChildWorkers::prepare(const Batch& batch, std::size_t slot) const {
    const auto& work = (*suites_)[batch.suite];
    const auto& policy = request_->policy;
    auto launch = describe(batch, slot);
    launch.launch.keeps_descendants = !work.suite.ties.sets_up.empty();
    auto& environment = launch.launch.command.environment;
    show_cards(work.suite, request_->selection, *tenant_, *next_, environment);
    if (has_light_contexts(batch.purpose)) use_light_contexts(environment);

    // Under the sanitizer a declared fault would be a finding, and of another kind.
    const bool is_fixture = !work.suite.ties.sets_up.empty() || !work.suite.ties.cleans_up.empty();
    const bool is_exempt = is_fixture || batch.cases.empty() || work.cases[batch.cases.front()].is_declared;
    if (batch.purpose == Purpose::diagnosis || (policy.sanitizer && !is_exempt))
        wrap_in_sanitizer(launch, sanitizer_, policy, request_->selection.directory);
    // compute-sanitizer and a benchmark's profiler need CUDA_INJECTION64_PATH themselves, so the follower cannot have
    // it.
    launch.launch.is_followed = !launch.launch.is_sanitized && !work.is_timed && can_follow(environment);
    launch.launch.runs_cases = true;
    if (batch.purpose != Purpose::diagnosis) launch.launch.traces = programs_[batch.suite]->traces;
    launch.launch.takes_stacks =
        !launch.launch.is_sanitized && (batch.cases.empty() || !work.cases[batch.cases.front()].is_declared);
    return launch;
}

/// A pytest process that has collected its cases and waits, if one suits the batch. It was started before any GPU was
/// chosen, so it suits only the first GPU.
std::unique_ptr<ProbedChild> ChildWorkers::take_waiting_child(const Batch& batch, const Launch& launch) {
    auto& program = *programs_[batch.suite];
    if (batch.purpose == Purpose::closing && program.controller) return std::move(program.controller);
    if (batch.purpose == Purpose::diagnosis) return nullptr;
    auto child = std::move(program.waiting_child);
    const bool fits =
        !launch.is_sanitized && next_->cards().front() == 0 && (*suites_)[batch.suite].suite.needs.gpus == 0;
    return child && fits && !child->exit() ? std::move(child) : nullptr;
}

void ChildWorkers::start(BatchId id, const Batch& batch) {
    if (first_context_ && batch.purpose != Purpose::closing) start_anchor();
    auto part = batch;
    if (!batch.cases.empty()) part.cases.assign_range(runnable_part(batch));
    if ((*suites_)[batch.suite].is_timed) next_->observe();
    const auto now = Clock::now();
    Running running{.suite = batch.suite,
                    .slot = free_slot(batch.suite),
                    .own_card = batch.own_card,
                    .purpose = batch.purpose,
                    .waited = now - std::exchange(refused_, {}).value_or(now),
                    .started = now - start_};
    auto prepared = prepare(part, running.slot);
    running.is_sanitized = prepared.launch.is_sanitized;
    running.worker = run(id, part, std::move(prepared));
    running.grant = std::move(next_);
    running.grant->assign(running.keeper = running.worker->keeper());
    workers_[id] = std::move(running);
}

std::unique_ptr<BatchRun> ChildWorkers::run(BatchId id, const Batch& batch, BatchLaunch prepared) {
    const auto& work = (*suites_)[batch.suite];
    auto& launch = prepared.launch;
    if (request_->placement.shows_output) launch.output = &output_;
    const bool takes_over = batch.purpose == Purpose::first && batch.cohort != id;
    const bool is_script = launch.probe && launch.probe->only_starts_others;
    const bool is_followed = can_follow(launch.command.environment);
    const auto setup_for = [=, this, &work, card = next_->cards().front(),
                            is_sanitized = launch.is_sanitized](BatchLaunch& each) {
        return Session::Setup{.work = &work,
                              .policy = &request_->policy,
                              .decoder = std::move(each.decoder),
                              .run_start = start_,
                              .start = Clock::now(),
                              .device = card,
                              .announces_cases = each.announces_cases,
                              .is_checked = is_sanitized,
                              .takes_over = takes_over,
                              .is_script = is_script,
                              .is_followed = is_followed,
                              .rounds = each.rounds};
    };
    if (!work.suite.launcher.empty()) {
        return std::make_unique<RankedWorker>(batch, std::move(launch), [=, this] {
            auto own = describe(batch, 0);
            return setup_for(own);
        });
    }

    auto setup = setup_for(prepared);
    auto child = take_waiting_child(batch, launch);
    if (child) {
        setup.is_checked = true;
        child->show_output_in(launch.output);
        child->resume(launch.input);
    } else {
        child = std::make_unique<ProbedChild>(launch, searched_log_half(work.suite.rules));
    }
    // This session has needed one restart, so it may need another. Start a spare child now, since starting is slow.
    auto& program = *programs_[batch.suite];
    if (takes_over && program.adapter->sessions() != nullptr && work.selection_time > slow_start &&
        !launch.is_sanitized && !tenant_->inventory().is_exclusive) {
        auto spare = program.adapter->sessions()->spare();
        spare.is_followed = launch.is_followed;
        spare.traces = launch.traces;
        spare.runs_cases = spare.takes_stacks = true;
        program.waiting_child = std::make_unique<ProbedChild>(spare);
    }
    return std::make_unique<Worker>(batch, std::move(setup), std::move(child), launch.is_sanitized);
}

void ChildWorkers::extend(BatchId id, const Cases& cases) {
    auto& running = workers_.at(id);
    running.grant->promise(demand_of((*suites_)[running.suite], {.cases = cases}).memory);
    running.worker->extend(cases, programs_[running.suite]->adapter->sessions()->portion(cases));
}

bool ChildWorkers::needs_closing(std::size_t suite) {
    const auto* sessions = programs_[suite]->adapter->sessions();
    return sessions != nullptr && sessions->needs_closing();
}

/// Children that run no batch: fixtures' servers, and pytest's spares and controllers. Their output must still be read,
/// or they would block.
std::vector<ProbedChild*> ChildWorkers::idle_children() const {
    std::vector<ProbedChild*> idle;
    for (const auto& kept : kept_ | std::views::values) {
        if (kept) idle.push_back(kept.get());
    }
    for (const auto* program : with_sessions_) {
        for (auto* child : {program->waiting_child.get(), program->controller.get()}) {
            if (child != nullptr && !child->exit()) idle.push_back(child);
        }
    }
    return idle;
}

/// It keeps the cards ready for the next child (see gpu/anchor.cpp), and would only slow a run that has no such child.
void ChildWorkers::start_anchor() {
    if (anchor_) return;
    const auto output = make_memory_file("");
    anchor_.emplace(Command{.argv = {helper_path("gpu-testd-anchor")},
                            .environment = inherited_environment(request_->selection.environment)},
                    std::vector<Inherited>{{output.get(), STDOUT_FILENO}, {output.get(), STDERR_FILENO}});
}

bool ChildWorkers::card_is_busy(BatchId id) {
    const auto card = workers_.at(id).card();
    auto& [busy, until] = readings_[card];
    if (Clock::now() >= until) {
        busy = tenant_->inventory().is_busy(card);
        until = Clock::now() + reading_life;
    }
    return busy;
}

void ChildWorkers::wait(Supervisor& supervisor, Clock::time_point until) {
    std::vector<ProbedChild*> children;
    std::vector<std::pair<Running*, std::ptrdiff_t>> watched; // Each with the end of its children.
    for (auto& running : workers_ | std::views::values) {
        if (!running.undelivered.empty()) until = std::min(until, Clock::now() + trial_poll);
        if (running.worker->is_over()) continue;
        until = std::min(until, running.worker->wake_time().value_or(until));
        children.append_range(running.worker->children());
        watched.emplace_back(&running, std::ssize(children));
    }
    const auto idle = idle_children();
    children.append_range(idle);
    const auto wakening = supervisor.wait(children, until);
    auto first = wakening.ready.begin();
    for (const auto& [running, end] : watched) {
        auto& worker = *running->worker;
        worker.discount(wakening.lost, wakening.stalled);
        const auto last = wakening.ready.begin() + end;
        if (std::ranges::contains(std::exchange(first, last), last, true) || worker.wake_time()) worker.pump();
        if (running->keeper == 0) running->grant->assign(running->keeper = worker.keeper());
    }
    for (auto* child : idle) {
        child->read([](Frame&) {});
        child->take_log();
        child->set_limit(Clock::time_point::max());
    }
}

std::size_t ChildWorkers::deliver(Scheduler& scheduler) {
    const auto is_timed = [this](const Running& running) { return (*suites_)[running.suite].is_timed; };
    if (first_context_ && Clock::now() > *first_context_ + anchor_delay && scheduler.has_queued() &&
        std::ranges::none_of(workers_ | std::views::values, is_timed))
        start_anchor();
    std::size_t count = 0;
    for (auto entry = workers_.begin(); entry != workers_.end();) {
        auto& [id, running] = *entry;
        for (auto& event : running.worker->take_events()) {
            if (auto* finished = std::get_if<CaseFinished>(&event)) {
                const auto& work = (*suites_)[running.suite];
                add_usage(*running.grant, work.is_timed, running.is_sanitized, *finished);
                add_attachments(work.suite, finished->attempt);
                limit_attachments(finished->attempt, artifact_bytes_);
            }
            if (std::holds_alternative<BatchEnded>(event)) running.undelivered.emplace_back(life_of(id, running));
            running.undelivered.push_back(std::move(event));
        }
        const auto now = Clock::now();
        bool has_ended = false;
        for (; !running.undelivered.empty() && weigh_card(running); running.undelivered.pop_front()) {
            auto& event = running.undelivered.front();
            has_ended = std::holds_alternative<BatchEnded>(event);
            if (has_ended && !(*suites_)[running.suite].suite.ties.sets_up.empty())
                kept_.emplace(running.suite, running.worker->release_child());
            // A problem that came from a broken GPU is not the suite's.
            if (std::holds_alternative<Problem>(event) && tenant_->is_retired(running.card())) continue;
            scheduler.handle(id, std::move(event), now);
            ++count;
        }
        entry = has_ended ? workers_.erase(entry) : std::next(entry);
    }
    return count;
}

ChildLife ChildWorkers::life_of(BatchId id, const Running& running) const {
    auto life = running.worker->life();
    life.child = id;
    life.suite = (*suites_)[running.suite].suite.name;
    life.purpose = running.purpose;
    life.waited = running.waited;
    life.started = running.started;
    life.ended = Clock::now() - start_;
    return life;
}

/// Returns whether the next event can be delivered. An attempt on a broken card is dropped.
bool ChildWorkers::weigh_card(Running& running) {
    auto next = running.undelivered.begin();
    // Under MPS a GPU refuses new processes after a fault. Hold the child's end back, and so its GPU, until that
    // passes.
    if (std::holds_alternative<BatchEnded>(*next))
        return !running.may_have_faulted || trials_.has_recovered(running.card());
    running.may_have_faulted = running.may_have_faulted || std::holds_alternative<Problem>(*next);
    // A set-up that failed for want of a card is reported just before the cases that it kept from running.
    if (std::holds_alternative<Problem>(*next) && running.undelivered.size() > 1) ++next;
    auto* finished = std::get_if<CaseFinished>(&*next);
    if (finished == nullptr) return true;
    running.may_have_faulted =
        running.may_have_faulted || finished->attempt.fault || is_failure(finished->attempt.status);
    if (finished->attempt.device && !first_context_) first_context_ = Clock::now();

    const auto ruling = trials_.weigh(running.card(), *finished, running.own_card);
    if (ruling == CardFinding::full) finished->crowding.is_plain = true;
    if (ruling == CardFinding::broken) {
        *next = CasesReturned{.cases = {finished->position},
                              .note = "it was taken off a broken card: " + trials_.unusable().back()};
        running.worker->cut_short();
    }
    return ruling != CardFinding::pending;
}

bool ChildWorkers::may_nap() const {
    return !workers_.empty() && std::ranges::all_of(workers_ | std::views::values, [](const Running& running) {
        return running.worker->is_streaming();
    });
}

} // namespace testd
