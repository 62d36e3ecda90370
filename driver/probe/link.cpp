#include "probe/link.hpp"

#include "gputest/detail/contexts.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace testd::probe {
namespace {

using gputest::detail::check_contexts;
using Health = gputest::detail::health;
using Wait = gputest::detail::wait;

pid_t owner = 0;
Dialect claimed_dialect = Dialect::program;
std::array<char, cut_size> cut{};
bool (*is_skipped)() = nullptr;
bool asks_first = false;
bool exiting = false;

// Recursive, because Catch2 reports from its signal handler.
pthread_mutex_t sending = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

// Frames gather here and leave in one call, since each call wakes the driver.
constexpr std::size_t max_payload = 32768;
std::array<char, 2 * max_payload> outbox;
std::size_t outbox_size = 0;

constexpr std::int64_t nanoseconds(const timespec& time) { return (time.tv_sec * 1'000'000'000LL) + time.tv_nsec; }

void flush() {
    pthread_mutex_lock(&sending);
    for (std::size_t sent = 0; sent < outbox_size;) {
        const auto size = TEMP_FAILURE_RETRY(send(channel_fd, &outbox[sent], outbox_size - sent, MSG_NOSIGNAL));
        if (size <= 0) break;
        sent += static_cast<std::size_t>(size);
    }
    outbox_size = 0;
    pthread_mutex_unlock(&sending);
}

void post(Kind kind, int value, bool has_context = false, const char* bytes = "", std::size_t size = 0) {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    const Header header{nanoseconds(now), value, static_cast<std::uint16_t>(size), kind, has_context};
    pthread_mutex_lock(&sending);
    if (outbox_size + sizeof header + size > outbox.size()) flush();
    memcpy(&outbox[outbox_size], &header, sizeof header);
    memcpy(outbox.data() + outbox_size + sizeof header, bytes, size);
    outbox_size += sizeof header + size;
    pthread_mutex_unlock(&sending);
}

/// Tells the driver before waiting, so that it can bound the wait.
Health drain(Kind announcement, int value) {
    if (gputest::detail::cuda_driver::loaded() == nullptr) return {};
    post(announcement, value);
    flush();
    return check_contexts(Wait::until_idle);
}

void mark(Kind kind, Health health) {
    fflush(stdout);
    [[maybe_unused]] const auto written = TEMP_FAILURE_RETRY(write(log_fd, cut.data(), cut.size()));
    post(kind, health.sticky_error, health.has_context);
    flush();
    if (health.sticky_error != 0) _exit(1);
}

Order receive_order(int flags) {
    Order order = Order::stop;
    TEMP_FAILURE_RETRY(recv(channel_fd, &order, 1, flags));
    return order;
}

/// `settings` holds the address that the driver read from the executable's symbol table.
void find_is_skipped(const char* settings) {
    char* rest = nullptr;
    auto address = static_cast<std::uintptr_t>(strtoull(settings, &rest, 10));
    struct stat executable{};
    // That address means nothing in a program that was rebuilt since, or that a launcher started.
    if (address != 0 && stat("/proc/self/exe", &executable) == 0 &&
        nanoseconds(executable.st_mtim) == strtoll(rest, nullptr, 10)) {
        dl_iterate_phdr(
            [](dl_phdr_info* program, std::size_t, void* data) {
                *static_cast<std::uintptr_t*>(data) += program->dlpi_addr;
                return 1;
            },
            &address);
        is_skipped = reinterpret_cast<bool (*)()>(address); // NOLINT(performance-no-int-to-ptr)
    } else {
        is_skipped = reinterpret_cast<bool (*)()>(dlsym(RTLD_DEFAULT, gtest_is_skipped_symbol));
    }
}

void leave_environment() {
    // A launcher such as compute-sanitizer puts libraries of its own on either side.
    Dl_info self{};
    char* preload = getenv("LD_PRELOAD");
    char* entry = preload != nullptr && dladdr(&owner, &self) != 0 ? strstr(preload, self.dli_fname) : nullptr;
    if (entry != nullptr) {
        const char* rest = entry + strlen(self.dli_fname);
        if (entry != preload) --entry;
        memmove(entry, rest, strlen(rest) + 1);
        if (*preload == '\0') unsetenv("LD_PRELOAD");
    }
    unsetenv(settings_variable);
    if (claimed_dialect == Dialect::gtest) unsetenv(gtest_stream_variable);
    fcntl(channel_fd, F_SETFD, FD_CLOEXEC);
    fcntl(log_fd, F_SETFD, FD_CLOEXEC);
}

} // namespace

bool expects(Dialect dialect) {
    if (owner != 0) return dialect == claimed_dialect;
    const char* settings = getenv(settings_variable);
    return settings != nullptr && static_cast<Dialect>(settings[0]) == dialect && strlen(settings) > 2 + cut_size;
}

void claim() {
    const char* settings = getenv(settings_variable);
    if (owner != 0 || settings == nullptr) return;
    owner = getpid();
    claimed_dialect = static_cast<Dialect>(settings[0]);
    memcpy(cut.data(), settings + 2, cut.size());
    if (claimed_dialect == Dialect::gtest) find_is_skipped(settings + 2 + cut_size);
    if (claimed_dialect != Dialect::script) leave_environment();

    // As on a terminal, so that a case that crashes or hangs keeps what it printed.
    static std::array<char, BUFSIZ> line_buffer;
    fflush(stdout);
    setvbuf(stdout, line_buffer.data(), _IOLBF, line_buffer.size());
    [[maybe_unused]] const auto written = write(log_fd, cut.data(), cut.size());
    post(Kind::hello, is_skipped != nullptr ? 1 : 0);
    flush();
}

bool is_owner() { return owner != 0 && owner == getpid(); }

void send_report(const char* bytes, std::size_t size, Send when) {
    auto skipping = Skipping::unknown;
    if (is_skipped != nullptr) skipping = is_skipped() ? Skipping::yes : Skipping::no;
    post(Kind::report, static_cast<int>(skipping), false, bytes, std::min(size, max_payload));
    if (when == Send::now) flush();
}

void on_report_end() { mark(Kind::report_end, {}); }

void send_measurement(const char* name, double value, const char* unit) {
    std::array<char, 1024> payload{};
    memcpy(payload.data(), &value, sizeof value);
    const auto room = payload.size() - sizeof value;
    const auto size = static_cast<std::size_t>(snprintf(&payload[sizeof value], room, "%s\n%s", unit, name));
    post(Kind::measurement, 0, false, payload.data(), sizeof value + std::min(size, room - 1));
    flush();
}

bool on_case_start() {
    // Not waiting here lets a fixture keep a kernel running for its cases.
    mark(Kind::case_start, check_contexts(Wait::no));

    // The start was sent before this look, and the driver gives its order before it reads. So either the driver knows
    // of this case, or the probe knows that it must ask.
    asks_first = asks_first || receive_order(MSG_DONTWAIT) == Order::ask_first;
    if (!asks_first) return true;
    post(Kind::ask, 0);
    flush();
    const auto order = receive_order(0);
    // Exit handlers are where leaks are found and coverage is written.
    if (order == Order::stop) exit(0);
    return order == Order::go;
}

void on_case_end() { mark(Kind::case_end, drain(Kind::draining, 0)); }

void before_exit(int code) {
    if (!is_owner() || exiting) return;
    exiting = true;
    const auto health = drain(Kind::exiting, code & 0xff);
    post(Kind::last_check, health.sticky_error, health.has_context);
    flush();
}

void before_abort() {
    if (!is_owner() || exiting) return;
    exiting = true;
    if (gputest::detail::cuda_driver::loaded() != nullptr) post(Kind::draining, 0);
    const auto health = check_contexts(Wait::no);
    post(Kind::last_check, health.sticky_error, health.has_context);
    flush();
}

} // namespace testd::probe
