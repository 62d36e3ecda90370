// Timers for the host and for a stream, and named regions that become measurements of a case.
#pragma once

#include "gputest/detail/framework.hpp"
#include "gputest/detail/handles.hpp"
#include "gputest/detail/harness.hpp"

#if __has_include(<nvtx3/nvToolsExt.h>)
#include <nvtx3/nvToolsExt.h>
#define GPUTEST_HAS_NVTX
#endif

#include <chrono>
#include <cstdint>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace gputest {

using duration = std::chrono::duration<double>;

/// The device of work that runs on the host.
inline constexpr int host_device = -1;

/// Says that some work begins. The `end_event` with the same id says that it has ended, or for a stream, that all of
/// it has been enqueued.
struct begin_event {
    std::string name;
    int device = host_device;
    std::uint64_t id = 0;
    cudaStream_t stream = nullptr;
};

struct end_event {
    std::string name;
    int device = host_device;
    std::uint64_t id = 0;
};

namespace detail {

/// Lets `Timer` be driven by events. One from elsewhere would give a time that means nothing, so it aborts.
template <class Timer>
class event_driven {
public:
    void start(const begin_event& event) {
        if (event.device != device_) abort_for(event.name, "begins on another device than the timer's");
        if (event.stream != stream_) abort_for(event.name, "begins on another stream than the timer's");
        began_ = event;
        static_cast<Timer&>(*this).start();
    }

    void stop(const end_event& event) {
        if (!began_ || event.id != began_->id || event.device != device_) {
            abort_for(event.name, "is not the end of the event that started the timer");
        }
        static_cast<Timer&>(*this).stop();
    }

    /// The event that last started it.
    [[nodiscard]] const std::optional<begin_event>& event() const { return began_; }
    [[nodiscard]] int device() const { return device_; }
    [[nodiscard]] cudaStream_t stream() const { return stream_; }

private:
    friend Timer;
    event_driven(int device, cudaStream_t stream) : device_(device), stream_(stream) {}

    [[noreturn]] static void abort_for(const std::string& name, const char* complaint) {
        std::fprintf(stderr, "gputest: the event '%s' %s\n", name.c_str(), complaint);
        std::abort();
    }

    int device_;
    cudaStream_t stream_;
    std::optional<begin_event> began_;
};

} // namespace detail

class host_timer : public detail::event_driven<host_timer> {
public:
    host_timer() : event_driven(host_device, nullptr) {}

    using event_driven::start;
    using event_driven::stop;

    void start() {
        stop_.reset();
        start_ = clock::now();
    }

    void stop() { stop_ = clock::now(); }

    [[nodiscard]] duration elapsed() const {
        GPUTEST_EXPECTS(start_ && stop_, "a timer must be started and stopped before it is read");
        return *stop_ - *start_;
    }

private:
    using clock = std::chrono::steady_clock;
    std::optional<clock::time_point> start_;
    std::optional<clock::time_point> stop_;
};

/// Times what is enqueued on a stream of the current device. Only `elapsed` waits.
class stream_timer : public detail::event_driven<stream_timer> {
public:
    explicit stream_timer(cudaStream_t stream = nullptr) : event_driven(detail::current_device(), stream) {}

    using event_driven::start;
    using event_driven::stop;

    void start() {
        GPUTEST_CUDA_TRY(cudaEventRecord(start_.get(), stream()));
        records_ = 1;
    }

    void stop() {
        GPUTEST_CUDA_TRY(cudaEventRecord(stop_.get(), stream()));
        if (records_ == 1) records_ = 2;
    }

    [[nodiscard]] duration elapsed() const {
        GPUTEST_EXPECTS(records_ == 2, "a timer must be started and stopped before it is read");
        float milliseconds = 0;
        GPUTEST_CUDA_TRY(cudaEventSynchronize(stop_.get()));
        GPUTEST_CUDA_TRY(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()));
        return std::chrono::duration<double, std::milli>(milliseconds);
    }

private:
    detail::owned_event start_ = detail::make_event();
    detail::owned_event stop_ = detail::make_event();
    int records_ = 0;
};

/// A stream timer that also reports how long the host took to enqueue the work.
class launch_timer : public detail::event_driven<launch_timer> {
public:
    explicit launch_timer(cudaStream_t stream = nullptr)
        : event_driven(detail::current_device(), stream), on_stream_(stream) {}

    using event_driven::start;
    using event_driven::stop;

    void start() {
        on_stream_.start();
        on_host_.start();
    }

    void stop() {
        on_host_.stop();
        on_stream_.stop();
    }

    [[nodiscard]] duration elapsed() const { return on_stream_.elapsed(); }
    [[nodiscard]] duration launch_time() const { return on_host_.elapsed(); }

private:
    stream_timer on_stream_;
    host_timer on_host_;
};

namespace detail {

inline void report_region(const std::string& name, duration time) {
    if (!tell_driver(name.c_str(), time.count(), "s")) std::printf("%s: %.6g s\n", name.c_str(), time.count());
}

/// Regions on streams, which are read when the case ends so that they never make it wait.
struct unread_regions {
    std::mutex mutex;
    std::vector<std::pair<std::string, stream_timer>> all;
};

GPUTEST_SHARED inline unread_regions regions;

inline void report_regions() {
    const std::scoped_lock lock(regions.mutex);
    for (const auto& [name, timer] : std::exchange(regions.all, {})) {
        try {
            report_region(name, timer.elapsed());
        } catch (const cuda_error& error) {
            std::printf("%s: no time: %s\n", name.c_str(), error.what());
        }
    }
}

GPUTEST_SHARED inline hook region_reporter(harness.after_contexts, report_regions);

} // namespace detail

/// Times its scope, on the host or on a stream. Under gpu-testd the time is a measurement of the case; otherwise it is
/// printed. A profiler shows the scope as an NVTX range.
class region {
public:
    explicit region(std::string name) : name_(std::move(name)) { open(); }
    region(std::string name, cudaStream_t stream) : name_(std::move(name)), on_stream_(stream) { open(); }
    region(const region&) = delete;
    region& operator=(const region&) = delete;

    ~region() {
        try {
            close();
        } catch (const std::exception& error) {
            std::printf("%s: no time: %s\n", name_.c_str(), error.what());
        }
#ifdef GPUTEST_HAS_NVTX
        nvtxRangePop();
#endif
    }

private:
    void open() {
        if (on_stream_) on_stream_->start();
#ifdef GPUTEST_HAS_NVTX
        nvtxRangePushA(name_.c_str());
#endif
        on_host_.start();
    }

    void close() {
        on_host_.stop();
        if (!on_stream_) {
            detail::report_region(name_, on_host_.elapsed());
            return;
        }
        on_stream_->stop();
        const std::scoped_lock lock(detail::regions.mutex);
        detail::regions.all.emplace_back(name_, std::move(*on_stream_));
    }

    std::string name_;
    host_timer on_host_;
    std::optional<stream_timer> on_stream_;
};

} // namespace gputest
