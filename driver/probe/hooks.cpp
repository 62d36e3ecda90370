// The functions of libc that the probe stands in front of. Each one passes every call on that is not about the report.

#include "probe/link.hpp"
#include "probe/reports.hpp"
#include "probe/standard_streams.hpp"

#include <dlfcn.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>

// The assembler names keep these apart from the declarations and macros in libc's headers.
#define TESTD_HOOK(name) __asm__(name) __attribute__((visibility("default")))

using Main = int (*)(int, char**, char**);

extern "C" {
int hook_getaddrinfo(const char* host, const char* port, const addrinfo* hints, addrinfo** found)
    TESTD_HOOK("getaddrinfo");
int hook_socket(int family, int type, int protocol) TESTD_HOOK("socket");
int hook_connect(int socket, const sockaddr* address, socklen_t size) TESTD_HOOK("connect");
FILE* hook_fopen(const char* path, const char* mode) TESTD_HOOK("fopen");
FILE* hook_fopen64(const char* path, const char* mode) TESTD_HOOK("fopen64");
ssize_t hook_write(int descriptor, const void* bytes, size_t size) TESTD_HOOK("write");
ssize_t hook_writev(int descriptor, const iovec* parts, int count) TESTD_HOOK("writev");
int hook_execve(const char* path, char* const* argv, char* const* environment) TESTD_HOOK("execve");
[[noreturn]] void hook_exit(int code) TESTD_HOOK("exit");
[[noreturn]] void hook_abort() TESTD_HOOK("abort");
int hook_start(Main main, int argc, char** argv, void* init, void* fini, void* loader_fini, void* stack)
    TESTD_HOOK("__libc_start_main");
const char* hook_asan_options() TESTD_HOOK("__asan_default_options");
}

namespace {

using namespace testd::probe;

/// The function that `hook` hides. It is looked up at its first use, which can come before any constructor.
template <auto hook>
decltype(hook) real(const char* name) {
    static void* function = nullptr;
    if (__atomic_load_n(&function, __ATOMIC_RELAXED) == nullptr) {
        __atomic_store_n(&function, dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    }
    return reinterpret_cast<decltype(hook)>(__atomic_load_n(&function, __ATOMIC_RELAXED));
}

/// The framework's report has a number that no real descriptor can, so a test can neither close it nor be given it.
constexpr int report_fd = 0x7fff'5444;

Main suite_main = nullptr;

/// What a forked copy of the suite reports is dropped.
ssize_t take_report(const void* bytes, size_t size) {
    const int saved = errno;
    if (is_owner()) on_report_bytes(static_cast<const char*>(bytes), size);
    errno = saved;
    return static_cast<ssize_t>(size);
}

int close_report(void* /*cookie*/) {
    if (is_owner() && expects(Dialect::google_benchmark)) on_report_end();
    return 0;
}

/// libc++ writes its file streams through stdio, and libstdc++ to the descriptor behind it.
FILE* open_report() {
    const auto write = [](void*, const char* bytes, size_t size) { return take_report(bytes, size); };
    FILE* file = fopencookie(nullptr, "w", {.write = write, .close = close_report});
    setvbuf(file, nullptr, _IONBF, 0);
    file->_fileno = report_fd;
    if (expects(Dialect::xml)) remember_standard_streams();
    claim();
    return file;
}

FILE* open_file(decltype(hook_fopen)* open, const char* path, const char* mode) {
    if (path == nullptr || strcmp(path, output_path) != 0) return open(path, mode);
    if (expects(Dialect::xml) || expects(Dialect::lines) || expects(Dialect::google_benchmark)) return open_report();
    return open(open_output_path(), mode);
}

bool preloads_only_probe(std::string_view variable) {
    return variable.starts_with("LD_PRELOAD=") && variable.ends_with(library_name) && !variable.contains(':');
}

int main_then_drain(int argc, char** argv, char** environment) {
    const int code = suite_main(argc, argv, environment);
    before_exit(code);
    return code;
}

/// A program with no report is the suite's own process if its keeper is its parent.
__attribute__((constructor)) void claim_plain_program() {
    if ((expects(Dialect::program) || expects(Dialect::script)) && keeper_process() == getppid()) claim();
}

} // namespace

// GoogleTest makes its socket from what this returns.
int hook_getaddrinfo(const char* host, const char* port, const addrinfo* hints, addrinfo** found) {
    const int error = real<hook_getaddrinfo>("getaddrinfo")(host, port, hints, found);
    if (error == 0 && host != nullptr && strcmp(host, gtest_stream_host) == 0 && expects(Dialect::gtest))
        (*found)->ai_protocol = report_fd;
    return error;
}

int hook_socket(int family, int type, int protocol) {
    return protocol == report_fd ? report_fd : real<hook_socket>("socket")(family, type, protocol);
}

int hook_connect(int socket, const sockaddr* address, socklen_t size) {
    if (socket != report_fd) return real<hook_connect>("connect")(socket, address, size);
    claim();
    return 0;
}

FILE* hook_fopen(const char* path, const char* mode) { return open_file(real<hook_fopen>("fopen"), path, mode); }

FILE* hook_fopen64(const char* path, const char* mode) { return open_file(real<hook_fopen64>("fopen64"), path, mode); }

ssize_t hook_write(int descriptor, const void* bytes, size_t size) {
    return descriptor == report_fd ? take_report(bytes, size) : real<hook_write>("write")(descriptor, bytes, size);
}

ssize_t hook_writev(int descriptor, const iovec* parts, int count) {
    if (descriptor != report_fd) return real<hook_writev>("writev")(descriptor, parts, count);
    ssize_t total = 0;
    for (const auto& part : std::span(parts, static_cast<size_t>(count))) {
        total += take_report(part.iov_base, part.iov_len);
    }
    return total;
}

// What a script starts is for the follower to watch, and starts sooner without the probe.
int hook_execve(const char* path, char* const* argv, char* const* environment) {
    constexpr std::size_t most_variables = 1024;
    std::array<char*, most_variables + 1> kept{};
    std::size_t count = 0;
    const bool filters = expects(Dialect::script) && !is_owner() && environment != nullptr;
    for (auto* const* entry = environment; filters && *entry != nullptr && count < most_variables; ++entry) {
        if (!preloads_only_probe(*entry)) kept[count++] = *entry;
    }
    return real<hook_execve>("execve")(path, argv, filters && count < most_variables ? kept.data() : environment);
}

/// gputest looks this up. It returns whether a driver is listening, and with no name does nothing else.
extern "C" __attribute__((visibility("default"))) bool gpu_testd_measure(const char* name, double value,
                                                                         const char* unit) {
    if (is_owner() && name != nullptr) send_measurement(name, value, unit);
    return is_owner();
}

// CUDA's own exit handlers destroy the contexts, so the last look at them has to come first.
void hook_exit(int code) {
    before_exit(code);
    restore_standard_streams();
    real<hook_exit>("exit")(code);
    __builtin_unreachable();
}

void hook_abort() {
    before_abort();
    real<hook_abort>("abort")();
    __builtin_unreachable();
}

int hook_start(Main main, int argc, char** argv, void* init, void* fini, void* loader_fini, void* stack) {
    suite_main = main;
    return real<hook_start>("__libc_start_main")(main_then_drain, argc, argv, init, fini, loader_fini, stack);
}

// A wrapper may have replaced the ASAN_OPTIONS that the driver set.
const char* hook_asan_options() { return asan_option; }
