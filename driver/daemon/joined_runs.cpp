#include "daemon/joined_runs.hpp"

#include "daemon/gate.hpp"
#include "http/digest.hpp"
#include "model/error.hpp"
#include "process/random.hpp"

namespace testd {
namespace {

JoinKey key_of(const Offer& offer) { return {offer.request.placement.join, offer.request.filing.project}; }

void check_offer(const std::string& ticket, const Offer& offer) {
    constexpr std::size_t longest = 256;
    const auto& machine = offer.arrival.machine;
    if (ticket.size() < 32) throw UsageError("a ticket is 32 or more random letters");
    if (const auto size = offer.request.placement.join.size(); size == 0 || size > longest)
        throw UsageError(fmt::format("the key of a joined run has 1 to {} bytes", longest));
    if (machine.project.empty()) throw UsageError("the run names no project");
    if (offer.proposal && (machine.host.empty() || machine.host.size() > longest || machine.host.contains(',')))
        throw UsageError(fmt::format("the name of a host has 1 to {} bytes, and no comma", longest));
}

void check_bulletin(const Bulletin& bulletin) {
    constexpr std::size_t most_children = std::size_t{1} << 22U;
    const auto check = [](const auto& record, Duration length) {
        const auto is_sound = [](Duration time) { return time >= Duration{} && time < std::chrono::years(1); };
        if (!is_sound(record.started) || !is_sound(length) || record.child >= most_children)
            throw UsageError("a result has an impossible time, or number of a child");
    };
    for (const auto& result : bulletin.results) {
        if (result.deciding >= std::max(result.attempts.size(), 1UZ))
            throw UsageError("a result is decided by an attempt that it lacks");
        for (const auto& attempt : result.attempts) check(attempt, attempt.duration);
    }
    for (const auto& life : bulletin.children) check(life, life.ended);
}

} // namespace

JoinedRuns::JoinedRuns(JoinSettings settings, StorePool& readers) : settings_(std::move(settings)), readers_(&readers) {
    for (const auto id : open_joins(*readers.lease())) loaded_[id] = nullptr;
    clock_ = std::jthread([this](const std::stop_token& stop) { keep_time(stop); });
}

std::shared_ptr<JoinedRun> JoinedRuns::load(RunId id) {
    const std::scoped_lock lock(mutex_);
    auto& run = loaded_[id];
    if (!run || run->is_broken()) run = std::make_shared<JoinedRun>(settings_, id);
    return run;
}

std::shared_ptr<JoinedRun> JoinedRuns::find(RunId id) {
    const std::scoped_lock lock(mutex_);
    const auto found = loaded_.find(id);
    return found != loaded_.end() ? found->second : nullptr;
}

/// The latest run of the key, or nothing if a new one is needed. That is so if the latest is over and was of another
/// commit, as for a nightly job with a fixed key, or if it could not list its cases.
std::optional<RunId> JoinedRuns::run_to_join(const Offer& offer) {
    const auto store = readers_->lease();
    const auto id = find_join(*store, key_of(offer));
    const auto run = id ? store->find_run(*id) : std::nullopt;
    if (!run || !is_over(run->status)) return id;
    const auto& commit = offer.arrival.machine.commit;
    const bool has_moved = !commit.empty() && !run->provenance.commit.empty() && commit != run->provenance.commit;
    const bool was_listed =
        run->total > 0 && !std::ranges::contains(run->problems, ProblemKind::listing, &Problem::kind);
    return has_moved || !was_listed ? std::nullopt : id;
}

RunId JoinedRuns::open_run(const Offer& offer, const std::string& token) const {
    Run run{.uid = random_hex(),
            .origin = Origin::reported,
            .request = offer.request,
            .provenance = offer.arrival.machine,
            .created_at = timestamp_now()};
    run.request.filing.project = run.provenance.project;
    run.request.selection.rerun_failed = false;
    run.provenance.host.clear();
    run.provenance.gpus.clear();
    run.provenance.commits = offer.commits;
    Store store(settings_.store_path);
    Transaction transaction(store.database(), Transaction::Mode::durable);
    const auto id = add_join(store, run, key_of(offer), token.empty() ? "" : stored_hash(token));
    write_join(store, id, JoinPart::listing, to_wire(JoinListing{.upload = offer.upload}));
    std::array<Event, 1> source{std::move(run.provenance)};
    RunWriter(store, id).write(source);
    transaction.commit();
    return id;
}

Admission JoinedRuns::join(const std::string& ticket, Offer offer, std::optional<RunId> only) {
    check_offer(ticket, offer);
    if (only && !offer.proposal) throw HttpError(403, "the token of a run cannot open another");
    // The token is derived from the ticket, so a call that is sent again gets the same token.
    const auto token = offer.proposal ? "" : hmac_sha256(ticket, "the run's token");
    const auto hash = sha256(ticket);
    const std::scoped_lock lock(door_);
    auto id = only;
    const auto seat = find_seat(*readers_->lease(), hash);
    if (seat && only && seat->run != only) throw HttpError(403, "the token is good for another run");
    if (seat) id = seat->run;
    if (!id && offer.proposal) id = run_to_join(offer);
    if (!id) id = open_run(offer, token);
    const auto run = load(*id);
    auto admission = run->admission(seat ? seat->number : run->admit(hash, std::move(offer), !only));
    admission.token = token;
    return admission;
}

SeatNumber JoinedRuns::seat_of(const std::string& ticket, std::optional<RunId> only) {
    const auto seat = find_seat(*readers_->lease(), sha256(ticket));
    if (!seat || (only && seat->run != only)) throw HttpError(404, "the daemon knows no run that this host has joined");
    return *seat;
}

Reply JoinedRuns::exchange(SeatNumber seat, Bulletin bulletin, const std::function<bool()>& host_is_gone) {
    check_bulletin(bulletin);
    return load(seat.run)->exchange(seat.number, std::move(bulletin), host_is_gone);
}

void JoinedRuns::cancel(RunId id) { load(id)->cancel(); }

RunHosts JoinedRuns::hosts(RunId id) {
    const auto [seats, progress] = [&] {
        const auto store = readers_->lease();
        return std::pair(read_seats(*store, id), read_progress(*store, id));
    }();
    const auto live = find(id);
    RunHosts hosts{.attempt = progress.attempt};
    for (std::size_t number = 0; number < seats.size(); ++number) {
        auto seat = from_wire<Participant>(seats[number]);
        if (!seat.member) continue;
        hosts.hosts.push_back(
            {.name = seat.member->name,
             .state = seat.gone.value_or(seat.member->lot.empty() ? HostState::waiting : HostState::working),
             .gpus = std::move(seat.gpus),
             .joined_at = seat.joined_at,
             .cases = seat.member->verdicts,
             .current_case = live ? live->oldest_case(number) : "",
             .message = std::move(seat.message)});
    }
    return hosts;
}

void JoinedRuns::keep_time(const std::stop_token& stop) {
    const auto tick = std::min<Duration>(std::chrono::milliseconds(250), settings_.lease / 10);
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex_);
    // Time counts in ticks, so a daemon that was suspended or stalled blames no host for it.
    while (!stopped.wait_for(lock, stop, tick, [&] { return stop.stop_requested(); })) {
        // Finished runs are unloaded, unless a call is using one: that may be about to open it again.
        std::erase_if(loaded_, [](const auto& entry) {
            return entry.second && entry.second->has_ended() && entry.second.use_count() == 1;
        });
        const std::vector ids(std::from_range, std::views::keys(loaded_));
        lock.unlock();
        for (const auto id : ids) {
            try {
                load(id)->pass_time(tick);
                if (id == ids.back()) move_log(*readers_->lease());
            } catch (const std::exception&) { // NOLINT(bugprone-empty-catch): its hosts are told, and it is tried again
            }
        }
        lock.lock();
    }
}

} // namespace testd
