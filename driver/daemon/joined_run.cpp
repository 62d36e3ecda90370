#include "daemon/joined_run.hpp"

#include "daemon/redos.hpp"
#include "execution/execute.hpp"
#include "execution/quarantine_review.hpp"
#include "execution/tally.hpp"
#include "fleet/likeness.hpp"
#include "http/http.hpp"
#include "model/error.hpp"
#include "store/joins.hpp"

#include <fmt/ranges.h>

namespace testd {
namespace {

constexpr Terms joined_terms{.one_model_advice = "join only hosts with one model"};

/// With nobody present, a run waits this many leases for a host.
constexpr Duration::rep leases_until_abandoned = 40;

} // namespace

JoinedRun::JoinedRun(const JoinSettings& settings, RunId id)
    : settings_(&settings), id_(id), store_(settings.store_path), listing_(read_listing(store_, id)),
      progress_(read_progress(store_, id)) {
    defer_moving_log(store_);
    for (const auto& text : read_seats(store_, id)) seats_.push_back(from_wire<Participant>(text));
    load();
}

void JoinedRun::load() {
    run_ = store_.find_run(id_).value();
    is_over_ = is_over(run_.status);
    if (is_over_) return;
    writer_.emplace(store_, id_);
    coordinator_.emplace(run_.request.policy, joined_terms, [this](Event event) {
        if (auto* result = std::get_if<CaseResult>(&event)) add_earlier_attempts(store_, id_, progress_.redos, *result);
        if (auto* machines = std::get_if<Provenance>(&event)) {
            auto& known = run_.provenance;
            std::tie(known.host, known.gpus, known.driver) = std::tie(machines->host, machines->gpus, machines->driver);
            *machines = known;
        }
        unsaved_events_.push_back(std::move(event));
    });
    if (!listing_.proposal) return;
    std::map<HostId, Member> members;
    for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
        if (seats_[seat].member) members.emplace(seat, *seats_[seat].member);
    }
    coordinator_->resume(listing_.proposal->plan, run_, std::move(members),
                         {current_results(store_, id_, progress_.redos), progress_.setbacks});
}

void JoinedRun::require_sound() const {
    if (is_broken_) throw HttpError(503, "the run is being read from the store again");
}

void JoinedRun::change(const std::function<void()>& action) {
    require_sound();
    try {
        Transaction transaction(store_.database(), Transaction::Mode::write);
        action();
        if (!is_over_ && coordinator_->is_done()) end(std::nullopt);
        save();
        transaction.commit();
    } catch (const std::exception& error) {
        is_broken_ = true;
        changed_.notify_all();
        throw HttpError(503, error.what());
    }
    settings_->on_commit(id_);
    if (std::exchange(has_untold_end_, false)) settings_->on_end(run_);
}

void JoinedRun::save() {
    if (!unsaved_events_.empty()) writer_->write(unsaved_events_);
    unsaved_events_.clear();
    for (const auto seat : std::exchange(unsaved_seats_, {})) {
        if (const auto* known = member(seat)) seats_[seat].member = *known;
        write_seat(store_, {id_, seat}, to_wire(seats_[seat]));
    }
    if (std::exchange(has_unsaved_progress_, false)) write_join(store_, id_, JoinPart::progress, to_wire(progress_));
}

const Member* JoinedRun::member(std::size_t seat) const {
    if (!coordinator_) return nullptr;
    const auto found = coordinator_->members().find(seat);
    return found != coordinator_->members().end() ? &found->second : nullptr;
}

bool JoinedRun::has_company() const {
    return std::ranges::any_of(seats_, [](const Participant& seat) { return !seat.gone; });
}

std::size_t JoinedRun::admit(const std::string& ticket_hash, Offer offer, bool may_retry) {
    // This takes long for many cases, and needs no lock: only this function ever sets the proposal.
    if (offer.proposal && listing_.proposal) {
        if (const auto found = differences(*listing_.proposal, *offer.proposal); !found.empty()) {
            throw UsageError(fmt::format("this host cannot join run {}: {}{}", id_, fmt::join(found, "; "),
                                         is_over_ ? ". That run is over: give another key for a new one" : ""));
        }
    }
    const std::scoped_lock lock(mutex_);
    const auto seat = seats_.size();
    change([&] {
        if (is_over_ && may_retry) retry(offer);
        add_seat(store_, ticket_hash, {id_, seat});
        seats_.push_back({.gpus = offer.arrival.machine.gpus, .joined_at = timestamp_now()});
        unsaved_seats_.insert(seat);
        if (is_over_) {
            seats_.back().gone = HostState::left;
            seats_.back().message = "the run was over when it came";
            seats_.back().member = {.name = offer.arrival.machine.host, .is_present = false};
        } else if (offer.proposal) {
            run_.provenance.modified = run_.provenance.modified || offer.arrival.machine.modified;
            coordinator_->welcome(seat, offer.arrival);
            if (!listing_.proposal) begin(std::move(*offer.proposal), offer.ci_attempt);
        }
    });
    return seat;
}

Admission JoinedRun::admission(std::size_t seat) {
    const std::scoped_lock lock(mutex_);
    const auto& known = seats_.at(seat).member;
    return {id_, progress_.attempt, known ? known->name : "", settings_->lease};
}

void JoinedRun::begin(Proposal proposal, std::size_t ci_attempt) {
    start_join(store_, id_);
    run_.started_at = timestamp_now();
    auto& planned = proposal.plan.suites;
    const auto suites = planned | std::views::transform(&PlannedSuite::suite) | std::ranges::to<std::vector>();
    auto histories = store_.histories(suites, run_.request);
    std::size_t index = 0;
    for (auto [suite, history] : std::views::zip(planned, histories)) {
        suite.uses_gpu = history.uses_gpu;
        for (auto& each : suite.cases) {
            const auto given = each.history.duration;
            each.index = index++;
            each.history = history.cases[each.name];
            if (given) each.history.duration = given;
        }
    }
    for (const auto& problem : proposal.problems) coordinator_->report_problem(problem);
    unsaved_events_.emplace_back(proposal.plan);
    coordinator_->begin(proposal.plan, now());
    listing_.proposal = std::move(proposal);
    write_join(store_, id_, JoinPart::listing, to_wire(listing_));
    progress_.ci_attempt = ci_attempt;
    has_unsaved_progress_ = true;
}

void JoinedRun::retry(const Offer& offer) {
    const bool was_cut_short = run_.status == RunStatus::interrupted || run_.status == RunStatus::error;
    const bool is_only_late = offer.ci_attempt != 0 && offer.ci_attempt <= progress_.ci_attempt && !was_cut_short;
    if (run_.status == RunStatus::passed || is_only_late || !offer.proposal) return;
    // A case that was suspected when the run lost its last host stays so.
    progress_ = {.attempt = progress_.attempt + 1,
                 .ci_attempt = offer.ci_attempt,
                 .setbacks = was_cut_short ? progress_.setbacks : std::vector<Setback>{},
                 .redos = begin_attempt(store_, run_)};
    for (auto& setback : progress_.setbacks) setback.blamed.clear();
    has_unsaved_progress_ = true;
    deserted_for_ = {};
    load();
    for (const auto& problem : offer.proposal->problems) coordinator_->report_problem(problem);
    unsaved_events_.emplace_back(Remark{fmt::format("attempt {} tried again what had gone wrong", progress_.attempt)});
}

Reply JoinedRun::exchange(std::size_t seat, Bulletin bulletin, const std::function<bool()>& host_is_gone) {
    std::unique_lock lock(mutex_);
    seats_.at(seat).silence = {};
    const auto employ = [&] {
        if (is_over_ || seats_[seat].gone || !member(seat)->lot.empty() || !coordinator_->employ(seat, now())) return;
        unsaved_seats_.insert(seat);
    };
    const bool wants_lot = bulletin.stance == Stance::free && member(seat) != nullptr;
    const auto is_idle = [&] { return wants_lot && !is_over_ && !is_broken_ && member(seat)->lot.empty(); };
    if (changes_anything(seat, bulletin)) {
        change([&] {
            hear(seat, bulletin);
            if (wants_lot) employ();
        });
    }
    if (is_idle()) {
        const auto moment = std::min<Duration>(std::chrono::seconds(1), settings_->lease / 4);
        changed_.wait_for(lock, moment, [&] { return !is_idle() || coordinator_->has_work(); });
        if (is_idle() && coordinator_->has_work() && !host_is_gone()) change(employ);
    }
    require_sound();
    if (is_over_) return {.end = run_};

    Reply reply{.joined = coordinator_->members().size(),
                .present = static_cast<std::size_t>(
                    std::ranges::count_if(coordinator_->members() | std::views::values, &Member::is_present))};
    if (const auto* known = member(seat)) {
        const bool is_current = !known->lot.empty() && known->lots == bulletin.lot;
        if (is_current) coordinator_->take(seat, Heartbeat{.oldest_case = bulletin.oldest_case}, now());
        reply.lot = known->lots;
        reply.revoked = bulletin.stance == Stance::working && !is_current;
        if (wants_lot && !known->lot.empty()) reply.assignment = coordinator_->assignment(seat);
    }
    return reply;
}

/// A bulletin that only renews the lease needs no transaction.
bool JoinedRun::changes_anything(std::size_t seat, const Bulletin& bulletin) const {
    if (is_over_) return false;
    if (seats_[seat].gone || bulletin.stance == Stance::leaving) return true;
    const auto* known = member(seat);
    if (known == nullptr || known->lot.empty()) return false;
    return bulletin.stance == Stance::free || !bulletin.results.empty() || !bulletin.problems.empty() ||
           !bulletin.remarks.empty() || !bulletin.properties.empty() || !bulletin.children.empty();
}

void JoinedRun::hear(std::size_t seat, Bulletin& bulletin) {
    unsaved_seats_.insert(seat);
    const auto* known = member(seat);
    if (std::exchange(seats_[seat].gone, {})) {
        seats_[seat].message.clear();
        if (known != nullptr) coordinator_->welcome_back(seat);
    }
    if (known != nullptr && known->lots == bulletin.lot && bulletin.serial > seats_[seat].serial) {
        const auto take_all = [&](auto& reports) {
            for (auto& report : reports) coordinator_->take(seat, std::move(report), now());
        };
        take_all(bulletin.results);
        take_all(bulletin.properties);
        take_all(bulletin.problems);
        take_all(bulletin.remarks);
        take_all(bulletin.children);
        if (bulletin.stance == Stance::free) coordinator_->take(seat, PartDone{}, now());
        if (coordinator_->has_work()) changed_.notify_all();
    }
    seats_[seat].serial = std::max(seats_[seat].serial, bulletin.serial);
    if (bulletin.stance != Stance::leaving) return;

    const auto& [error, wrong_call] = bulletin.departure;
    lose(seat, HostState::left, error.empty() ? "it was stopped" : error);
    if (coordinator_->is_done() || (known != nullptr && has_company())) return;
    end(error.empty()
            ? Conclusion{RunStatus::interrupted, exit_status::machine_fault, "the run was interrupted"}
            : Conclusion{RunStatus::error, wrong_call ? exit_status::wrong_call : exit_status::machine_fault, error});
}

void JoinedRun::lose(std::size_t seat, HostState how, const std::string& message) {
    seats_[seat].gone = how;
    seats_[seat].message = message;
    unsaved_seats_.insert(seat);
    const auto* known = member(seat);
    if (known == nullptr) return;
    if (!known->lot.empty()) {
        unsaved_events_.emplace_back(Remark{fmt::format("the host {} {} before its cases were over: {}", known->name,
                                                        how == HostState::lost ? "was lost" : "left", message)});
    }
    coordinator_->lose(seat, message, how == HostState::lost);
    progress_.setbacks = coordinator_->worklist().setbacks();
    has_unsaved_progress_ = true;
    changed_.notify_all();
}

void JoinedRun::pass_time(Duration time) {
    const std::scoped_lock lock(mutex_);
    if (is_over_ || is_broken_) return;
    for (std::size_t seat = 0; seat < seats_.size() && !is_over_; ++seat) {
        seats_[seat].silence += time;
        if (seats_[seat].gone || seats_[seat].silence <= settings_->lease) continue;
        change([&] { lose(seat, HostState::lost, "it was silent for " + format_duration(settings_->lease)); });
    }
    deserted_for_ = has_company() ? Duration{} : deserted_for_ + time;
    if (is_over_ || deserted_for_ <= leases_until_abandoned * settings_->lease) return;
    change([&] { end(Conclusion{RunStatus::interrupted, exit_status::machine_fault, "all its hosts were lost"}); });
}

void JoinedRun::cancel() {
    const std::scoped_lock lock(mutex_);
    if (!is_over_) change([&] { end(stopped_by(0)); });
}

void JoinedRun::end(const std::optional<Conclusion>& conclusion) {
    coordinator_->close(conclusion ? conclusion->message : Coordinator::fail_fast_reason);
    for (std::size_t seat = 0; seat < seats_.size(); ++seat) {
        if (seats_[seat].gone) continue;
        seats_[seat].gone = HostState::left;
        unsaved_seats_.insert(seat);
    }
    save();
    store_.finish_run(id_, conclusion ? *conclusion : conclude());
    run_ = store_.find_run(id_).value();
    is_over_ = true;
    has_untold_end_ = true;
    changed_.notify_all();
}

Conclusion JoinedRun::conclude() {
    const auto run = store_.find_run(id_).value();
    Tally tally(run.request);
    for (const auto& problem : run.problems) tally.add(problem);
    QuarantineReview review(store_, run.request, listing_.proposal->quarantine);
    review.observe(run.provenance);
    for (auto& stored : store_.results({.run = run.id, .with_logs = false})) {
        const Event event = std::move(stored.result);
        tally.add(event);
        review.observe(event);
    }
    for (const auto& remark : review.remarks()) store_.add_remark(id_, remark.text);
    return hold_to_baseline(store_, run.id, run.request, tally.conclude(listing_.proposal->matched, run.total));
}

std::string JoinedRun::oldest_case(std::size_t seat) {
    const std::scoped_lock lock(mutex_);
    const auto* known = member(seat);
    return known != nullptr ? known->oldest_case : "";
}

} // namespace testd
