#include "probe/crashes.hpp"

#include "probe/channel.hpp"
#include "probe/link.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>

namespace testd::probe {
namespace {

void on_fatal_signal(int signal) {
    static bool is_dying = false;
    if (is_owner()) {
        // The first thread to crash ends the process.
        while (__atomic_exchange_n(&is_dying, true, __ATOMIC_RELAXED)) pause();
        post(Kind::crashing, static_cast<int>(syscall(SYS_gettid)));
        flush();
        receive_order();
    }
    std::signal(signal, SIG_DFL);
    raise(signal);
}

} // namespace

void watch_for_crashes() {
    // A thread that has overflowed its stack has no room there for a handler.
    static std::array<char, 65536> spare_stack;
    stack_t stack{};
    if (sigaltstack(nullptr, &stack) == 0 && (stack.ss_flags & SS_DISABLE) != 0) {
        stack = {.ss_sp = spare_stack.data(), .ss_flags = 0, .ss_size = spare_stack.size()};
        sigaltstack(&stack, nullptr);
    }
    for (const int signal : {SIGSEGV, SIGABRT, SIGBUS, SIGFPE, SIGILL}) {
        struct sigaction action{};
        if (sigaction(signal, nullptr, &action) != 0 || action.sa_handler != SIG_DFL) continue;
        action.sa_handler = on_fatal_signal;
        action.sa_flags = SA_ONSTACK;
        sigaction(signal, &action, nullptr);
    }
}

} // namespace testd::probe
