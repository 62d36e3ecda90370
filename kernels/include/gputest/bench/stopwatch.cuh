// Times the cold samples of a batch: by the device's records of the work itself, or failing that, by events around it.
#pragma once

#include "gputest/bench/activity.hpp"
#include "gputest/detail/handles.hpp"

#include <optional>

namespace gputest {
namespace detail {

inline double seconds_between(const owned_event& start, const owned_event& stop) {
    float milliseconds = 0;
    GPUTEST_CUDA_TRY(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()));
    return milliseconds * 1e-3;
}

/// Each sample is enclosed in memsets of these unusual sizes, by which its start and end are found among CUPTI's
/// records.
struct marks {
    static constexpr int value = 0xa5;
    static constexpr std::size_t open_bytes = 256 * 17;
    static constexpr std::size_t close_bytes = 256 * 19;
    std::size_t flush_bytes; ///< The flush opens a sample too.
};

/// Each sample lasts from the start of its first piece of work to the end of its last. One with none is left out.
inline std::vector<double> spans_between(const std::vector<activity>& records, const marks& sizes) {
    std::vector<double> spans;
    bool open = false;
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    for (const auto& record : records) {
        const auto mark =
            record.kind == activity::fill && (record.fill_value & 0xffU) == marks::value ? record.fill_bytes : 0;
        if (mark == marks::close_bytes && open && end > 0) spans.push_back(static_cast<double>(end - start) * 1e-9);
        if (mark == marks::close_bytes || mark == marks::open_bytes || mark == sizes.flush_bytes) {
            open = mark != marks::close_bytes;
            end = 0;
        } else {
            if (end == 0) start = record.start_ns;
            end = std::max(end, record.end_ns);
        }
    }
    return spans;
}

class stopwatch {
public:
    stopwatch(cudaStream_t stream, std::size_t cache_bytes)
        : stream_(stream), marks_{cache_bytes + (256 * 23)}, buffer_(allocate<char>(marks_.flush_bytes)) {
        if (!recorder_->working()) recorder_.reset();
        // A first round loads what the marks need, and shows whether records do come.
        flush_cache();
        start();
        fill(1);
        stop();
        GPUTEST_CUDA_TRY(cudaStreamSynchronize(stream));
        if (take().empty()) recorder_.reset();
    }

    [[nodiscard]] bool uses_events() const { return !recorder_; }

    void flush_cache() { fill(marks_.flush_bytes); }

    /// For a sample that starts straight after the flush.
    void start_after_flush() {
        if (uses_events()) start();
    }

    void start() {
        if (!uses_events()) {
            fill(marks::open_bytes);
            return;
        }
        while (events_.size() < (2 * stopped_) + 2) events_.push_back(make_event());
        GPUTEST_CUDA_TRY(cudaEventRecord(events_[2 * stopped_].get(), stream_));
        started_ = true;
    }

    void stop() {
        if (!uses_events()) fill(marks::close_bytes);
        if (std::exchange(started_, false))
            GPUTEST_CUDA_TRY(cudaEventRecord(events_[(2 * stopped_++) + 1].get(), stream_));
    }

    /// The samples since the last call. The stream must be idle.
    std::vector<double> take() {
        if (!uses_events()) {
            const auto records = activity_recorder::take();
            operations_ = records.size();
            return spans_between(records, marks_);
        }
        std::vector<double> spans(std::exchange(stopped_, 0));
        for (std::size_t index = 0; index < spans.size(); ++index) {
            spans[index] = seconds_between(events_[2 * index], events_[(2 * index) + 1]);
        }
        return spans;
    }

    /// How many operations the device ran for the last `take`, or 0 if that is unknown.
    [[nodiscard]] std::size_t operations() const { return uses_events() ? 0 : operations_; }

private:
    void fill(std::size_t bytes) { GPUTEST_CUDA_TRY(cudaMemsetAsync(buffer_.get(), marks::value, bytes, stream_)); }

    cudaStream_t stream_;
    marks marks_;
    device_memory<char> buffer_;
    std::optional<activity_recorder> recorder_{std::in_place};
    std::size_t operations_ = 0;
    std::vector<owned_event> events_;
    std::size_t stopped_ = 0;
    bool started_ = false;
};

} // namespace detail

/// A launcher that takes one of these has only what it enqueues between `start` and `stop` timed.
class timer_region {
public:
    explicit timer_region(detail::stopwatch* stopwatch) : stopwatch_(stopwatch) {}

    void start() {
        if (stopwatch_ != nullptr) stopwatch_->start();
    }
    void stop() {
        if (stopwatch_ != nullptr) stopwatch_->stop();
    }

private:
    detail::stopwatch* stopwatch_;
};

} // namespace gputest
