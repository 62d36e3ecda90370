#include "runner/child_workers.hpp"

#include "gpu/self_check.hpp"
#include "gputest/fault.hpp"
#include "runner/placement.hpp"

namespace testd {
namespace {

using namespace std::chrono_literals;

/// NVML's figures change no faster than this.
constexpr Duration reading_life = 100ms;

/// How long a card that passed its self-check is not tried again.
constexpr Duration trust_life = 5s;

/// A short run of one child would only lose by the anchor. But it comes too late if it waits for that child's end.
constexpr Duration anchor_delay = 150ms;

/// The time of one diagnosis, and of all those of a run together.
constexpr Duration diagnosis_limit = 30s;
constexpr Duration diagnosis_budget = 60s;

Duration limit_for(const Batch& batch, const Suite& suite, const RunRequest& request) {
    const auto limit = case_limit(suite, request);
    // A case whose streams wait for each other can hang in a quick rerun, so that gets little more than it needs.
    if (batch.purpose == Purpose::quick) return std::min<Duration>(limit, (2 * batch.first_took) + 10s);
    return batch.purpose == Purpose::diagnosis ? diagnosis_limit : limit;
}

bool is_hardware_fault(const Attempt& attempt) {
    using gputest::fault;
    const auto kind = gputest::find_fault(attempt.fault.value_or(Fault{}).code).kind;
    return kind == fault::uncorrectable_ecc || kind == fault::uncorrectable_nvlink || kind == fault::contained;
}

} // namespace

bool ChildWorkers::reserve(const Batch& batch) {
    next_ = tenant_.request(demand_of(plan_->suites[batch.suite], batch));
    return next_ != nullptr;
}

void ChildWorkers::start(BatchId id, const Batch& batch) {
    if (first_context_) start_anchor();
    const auto& plan = plan_->suites[batch.suite];
    Worker worker{.suite = batch.suite, .purpose = batch.purpose, .start = Clock::now(), .grant = std::move(next_)};
    const auto card = worker.grant->cards().front();
    const auto& adapter = *plan_->adapters[batch.suite];
    // The cases that a child leaves are queued again, except in a replay.
    auto launch = adapter.batch(batch.purpose == Purpose::first ? adapter.quick_part(batch.cases) : batch.cases);
    launch.launch.keeps_descendants = !plan.suite.ties.sets_up.empty();
    auto& environment = launch.launch.command.environment;
    show_cards(plan.suite, *request_, tenant_, *worker.grant, environment);
    if (batch.purpose == Purpose::quick) use_light_contexts(environment);

    // Under the sanitizer a declared fault would be a finding, and of another kind.
    const bool is_declared = find_expectation(plan.suite, *request_, plan.cases[batch.cases.front()].name) != nullptr;
    const bool is_set_up = !plan.suite.ties.sets_up.empty() || !plan.suite.ties.cleans_up.empty();
    if (batch.purpose == Purpose::diagnosis || (request_->sanitizer && !is_declared && !is_set_up)) {
        wrap_in_sanitizer(launch, plan_->sanitizer, *request_);
        worker.sanitized.emplace(batch.purpose);
    }
    auto waiting = std::move(plan_->waiting_child);
    if (worker.sanitized || card != 0 || plan.suite.needs.gpus > 0) waiting.reset();

    if (plan.exclusive && tenant_.inventory() != nullptr) worker.foreign = tenant_.inventory()->process_count(card);
    const Session::Context context{&plan, request_, start_, card, limit_for(batch, plan.suite, *request_)};
    worker.session = std::make_unique<Session>(batch, std::move(launch), context, std::move(waiting));
    workers_.emplace(id, std::move(worker));
}

void ChildWorkers::start_anchor() {
    if (anchor_) return;
    const auto output = make_memory_file("");
    anchor_.emplace(
        Command{.argv = {helper_path("gpu-testd-anchor")}, .environment = inherited_environment(request_->environment)},
        std::vector<Inherited>{{output.get(), STDOUT_FILENO}, {output.get(), STDERR_FILENO}});
}

bool ChildWorkers::card_is_busy(BatchId id) {
    const auto card = workers_.at(id).grant->cards().front();
    auto& [busy, until] = readings_[card];
    if (Clock::now() >= until) {
        busy = tenant_.inventory() != nullptr && tenant_.inventory()->is_busy(card);
        until = Clock::now() + reading_life;
    }
    return busy;
}

bool ChildWorkers::may_diagnose() { return spent_on_diagnoses_ < diagnosis_budget; }

void ChildWorkers::wait(Supervisor& supervisor, Clock::time_point until) {
    std::vector<ProbedChild*> children;
    children.reserve(workers_.size() + kept_.size());
    for (auto& [id, worker] : workers_) children.push_back(&worker.session->child());
    for (auto& [suite, kept] : kept_) children.push_back(&kept->child());
    const auto wakening = supervisor.wait(children, until);
    auto ready = wakening.ready.begin();
    for (auto& [id, worker] : workers_) {
        worker.session->discount(wakening.suspended);
        if (*ready++) worker.session->pump();
        const bool is_timed = plan_->suites[worker.suite].exclusive;
        if (first_context_ && !is_timed && Clock::now() > *first_context_ + anchor_delay) start_anchor();
        const auto pid = worker.session->child().pid();
        if (pid != 0 && !std::exchange(worker.is_assigned, true)) worker.grant->assign(pid);
    }
    // A fixture's server must never block on its output.
    for (auto& [suite, kept] : kept_) {
        kept->child().read([](Frame&) {});
        kept->child().take_log();
    }
}

std::size_t ChildWorkers::deliver(Scheduler& scheduler) {
    std::size_t count = 0;
    for (auto entry = workers_.begin(); entry != workers_.end();) {
        const auto id = entry->first;
        auto& worker = entry->second;
        auto events = take_events(worker);
        const bool ended = !events.empty() && std::holds_alternative<BatchEnded>(events.back());
        if (ended && worker.purpose == Purpose::diagnosis) spent_on_diagnoses_ += Clock::now() - worker.start;
        const auto now = Clock::now();
        for (auto& event : events) {
            const bool sets_up = !plan_->suites[worker.suite].suite.ties.sets_up.empty();
            if (sets_up && std::holds_alternative<BatchEnded>(event))
                kept_.emplace(worker.suite, std::move(worker.session));
            scheduler.handle(id, std::move(event), now);
        }
        count += events.size();
        entry = ended ? workers_.erase(entry) : std::next(entry);
    }
    return count;
}

std::vector<BatchEvent> ChildWorkers::take_events(Worker& worker) {
    auto events = worker.session->take_events();
    for (auto& event : events) {
        if (auto* finished = std::get_if<CaseFinished>(&event)) add_usage(worker, *finished);
    }
    if (worker.sanitized) {
        events = worker.sanitized->filter(std::move(events), [&] { return worker.session->child().sanitizer_file(); });
    }
    std::vector<std::size_t> spared;
    for (auto& event : events) {
        auto* finished = std::get_if<CaseFinished>(&event);
        if (finished == nullptr || worker.purpose == Purpose::replay || !blames_card(worker, *finished)) continue;
        event = CasesReturned{.cases = {finished->case_index},
                              .note = "it was taken off a broken card: " + unusable_.back()};
        if (spared.empty()) spared = worker.session->take_back(std::numeric_limits<std::size_t>::max());
    }
    // What a child makes of a broken card is no problem of its suite.
    if (!events.empty() && tenant_.is_retired(worker.grant->cards().front())) {
        std::erase_if(events, [](const BatchEvent& event) { return std::holds_alternative<Problem>(event); });
    }
    if (!spared.empty()) events.insert(events.begin(), CasesReturned{.cases = std::move(spared)});
    return events;
}

void ChildWorkers::add_usage(Worker& worker, CaseFinished& finished) {
    auto& attempt = finished.attempt;
    if (attempt.device && !first_context_) first_context_ = Clock::now();
    const bool touched_card = attempt.device || finished.lacked_context;
    if (is_failure(attempt.status) && touched_card) {
        for (const auto card : worker.grant->cards()) tenant_.observe(card);
    }
    const auto usage = worker.grant->take_usage();
    if (attempt.device && !worker.sanitized) attempt.gpu_memory = usage.peak;
    if (tenant_.inventory() != nullptr && !tenant_.inventory()->gpus.empty())
        finished.contention = contention_in(finished, usage);

    finished.room = usage.room.value_or(0);
    const auto foreign = static_cast<double>(std::max(worker.foreign, usage.foreign));
    if (plan_->suites[worker.suite].exclusive && attempt.device && foreign > 0) {
        attempt.measurements.push_back({foreign_processes, foreign, "count", foreign, foreign});
        attempt.notes.emplace_back("another process was using the GPU");
    }
}

/// Tries the card if the attempt casts doubt on it, and retires a broken one.
bool ChildWorkers::blames_card(Worker& worker, CaseFinished& finished) {
    const bool is_hardware = is_hardware_fault(finished.attempt);
    if (finished.attempt.status == Status::passed || (!finished.lacked_context && !is_hardware)) return false;
    const auto card = worker.grant->cards().front();
    if (tenant_.is_retired(card)) return true;
    if (!is_hardware && Clock::now() < trusted_until_[card]) return false;
    const auto& inventory = plan_->inventory.get();
    if (card >= inventory.gpus.size()) return false;

    const auto health = check_card(inventory, card, inherited_environment(request_->environment));
    if (health.state == CardHealth::State::good || health.state == CardHealth::State::unknown) {
        trusted_until_[card] = Clock::now() + trust_life;
        return false;
    }
    // A card that other children have filled will have room again.
    if (health.state == CardHealth::State::full && worker.purpose != Purpose::exclusive) {
        finished.contention = Contention::likely;
        return false;
    }
    tenant_.retire(card);
    unusable_.push_back(describe_unusable(inventory, card, health));
    return true;
}

bool ChildWorkers::may_nap() const {
    return !workers_.empty() &&
           std::ranges::all_of(workers_, [](const auto& entry) { return entry.second.session->is_streaming(); });
}

} // namespace testd
