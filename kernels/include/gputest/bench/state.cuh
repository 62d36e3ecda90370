// What a benchmark's function is given: the values of its axes, and `exec`, which measures.
#pragma once

#include "gputest/bench/axis.hpp"
#include "gputest/bench/sampler.cuh"

namespace gputest {

/// Skips this state and the benchmark's remaining ones, with this reason.
struct stop_benchmark : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// For `exec`: the launcher waits for the device, so its stream must not be gated.
inline constexpr struct synchronizes_t {
} synchronizes;

class state {
public:
    state(detail::point point, const sampling& rules, state_result& result)
        : point_(std::move(point)), rules_(rules), result_(&result) {}

    /// Of an integer axis, or of a power-of-two one.
    [[nodiscard]] std::int64_t get_int(const std::string& axis) const {
        const auto& text = get_string(axis);
        if (text.rfind("2^", 0) == 0) return std::int64_t{1} << detail::parse_whole<unsigned>(text.substr(2), axis);
        return detail::parse_whole<std::int64_t>(text, "an integer of the axis " + axis);
    }

    [[nodiscard]] double get_float(const std::string& axis) const {
        return detail::parse_whole<double>(get_string(axis), "a number of the axis " + axis);
    }

    /// Any axis's value, as it stands in the state's name.
    [[nodiscard]] const std::string& get_string(const std::string& axis) const {
        const auto found =
            std::find_if(point_.begin(), point_.end(), [&](const auto& each) { return each.name == axis; });
        if (found == point_.end()) throw out_of_range("the benchmark has no axis named " + axis);
        return found->values.front();
    }

    /// What one call handles, and the bytes of device memory that it reads and writes. These give its throughput.
    void set_elements(std::uint64_t count) { elements_ = count; }
    void set_bytes(std::uint64_t count) { bytes_ = count; }

    /// `exec` then does nothing.
    void skip(std::string reason) {
        result_->status = state_result::outcome::skipped;
        result_->reason = std::move(reason);
    }

    /// The benchmark's rules, to be changed for this state.
    [[nodiscard]] sampling& rules() { return rules_; }

    /// The stream that the launcher is given.
    [[nodiscard]] cudaStream_t stream() {
        if (!stream_) stream_ = detail::make_stream();
        return stream_.get();
    }

    /// Measures `launcher(stream)`, `launcher(stream, timer_region&)`, or on the host, `launcher()`.
    template <class Launcher>
    void exec(Launcher&& launcher) {
        if constexpr (std::is_invocable_v<Launcher&>) {
            if (!begin()) return;
            rules_.run_once ? static_cast<void>(launcher())
                            : detail::measure_on_host(std::ref(launcher), rules_, *result_);
        } else {
            exec_on_device(wrap(launcher, false));
        }
    }

    template <class Launcher>
    void exec(synchronizes_t /*tag*/, Launcher&& launcher) {
        exec_on_device(wrap(launcher, true));
    }

    /// The harness calls this when the benchmark's function has returned.
    void finish() {
        if (result_->status != state_result::outcome::passed) return;
        if (rules_.run_once && executed_) {
            skip("it ran once, and was not measured");
            return;
        }
        if (result_->headline() == nullptr) {
            throw logic_error(executed_ ? "no measurement: the launcher gave no samples"
                                        : "no measurement: exec was not called");
        }
        const double time = result_->headline()->value;
        if (elements_ > 0) result_->add("elements_per_second", static_cast<double>(elements_) / time, "1/s");
        if (bytes_ > 0) result_->add("bytes_per_second", static_cast<double>(bytes_) / time, "B/s");
        if (bytes_ > 0 && peak_bandwidth_ > 0) {
            result_->add("bandwidth_share", static_cast<double>(bytes_) / time / peak_bandwidth_, "share");
        }
    }

private:
    static detail::work whole_call(std::function<void(cudaStream_t)> launcher, bool synchronizing) {
        return {[call = std::move(launcher)](cudaStream_t on, timer_region&) { call(on); }, false, synchronizing};
    }

    template <class Launcher>
    static detail::work wrap(Launcher& launcher, bool synchronizing) {
        if constexpr (std::is_invocable_v<Launcher&, cudaStream_t>) {
            return whole_call(std::ref(launcher), synchronizing);
        } else {
            return {std::ref(launcher), true, synchronizing};
        }
    }

    bool begin() {
        GPUTEST_EXPECTS(!std::exchange(executed_, true), "exec may be called once for a state");
        return result_->status == state_result::outcome::passed;
    }

    void exec_on_device(detail::work what) {
        if (!begin()) return;
        GPUTEST_CUDA_TRY(cudaDeviceSynchronize());
        if (rules_.run_once) {
            timer_region untimed(nullptr);
            what.launch(stream(), untimed);
            GPUTEST_CUDA_TRY(cudaDeviceSynchronize());
            return;
        }
        const auto start = std::chrono::steady_clock::now();
        detail::sampler(std::move(what), stream(), rules_, *result_).measure();
        result_->add("sampling_time", std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
                     "s");
        // Two transfers a cycle.
        peak_bandwidth_ = 2e3 * detail::device_attribute(cudaDevAttrMemoryClockRate) *
                          detail::device_attribute(cudaDevAttrGlobalMemoryBusWidth) / 8;
    }

    detail::point point_;
    sampling rules_;
    state_result* result_;
    detail::owned_stream stream_;
    std::uint64_t elements_ = 0;
    std::uint64_t bytes_ = 0;
    double peak_bandwidth_ = 0;
    bool executed_ = false;
};

} // namespace gputest
