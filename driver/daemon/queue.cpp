#include "daemon/queue.hpp"

#include "execution/baseline.hpp"
#include "execution/execute.hpp"
#include "http/digest.hpp"
#include "http/files.hpp"
#include "http/finally.hpp"
#include "model/error.hpp"
#include "model/json.hpp"
#include "model/secrets.hpp"
#include "model/text.hpp"
#include "projects/building.hpp"
#include "projects/git.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <csignal>

namespace testd {
namespace {

constexpr std::size_t max_waiting = 10'000;
constexpr std::size_t max_key_bytes = 256;

/// The values of variables are left out: a short one could be found again from its hash.
std::string digest_of(Submission submission) {
    Secrets(submission.request).hide_in(submission.request);
    for (auto& variable : submission.request.selection.environment)
        variable.resize(std::min(variable.size(), variable.find('=')));
    return sha256(encode(submission));
}

/// What the depot keeps for a queued run: its variables and, if its arguments hold secrets that the store will mask,
/// the whole request as a last entry "=JSON".
std::vector<std::string> secrets_of(const RunRequest& request) {
    auto hidden = request;
    Secrets(request).hide_in(hidden);
    auto entries = request.selection.environment;
    if (encode(hidden) != encode(request)) entries.push_back("=" + encode(request));
    return entries;
}

/// Whether the store will lack only the text of the request's settings, and that names and holds no secret.
bool hides_only_plain_settings(RunRequest request) {
    auto text = std::exchange(request.selection.settings.text, "");
    // In "--db-pass" only the whole name marks a secret.
    auto joined = text;
    std::ranges::replace_if(joined, [](char letter) { return letter == '-' || letter == '.'; }, '_');
    return !text.empty() && secrets_of(request).empty() && std::ranges::none_of(words_in(text), names_secret) &&
           std::ranges::none_of(words_in(joined), names_secret) && !Secrets(request).hide_in(text);
}

void restore_secrets(std::vector<std::string> entries, RunRequest& request) {
    if (!entries.empty() && entries.back().starts_with('=')) {
        request = decode<RunRequest>(entries.back().substr(1));
        entries.pop_back();
    }
    request.selection.environment = std::move(entries);
}

void check_environment(const std::vector<std::string>& environment) {
    for (const auto& variable : environment) {
        const auto equals = variable.find('=');
        require(equals != 0 && equals != std::string::npos && !variable.contains('\0'),
                "each entry of \"env\" must be NAME=VALUE, with no NUL");
        require(!variable.starts_with("GPU_TESTD_TOKEN="), "no child may have GPU_TESTD_TOKEN");
    }
}

} // namespace

Queue::Queue(QueueSettings settings, Depot& depot, News& news, std::function<void(const Run&)> on_end)
    : settings_(std::move(settings)), depot_(&depot), news_(&news), on_end_(std::move(on_end)) {
    Store store(settings_.store_path);
    store.recover();
    depot.sweep(store);
    for (const auto id : open_submissions(store)) {
        if (const auto run = store.find_run(id); run && run->status == RunStatus::queued)
            waiting_.insert(place_of(*run));
    }
    while (workers_.size() < settings_.max_runs) workers_.emplace_back([this] { work(); });
}

Queue::~Queue() {
    interrupt(SIGTERM);
    for (auto& worker : workers_) worker.join();
}

RunRequest Queue::admit_submission(Store& store, Submission submission) {
    auto& request = submission.request;
    check_environment(request.selection.environment);
    require(request.placement.priority >= -max_priority && request.placement.priority <= max_priority,
            fmt::format("the priority must be from -{0} to {0}", max_priority));
    require(request.selection.shard.key.empty(),
            "a shard key joins runs that were made elsewhere: use it with 'run --report-to'");
    require(request.placement.join.empty(), "a submitted run is executed by the daemon: to join one, use 'run --join'");
    require(!request.placement.slurm.enabled || settings_.slurm.enabled, "this daemon was not started with --slurm");
    require(!request.selection.changed || !settings_.slurm.enabled, "--changed does not work on a daemon with --slurm");
    request.placement.slurm = settings_.slurm;
    if (submission.upload.empty()) return admit(store, std::move(request));

    // The rest is checked when the files are there.
    require(depot_->find_upload(submission.upload).has_value(), "there is no upload " + submission.upload);
    require(!request.selection.builds, "an upload has no source to build: build it before it is packed");
    check_limits(request);
    require(!request.selection.targets.empty(), "no target was given");
    for (const auto& target : request.selection.targets) {
        require(stays_inside(target), fmt::format("the target {} must be a relative path within the upload", target));
    }
    if (auto& origin = request.selection.settings.upload_folder; origin.empty())
        origin = request.selection.directory.empty() ? "." : request.selection.directory;
    if (request.filing.project.empty()) request.filing.project = "upload";
    check_baseline(store, request);
    name_environment(request.selection);
    return std::move(request);
}

Stored Queue::submit(Store& store, std::string_view json, const std::string& key) {
    require(key.size() <= max_key_bytes, fmt::format("an idempotency key may have at most {} bytes", max_key_bytes));
    // The same call must find the same run, though the settings have changed since.
    const Receipt receipt{key, digest_of(decode<Submission>(json, OtherKeys::refused))};
    if (const auto earlier = redeem(store, receipt)) return {.id = *earlier, .is_new = false};
    if (const std::scoped_lock lock(mutex_); waiting_.size() >= max_waiting) {
        throw HttpError(503, fmt::format("the queue is full: {} runs are waiting", max_waiting));
    }

    auto submission = settle_submission(json, *depot_, settings_.apply_settings);
    Belongings belongings{.upload = submission.upload};
    const auto commits = std::move(submission.commits);
    const auto request = admit_submission(store, std::move(submission));
    belongings.secrets = depot_->keep_secrets(secrets_of(request));
    const bool asks_git = belongings.upload.empty() && request.filing.branch.empty();
    const auto branch = asks_git ? find_revision({request.selection.directory}).branch : "";
    Stored stored{.is_new = false};
    const Finally unless_queued([&] {
        if (!stored.is_new) depot_->release(0, belongings);
    });
    stored = enqueue(store, request, belongings, receipt);
    if (stored.is_new) {
        if (!commits.empty()) store.place_run(stored.id, commits);
        if (!branch.empty()) store.expect_branch(stored.id, branch);
        const std::scoped_lock lock(mutex_);
        waiting_.insert(place_of({.id = stored.id, .request = request, .created_at = timestamp_now()}));
        changed_.notify_one();
    }
    return stored;
}

bool Queue::cancel(Store& store, RunId id) {
    std::unique_lock lock(mutex_);
    if (const auto found = running_.find(id); found != running_.end()) {
        found->second.request_stop(0);
        return true;
    }
    const auto found = std::ranges::find(waiting_, id, &Place::second);
    if (found == waiting_.end()) return false;
    auto place = waiting_.extract(found);
    lock.unlock();
    try {
        store.finish_run(id, stopped_by(0));
    } catch (const StoreError&) {
        lock.lock();
        waiting_.insert(std::move(place));
        changed_.notify_one();
        throw;
    }
    depot_->release(id, belongings_of(store, id));
    news_->announce(id);
    on_end_(store.find_run(id).value());
    return true;
}

void Queue::drain() {
    const std::scoped_lock lock(mutex_);
    draining_ = true;
    changed_.notify_all();
}

void Queue::interrupt(int signal) {
    drain();
    const std::scoped_lock lock(mutex_);
    for (auto& [id, control] : running_) control.request_stop(signal);
}

void Queue::save_ends(Store& store) {
    for (std::unique_lock lock(mutex_); !unsaved_.empty();) {
        const auto [id, conclusion] = *unsaved_.begin();
        lock.unlock();
        store.finish_run(id, conclusion);
        depot_->release(id, belongings_of(store, id));
        lock.lock();
        unsaved_.erase(id);
    }
}

Queue::Contents Queue::contents() {
    Contents contents;
    const std::scoped_lock lock(mutex_);
    for (const auto& [id, control] : running_) contents.running.push_back(id);
    for (const auto& [time, id] : waiting_) contents.waiting.push_back(id);
    return contents;
}

void Queue::work() {
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [this] { return draining_ || !waiting_.empty(); });
        if (draining_) return;
        const auto id = waiting_.extract(waiting_.begin()).value().second;
        try {
            auto& control = running_[id];
            lock.unlock();
            execute_run(id, control);
            // What a large run has freed would otherwise stay with this thread's part of the heap.
            malloc_trim(0);
            lock.lock();
        } catch (const std::exception& error) {
            std::fputs(fmt::format("gpu-testd: run {}: {}\n", id, printable_line(error.what())).c_str(), stderr);
            if (!lock.owns_lock()) lock.lock();
            unsaved_[id] = {RunStatus::error, exit_status::machine_fault, error.what()};
            on_end_({.id = id, .status = RunStatus::error});
        }
        running_.erase(id);
        news_->announce(id);
    }
}

void Queue::execute_run(RunId id, Control& control) {
    Store store(settings_.store_path);
    const auto belongings = belongings_of(store, id);
    if (!claim(store, id)) return;
    news_->announce(id);
    const Finally release([&] { depot_->release(id, belongings); });

    auto request = store.find_run(id).value().request;
    try {
        restore_secrets(depot_->take_secrets(belongings.secrets), request);
        if (auto& selection = request.selection; !belongings.upload.empty()) {
            if (hides_only_plain_settings(request))
                depot_->keep_settings(id, belongings.upload, selection.settings.text);
            selection.directory = depot_->unpack(id, belongings.upload, selection.directory);
        }
        build_targets(request.selection, control);
    } catch (const std::exception& error) {
        store.finish_run(id, ended_by(error, request));
        on_end_(store.find_run(id).value());
        return;
    }
    if (control.stopping()) {
        store.finish_run(id, stopped_by(control.signal()));
    } else {
        execute(store, id, request, control, {.on_commit = [&] { news_->announce(id); }});
    }
    on_end_(store.find_run(id).value());
}

std::optional<Run> Queue::find_run(Store& store, RunId id) {
    auto run = store.find_run(id);
    const std::scoped_lock lock(mutex_);
    if (const auto found = unsaved_.find(id); run && !is_over(run->status) && found != unsaved_.end()) {
        run->status = found->second.status;
        run->exit_status = found->second.exit_status;
        run->message = found->second.message;
    }
    return run;
}

} // namespace testd
