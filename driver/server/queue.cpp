#include "server/queue.hpp"

#include "execution/execute.hpp"
#include "model/error.hpp"
#include "model/text.hpp"

#include <csignal>
#include <iostream>

namespace testd {

Queue::Queue(const std::string& store_path) : store_(store_path) {
    store_.recover();
    thread_ = std::thread([this] { work(); });
}

Queue::~Queue() {
    shut_down(SIGTERM);
    thread_.join();
}

RunId Queue::submit(Store& store, RunRequest request) {
    request = admit(store, std::move(request));
    const auto id = store.create_run(request);
    std::unique_lock lock(mutex_);
    if (finished_) {
        const auto conclusion = stopped_by(shutdown_signal_);
        lock.unlock();
        store.finish_run(id, conclusion);
    } else {
        waiting_.push_back({id, std::move(request)});
        changed_.notify_all();
    }
    return id;
}

bool Queue::cancel(Store& store, RunId id) {
    {
        const std::scoped_lock lock(mutex_);
        if (control_ && id == current_) {
            control_->request_stop(0);
            return true;
        }
        if (std::erase_if(waiting_, [&](const Entry& entry) { return entry.id == id; }) == 0) return false;
    }
    store.finish_run(id, stopped_by(0));
    announce_change();
    return true;
}

void Queue::shut_down(int signal) {
    const std::scoped_lock lock(mutex_);
    shutdown_signal_ = signal;
    if (control_) control_->request_stop(signal);
    changed_.notify_all();
}

bool Queue::finished() {
    const std::scoped_lock lock(mutex_);
    return finished_;
}

std::uint64_t Queue::changes() {
    const std::scoped_lock lock(mutex_);
    return changes_;
}

void Queue::wait_for_change(std::uint64_t seen, Duration limit) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, limit, [&] { return changes_ != seen || finished_; });
}

void Queue::announce_change() {
    const std::scoped_lock lock(mutex_);
    ++changes_;
    changed_.notify_all();
}

void Queue::work() {
    std::unique_lock lock(mutex_);
    while (true) {
        changed_.wait(lock, [this] { return shutdown_signal_ != 0 || !waiting_.empty(); });
        if (waiting_.empty()) break;
        const auto entry = std::move(waiting_.front());
        waiting_.pop_front();
        current_ = entry.id;
        try {
            auto& control = control_.emplace();
            if (shutdown_signal_ != 0) control.request_stop(shutdown_signal_);
            lock.unlock();
            execute(store_, entry.id, entry.request, control, {.on_commit = [this] { announce_change(); }});
            lock.lock();
        } catch (const std::exception& error) {
            std::cerr << "gpu-testd: run " << entry.id << ": " << printable(error.what()) << '\n';
            if (!lock.owns_lock()) lock.lock();
            unsaved_[entry.id] = error.what();
            ++changes_;
            changed_.notify_all();
        }
        control_.reset();
    }
    finished_ = true;
    changed_.notify_all();
}

std::optional<Run> Queue::find_run(Store& store, RunId id) {
    auto run = store.find_run(id);
    const std::scoped_lock lock(mutex_);
    if (const auto found = unsaved_.find(id); run && found != unsaved_.end()) {
        run->status = RunStatus::error;
        run->exit_status = exit_status::machine_fault;
        run->message = found->second;
    }
    return run;
}

} // namespace testd
