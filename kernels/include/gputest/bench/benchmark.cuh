// A benchmark: a function, its axes and its rules. It runs its states, and keeps what happens in one from the others.
#pragma once

#include "gputest/bench/state.cuh"
#include "gputest/skip.hpp"

#include <cxxabi.h>

#include <list>
#include <typeinfo>

namespace gputest {

/// The values of a type axis.
template <class... Types>
struct types {};

namespace detail {

template <class Type>
struct type_tag {
    using type = Type;
};

template <class Type>
std::string type_name() {
    const std::unique_ptr<char, void (*)(void*)> name(
        abi::__cxa_demangle(typeid(Type).name(), nullptr, nullptr, nullptr), std::free);
    return name ? name.get() : typeid(Type).name();
}

/// Calls `function(state, tags...)` with the types whose names the state has for `axes`.
template <class Function, class... Tags>
void call_with_types(Function function, state& current, const std::string* /*axes*/, types<Tags...> /*chosen*/) {
    function(current, Tags{}...);
}

template <class Function, class... Tags, class... Types, class... Rest>
void call_with_types(Function function, state& current, const std::string* axes, types<Tags...> /*chosen*/,
                     types<Types...> /*choices*/, Rest... rest) {
    const auto& wanted = current.get_string(*axes);
    static_cast<void>(
        ((wanted == type_name<Types>() &&
          (call_with_types(function, current, axes + 1, types<Tags..., type_tag<Types>>{}, rest...), true)) ||
         ...));
}

/// The state that is running, to which checks and skips report.
GPUTEST_SHARED inline state_result* running_state = nullptr;

struct state_ended {};

inline void fail_in_state(const char* file, int line, const char* message, severity how) {
    constexpr std::size_t most_failures = 100;
    if (running_state->failures.size() < most_failures) running_state->failures.push_back({file, line, message});
    if (how == severity::ends_case) throw state_ended{}; // NOLINT(*exception-baseclass): a launcher must not catch it
}

inline void skip_in_state(const char* reason) {
    running_state->status = state_result::outcome::skipped;
    running_state->reason = reason;
    throw state_ended{}; // NOLINT(*exception-baseclass)
}

inline constexpr framework benchmark_framework{fail_in_state, skip_in_state, [](word_sink, void*, void*) {
                                                   throw logic_error("a benchmark cannot hold a death test");
                                               }};

} // namespace detail

class benchmark {
public:
    benchmark(std::string name, std::function<void(state&)> function)
        : name_(std::move(name)),
          function_([run = std::move(function)](state& current, const std::string*) { run(current); }) {}

    /// `function(state, tags...)` gets a tag for each list, whose `type` is that axis's value. The axes are T, U, V...
    template <class Function, class First, class... Rest>
    benchmark(std::string name, Function function, First first, Rest... rest)
        : name_(std::move(name)), function_([=](state& current, const std::string* axes) {
              detail::call_with_types(function, current, axes, types<>{}, first, rest...);
          }) {
        add_type_axis(first);
        (add_type_axis(rest), ...);
    }

    benchmark& set_name(std::string name) { return set(name_, std::move(name)); }

    benchmark& type_axis_names(const std::vector<std::string>& names) {
        for (std::size_t index = 0; index < names.size(); ++index) axes_.at(index).name = names[index];
        return *this;
    }

    benchmark& int_axis(std::string name, const std::vector<std::int64_t>& values) {
        return add_axis(std::move(name), kind::integer, values, [](auto value) { return std::to_string(value); });
    }

    benchmark& power_of_two_axis(std::string name, const std::vector<int>& exponents) {
        return add_axis(std::move(name), kind::power_of_two, exponents,
                        [](auto value) { return std::to_string(value); });
    }

    benchmark& float_axis(std::string name, const std::vector<double>& values) {
        return add_axis(std::move(name), kind::real, values, detail::spell_float);
    }

    benchmark& string_axis(std::string name, const std::vector<std::string>& values) {
        return add_axis(std::move(name), kind::string, values, [](const auto& value) { return value; });
    }

    /// Without this it runs on the current device.
    benchmark& devices(std::vector<std::int64_t> ordinals) { return set(devices_, std::move(ordinals)); }

    /// It needs no GPU, and does not skip for want of one.
    benchmark& cpu_only() { return set(cpu_only_, true); }

    benchmark& min_samples(std::size_t count) { return set(rules_.min_samples, count); }
    benchmark& precision(double share) { return set(rules_.precision, share); }
    benchmark& timeout(std::chrono::duration<double> time) { return set(rules_.timeout, time); }
    benchmark& gate_timeout(std::chrono::duration<double> time) { return set(rules_.gate_timeout, time); }
    benchmark& cold_only() { return set(rules_.cold, true).set(rules_.hot, false); }
    benchmark& hot_only() { return set(rules_.cold, false).set(rules_.hot, true); }
    benchmark& run_once() { return set(rules_.run_once, true); }

    /// Gives an axis the values in a list with commas. Returns whether there is such an axis.
    bool override_axis(const std::string& name, const std::string& list) {
        const auto found =
            std::find_if(axes_.begin(), axes_.end(), [&](const auto& axis) { return axis.name == name; });
        if (found != axes_.end()) found->override_with(list);
        return found != axes_.end();
    }

    /// Runs every state.
    std::vector<state_result> run() {
        stopped_.reset();
        std::vector<state_result> results;
        for (const auto& point : points()) results.push_back(run(point));
        return results;
    }

    [[nodiscard]] std::vector<detail::point> points() const {
        auto axes = axes_;
        if (!cpu_only_ && !devices_.empty()) {
            auto& on_device = axes.emplace_back(detail::axis{device_axis, kind::integer, {}});
            for (const auto ordinal : devices_) on_device.values.push_back(std::to_string(ordinal));
        }
        return detail::combinations(axes);
    }

    /// "copy T=int Bytes=2^20"
    [[nodiscard]] std::string name_of(const detail::point& point) const {
        auto name = name_;
        for (const auto& axis : point) name += " " + axis.name + "=" + axis.values.front();
        return name;
    }

    state_result run(const detail::point& point) {
        state_result result;
        result.name = name_of(point);
        const auto* outer = std::exchange(detail::harness.active, &detail::benchmark_framework);
        auto* outer_state = std::exchange(detail::running_state, &result);
        run_guarded(point, result);
        detail::settle();
        detail::harness.active = outer;
        detail::running_state = outer_state;

        if (!result.failures.empty() && result.status != outcome::failed) {
            result.status = outcome::failed;
            result.reason = result.failures.front().message;
        }
        if (result.status != outcome::passed) result.measurements.clear();
        return result;
    }

private:
    using kind = detail::axis::kind;
    using outcome = state_result::outcome;
    static constexpr const char* device_axis = "Device";

    template <class Member>
    benchmark& set(Member& member, Member value) {
        member = std::move(value);
        return *this;
    }

    template <class Value, class Spell>
    benchmark& add_axis(std::string name, kind type, const std::vector<Value>& values, Spell spell) {
        auto& axis = axes_.emplace_back(detail::axis{std::move(name), type, {}});
        for (const auto& value : values) axis.values.push_back(axis.spell(spell(value)));
        return *this;
    }

    template <class... Types>
    void add_type_axis(types<Types...> /*list*/) {
        axes_.push_back(
            {std::string(1, static_cast<char>('T' + axes_.size())), kind::type, {detail::type_name<Types>()...}});
    }

    void run_state(const detail::point& point, state_result& result) {
        state current(point, rules_, result);
        if (stopped_) skip(*stopped_);
        const bool chosen = !cpu_only_ && !devices_.empty();
        const int device = chosen ? static_cast<int>(current.get_int(device_axis)) : 0;
        if (!cpu_only_) needs_devices(device + 1);
        if (chosen) GPUTEST_CUDA_TRY(cudaSetDevice(device));
        std::vector<std::string> names(point.size());
        std::transform(point.begin(), point.end(), names.begin(), [](const auto& axis) { return axis.name; });
        function_(current, names.data());
        current.finish();
    }

    void run_guarded(const detail::point& point, state_result& result) {
        const auto end_as = [&](outcome status, const char* reason) {
            result.status = status;
            result.reason = reason;
        };
        try {
            run_state(point, result);
        } catch (const detail::state_ended&) {
            return;
        } catch (const stop_benchmark& stop) {
            stopped_ = stop.what();
            end_as(outcome::skipped, stop.what());
        } catch (const std::exception& error) {
            end_as(outcome::failed, error.what());
        } catch (...) {
            end_as(outcome::failed, "an exception of an unknown type");
        }
    }

    std::string name_;
    std::function<void(state&, const std::string*)> function_;
    std::vector<detail::axis> axes_;
    std::vector<std::int64_t> devices_;
    sampling rules_;
    bool cpu_only_ = false;
    std::optional<std::string> stopped_;
};

namespace detail {

GPUTEST_SHARED inline std::list<benchmark>& registered_benchmarks() {
    static std::list<benchmark> all;
    return all;
}

} // namespace detail
} // namespace gputest
