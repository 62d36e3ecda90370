#include "store/recorder.hpp"

#include "model/rough_size.hpp"

namespace testd {
namespace {

constexpr std::size_t max_unsaved_bytes = std::size_t{8} << 20U;

/// Results that come quickly share a transaction.
constexpr auto commit_interval = std::chrono::milliseconds(10);

} // namespace

Recorder::Recorder(Store& store, RunId run, std::function<void()> on_commit)
    : writer_(store, run), on_commit_(std::move(on_commit)),
      thread_([this](const std::stop_token& closing) { work(closing); }) {}

void Recorder::add(Event event) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return unsaved_bytes_ < max_unsaved_bytes || error_; });
    if (error_) std::rethrow_exception(error_);
    if (std::holds_alternative<Heartbeat>(event)) return;
    unsaved_bytes_ += rough_size(event);
    unsaved_.push_back(std::move(event));
    if (unsaved_.size() == 1 || unsaved_bytes_ >= max_unsaved_bytes) changed_.notify_all();
}

void Recorder::close() {
    thread_ = {};
    if (error_) std::rethrow_exception(error_);
}

void Recorder::work(const std::stop_token& closing) {
    std::vector<Event> events;
    std::unique_lock lock(mutex_);
    while (!error_) {
        changed_.wait(lock, closing, [this] { return !unsaved_.empty(); });
        if (unsaved_.empty()) return;
        events.swap(unsaved_);
        unsaved_bytes_ = 0;
        changed_.notify_all();

        lock.unlock();
        std::exception_ptr error;
        try {
            writer_.write(events);
            on_commit_();
        } catch (...) {
            error = std::current_exception();
        }
        events.clear();
        lock.lock();

        error_ = error;
        changed_.notify_all();
        changed_.wait_for(lock, closing, commit_interval, [this] { return unsaved_bytes_ >= max_unsaved_bytes; });
    }
}

} // namespace testd
