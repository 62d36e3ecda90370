// The follower: a library that drains a child's descendants as they end. It costs nothing to one that never uses CUDA.

#include "gputest/detail/contexts.hpp"
#include "probe/calls.hpp"

#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdio>
#include <string_view>

// NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
extern "C" int __cxa_thread_atexit_impl(void (*function)(void*), void* argument, void* library);

namespace {

using namespace testd::probe;
using gputest::detail::check_contexts;
using gputest::detail::cuda_driver;
using Health = gputest::detail::health;
using Wait = gputest::detail::wait;

constexpr int drain_limit_s = 5;

bool has_ended = false;
Health drained;

std::string_view read_own(const char* path, std::array<char, 4096>& buffer) {
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const auto size = read(file, buffer.data(), buffer.size() - 1);
    close(file);
    return {buffer.data(), size > 0 ? static_cast<std::size_t>(size) : 0};
}

/// The probe sees to its own process, and a death test to its child.
bool is_seen_to() {
    using Measure = bool (*)(const char*, double, const char*);
    const auto is_probed = reinterpret_cast<Measure>(dlsym(RTLD_DEFAULT, "gpu_testd_measure"));
    std::array<char, 4096> buffer{};
    return (is_probed != nullptr && is_probed(nullptr, 0, nullptr)) || getenv("GPUTEST_DEATH_TEST") != nullptr ||
           read_own("/proc/self/cmdline", buffer).contains("--gtest_internal_run_death_test");
}

/// As the child of a death test in GoogleTest's default style is.
bool is_bare_fork() {
    constexpr unsigned long forked_without_exec = 0x40;
    std::array<char, 4096> buffer{};
    read_own("/proc/self/stat", buffer);
    const char* rest = strrchr(buffer.data(), ')');
    // The flags are the seventh field after the name.
    for (int field = 0; field < 7 && rest != nullptr; ++field) rest = strchr(rest + 1, ' ');
    return rest != nullptr && (strtoul(rest, nullptr, 10) & forked_without_exec) != 0;
}

/// In a thread, since a kernel may never end. Returns whether the device went idle.
bool drain() {
    cuda_driver::context own = nullptr;
    cuda_driver::loaded()->get_current(&own);
    const auto wait_for_device = [](void* context) -> void* {
        if (context != nullptr) cuda_driver::loaded()->push(context);
        drained = check_contexts(Wait::until_idle);
        return nullptr;
    };
    timespec limit{};
    clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec += drain_limit_s;
    pthread_t thread{};
    return pthread_create(&thread, nullptr, wait_for_device, own) == 0 &&
           pthread_timedjoin_np(thread, nullptr, &limit) == 0;
}

void report(Wait how) {
    if (__atomic_exchange_n(&has_ended, true, __ATOMIC_RELAXED) || is_seen_to()) return;
    auto health = check_contexts(Wait::no);
    if (!health.has_context) return;
    Call call{.may_be_meant = getenv("PYTEST_CURRENT_TEST") != nullptr || is_bare_fork()};
    if (health.sticky_error == 0 && how == Wait::until_idle) {
        call.stayed_busy = !drain();
        call.was_unfinished = true;
        if (!call.stayed_busy) health = drained;
    }
    call.sticky_error = health.sticky_error;
    call.device = health.faulted_device;
    close(place_call(call));
}

void on_abort(int signal) {
    report(Wait::no);
    raise(signal);
}

} // namespace

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" __attribute__((visibility("default"))) int InitializeInjection() {
    if (getenv(calls_variable) == nullptr || is_seen_to()) return 1;
    // CUDA's own exit handlers destroy the contexts. The exiting thread's destructors come before all of them.
    if (syscall(SYS_gettid) == getpid())
        __cxa_thread_atexit_impl([](void*) { report(Wait::until_idle); }, nullptr, &has_ended);
    atexit([] { report(Wait::until_idle); });

    struct sigaction action{};
    sigaction(SIGABRT, nullptr, &action);
    if (action.sa_handler != SIG_DFL) return 1;
    action.sa_handler = on_abort;
    action.sa_flags = static_cast<int>(SA_RESETHAND);
    sigaction(SIGABRT, &action, nullptr);
    return 1;
}
