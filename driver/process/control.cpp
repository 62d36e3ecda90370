#include "process/control.hpp"

#include <sys/eventfd.h>

#include <cerrno>
#include <csignal>

namespace testd {
namespace {

Control* signalled = nullptr;

void on_signal(int number) {
    const int saved = errno;
    if (number == SIGTSTP) {
        signalled->request_suspend();
    } else {
        signalled->request_stop(number);
    }
    errno = saved;
}

void handle(int number) {
    struct sigaction action{};
    action.sa_handler = on_signal;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
}

} // namespace

Control::Control() : wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "make an event descriptor") {}

void Control::request_stop(int signal) noexcept {
    if (stops_ == 0) signal_ = signal;
    ++stops_;
    eventfd_write(wake_.get(), 1);
}

void Control::request_suspend() noexcept {
    suspend_ = true;
    eventfd_write(wake_.get(), 1);
}

void Control::acknowledge() const {
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
}

Control& catch_signals(OnSuspend on_suspend) {
    // Never destroyed, since a signal can arrive during exit.
    if (signalled == nullptr) signalled = new Control;
    for (const int number : {SIGINT, SIGTERM, SIGQUIT}) handle(number);
    struct sigaction hangup{};
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler != SIG_IGN) handle(SIGHUP); // nohup stays in force
    if (on_suspend == OnSuspend::tell_control) handle(SIGTSTP);
    return *signalled;
}

} // namespace testd
