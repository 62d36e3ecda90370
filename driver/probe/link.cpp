#include "probe/link.hpp"

#include "gputest/detail/contexts.hpp"
#include "probe/calls.hpp"
#include "probe/channel.hpp"
#include "probe/crashes.hpp"
#include "probe/trace.hpp"
#include "process/keeper_protocol.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace testd::probe {
namespace {

using gputest::detail::check_contexts;
using Health = gputest::detail::health;
using Wait = gputest::detail::wait;

pid_t owner = 0;
Dialect claimed_dialect = Dialect::program;
bool is_claimed = false; ///< By this process, or the one that it was forked from, whether or not the driver agreed.
bool (*is_skipped)() = nullptr;
void (*enter_scope)(int) = nullptr;
bool exiting = false;
std::array<char, 48> keepers_output{};
ino_t output_identity = 0;
std::array<char, 4096> artifact_folder{};

/// Tells the driver before waiting, so that it can bound the wait.
Health drain(Kind announcement, int value) {
    if (gputest::detail::cuda_driver::loaded() == nullptr) return {};
    post(announcement, value);
    flush();
    return check_contexts(Wait::until_idle);
}

/// Under `--changed` the tracer is loaded too.
void tell_tracer(trace::Kind kind) {
    if (enter_scope != nullptr) enter_scope(static_cast<int>(kind));
}

void mark(Kind kind, Health health) {
    fflush(stdout);
    write_cut();
    post(kind, health.sticky_error, health.has_context);
    flush();
    if (health.sticky_error != 0) _exit(1);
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

/// Takes one item out of a variable that holds a list with colons. Others may have added theirs on either side.
void remove_item(const char* variable, const char* item) {
    char* list = getenv(variable);
    char* entry = list != nullptr ? strstr(list, item) : nullptr;
    if (entry == nullptr) return;
    const char* rest = entry + strlen(item);
    if (entry != list) --entry;
    memmove(entry, rest, strlen(rest) + 1);
    if (*list == '\0') unsetenv(variable);
}

void leave_environment() {
    if (Dl_info self{}; dladdr(&owner, &self) != 0) remove_item("LD_PRELOAD", self.dli_fname);
    remove_item("ASAN_OPTIONS", asan_option);
    unsetenv(settings_variable);
    if (claimed_dialect == Dialect::gtest) unsetenv(gtest_stream_variable);
}

constexpr std::size_t socket_offset = 2;
constexpr std::size_t cut_offset = socket_offset + word_size + 1;

} // namespace

bool expects(Dialect dialect) {
    if (is_claimed) return dialect == claimed_dialect;
    const char* settings = getenv(settings_variable);
    return settings != nullptr && static_cast<Dialect>(settings[0]) == dialect &&
           strlen(settings) > cut_offset + word_size;
}

pid_t keeper_process() {
    const char* of_rank = getenv(rank_keeper_variable);
    return of_rank != nullptr ? static_cast<pid_t>(strtol(of_rank, nullptr, 10)) : getsid(0);
}

void claim() {
    const char* settings = getenv(settings_variable);
    if (is_claimed || settings == nullptr) return;
    is_claimed = true;
    claimed_dialect = static_cast<Dialect>(settings[0]);
    if (open_channel(settings + socket_offset, settings + cut_offset)) owner = getpid();
    if (claimed_dialect == Dialect::gtest) find_is_skipped(settings + cut_offset + word_size);
    if (claimed_dialect != Dialect::script) leave_environment();
    if (owner == 0) return;
    snprintf(keepers_output.data(), keepers_output.size(), "/proc/%d/fd/%d", keeper_process(), output_fd);
    struct stat status{};
    if (fstat(output_fd, &status) == 0) output_identity = status.st_ino;

    if (const char* folder = getenv(artifacts_variable))
        snprintf(artifact_folder.data(), artifact_folder.size(), "%s", folder);
    watch_for_crashes();
    if (getenv(trace::trace_variable) != nullptr)
        enter_scope = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "gpu_testd_trace_scope"));

    // As on a terminal, so that a case that crashes or hangs keeps what it printed.
    static std::array<char, BUFSIZ> line_buffer;
    fflush(stdout);
    setvbuf(stdout, line_buffer.data(), _IOLBF, line_buffer.size());
    write_cut();
    post(Kind::hello, is_skipped != nullptr ? 1 : 0);
    flush();
}

bool is_owner() { return owner != 0 && owner == getpid(); }

const char* open_output_path() {
    struct stat status{};
    const bool is_lost = is_owner() && (fstat(output_fd, &status) != 0 || status.st_ino != output_identity);
    return is_lost ? keepers_output.data() : output_path;
}

void send_report(std::string_view bytes, Send when) {
    auto skipping = Skipping::unknown;
    if (is_skipped != nullptr) skipping = is_skipped() ? Skipping::yes : Skipping::no;
    post(Kind::report, static_cast<int>(skipping), false, bytes);
    if (when == Send::now) flush();
}

void on_report_end() { mark(Kind::report_end, {}); }

void send_measurement(const char* name, double value, const char* unit) {
    std::array<char, 1024> payload{};
    memcpy(payload.data(), &value, sizeof value);
    const auto room = payload.size() - sizeof value;
    const auto size = static_cast<std::size_t>(snprintf(&payload[sizeof value], room, "%s\n%s", unit, name));
    post(Kind::measurement, 0, false, {payload.data(), sizeof value + std::min(size, room - 1)});
    flush();
}

void on_case_start() {
    // Not waiting here lets a fixture keep a kernel running for its cases.
    mark(Kind::case_start, check_contexts(Wait::no));
    tell_tracer(trace::Kind::case_start);
    if (!must_ask()) return;
    post(Kind::ask, 0);
    flush();
    // Exit handlers are where coverage is written.
    if (receive_order() == Order::stop) exit(0);
}

/// A fork of a waiting copy calls this, forks the child, and becomes its keeper. Returns the child's process group.
extern "C" __attribute__((visibility("default"))) pid_t gpu_testd_found_session() {
    setsid();
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    return keeper::make_group();
}

/// That child calls this, with its own value of `settings_variable`.
extern "C" __attribute__((visibility("default"))) void gpu_testd_adopt(const char* settings, pid_t group) {
    setpgid(0, group);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv(settings_variable, settings, 1);
    if (enter_scope != nullptr) reinterpret_cast<void (*)()>(dlsym(RTLD_DEFAULT, "gpu_testd_trace_adopt"))();
    is_claimed = false;
    claim();
}

/// A process that has nothing left to do calls this, to learn whether the driver has more for it.
extern "C" __attribute__((visibility("default"))) bool gpu_testd_await_go() {
    return is_owner() && receive_order() == Order::go;
}

void on_case_end() {
    if (struct stat status{}; stat(artifact_folder.data(), &status) == 0 && status.st_mtime != 0) {
        post(Kind::artifacts, 0);
        flush();
        receive_order();
    }
    mark(Kind::case_end, drain(Kind::draining, 0));
    tell_tracer(trace::Kind::outside);
}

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
