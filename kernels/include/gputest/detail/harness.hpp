// Connects the library to whatever runs the case: GoogleTest, Catch2 or a bare `main`, and gpu-testd around them.
#pragma once

#include "gputest/detail/config.hpp"
#include "gputest/detail/contexts.hpp"

#include <array>
#include <cstdio>
#include <cstdlib>

namespace gputest::detail {

enum class severity : bool { goes_on, ends_case };

/// Receives the pieces of a list, one at a time.
using word_sink = void (*)(void* list, const char* word);

struct framework {
    void (*fail)(const char* file, int line, const char* message, severity how);
    void (*skip)(const char* reason); ///< Does not return.

    /// The full name of the case that is running, and the arguments that make this program run it again.
    void (*describe_case)(word_sink add, void* name, void* arguments);
};

/// Something to do when a case ends. Entries are static, and link themselves into a list.
struct hook {
    hook(hook*& list, void (*function)()) noexcept : run(function), next(list), list_(&list) { list = this; }
    hook(const hook&) = delete;
    hook& operator=(const hook&) = delete;
    ~hook() {
        for (hook** link = list_; *link != nullptr; link = &(*link)->next) {
            if (*link != this) continue;
            *link = next;
            break;
        }
    }

    void (*run)();
    hook* next;

private:
    hook** list_;
};

struct harness_state {
    const framework* active = nullptr; ///< While a framework is running its cases.
    hook* in_each_context = nullptr;   ///< Called with each context current and idle.
    hook* after_contexts = nullptr;
    unsigned deaths_in_case = 0;
    bool failed_outside_framework = false;
};

GPUTEST_SHARED inline harness_state harness;

inline constexpr int skip_exit_code = 77;

inline void report_failure(const char* file, int line, const char* message, severity how = severity::goes_on) {
    if (harness.active != nullptr) {
        harness.active->fail(file, line, message, how);
        return;
    }
    std::fprintf(stderr, "%s:%d:\n    %s\n", file, line, message);
    __atomic_store_n(&harness.failed_outside_framework, true, __ATOMIC_RELAXED);
    if (how == severity::ends_case) std::exit(EXIT_FAILURE);
}

inline void report_skip(const char* reason) {
    if (harness.active != nullptr) harness.active->skip(reason);
    std::puts(reason);
    std::exit(skip_exit_code);
}

/// Gives gpu-testd a measurement of the running case, and returns whether it is listening. With no name it only asks.
inline bool tell_driver(const char* name = nullptr, double value = 0, const char* unit = "") {
    using function = bool (*)(const char*, double, const char*);
    static const auto measure = reinterpret_cast<function>(dlsym(RTLD_DEFAULT, "gpu_testd_measure"));
    return measure != nullptr && measure(name, value, unit);
}

/// Waits for the device, and reports all that went wrong on it since the last time.
inline void settle() {
    const auto run_all = [](const hook* list) {
        for (; list != nullptr; list = list->next) list->run();
    };
    const auto found = check_contexts(wait::until_idle, [&] { run_all(harness.in_each_context); });
    run_all(harness.after_contexts);
    // gpu-testd finds the fault itself, and knows whether it was expected.
    if (found.sticky_error == 0 || tell_driver()) return;
    const auto names = find_fault(found.sticky_error);
    std::array<char, 256> message{};
    std::snprintf(
        message.data(), message.size(),
        "the device faulted in this case or an earlier one: %s (%s). A failed REQUIRE has printed its values.",
        names.description, names.error);
    report_failure(__FILE__, __LINE__, message.data());
}

inline void begin_case(const framework& which) {
    harness.active = &which;
    harness.deaths_in_case = 0;
}

/// At exit, reports the failures that no framework has collected, and makes the exit code 1. It is thread-local, since
/// such objects are destroyed before the exit handlers with which CUDA shuts down.
struct exit_check {
    exit_check() = default;
    exit_check(const exit_check&) = delete;
    exit_check& operator=(const exit_check&) = delete;
    ~exit_check() {
        // A framework that is still active is in a case that called `exit`.
        if (harness.active != nullptr) return;
        settle();
        if (!harness.failed_outside_framework) return;
        std::fflush(nullptr);
        std::_Exit(EXIT_FAILURE);
    }
};

GPUTEST_SHARED inline const bool exit_check_installed = [] {
    static thread_local const exit_check on_main_thread;
    return true;
}();

} // namespace gputest::detail
