// The functions of libc that the probe stands in front of. Each one passes every call on that is not about the report.

#include "probe/link.hpp"
#include "probe/reports.hpp"

#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <span>

// The assembler names keep these apart from the declarations and macros in libc's headers.
#define TESTD_HOOK(name) __asm__(name) __attribute__((visibility("default")))

using Main = int (*)(int, char**, char**);

extern "C" {
int hook_connect(int socket, const sockaddr* address, socklen_t size) TESTD_HOOK("connect");
FILE* hook_fopen(const char* path, const char* mode) TESTD_HOOK("fopen");
FILE* hook_fopen64(const char* path, const char* mode) TESTD_HOOK("fopen64");
int hook_fclose(FILE* file) TESTD_HOOK("fclose");
ssize_t hook_write(int descriptor, const void* bytes, size_t size) TESTD_HOOK("write");
ssize_t hook_writev(int descriptor, const iovec* parts, int count) TESTD_HOOK("writev");
size_t hook_fwrite(const void* bytes, size_t size, size_t count, FILE* file) TESTD_HOOK("fwrite");
[[noreturn]] void hook_exit(int code) TESTD_HOOK("exit");
[[noreturn]] void hook_abort() TESTD_HOOK("abort");
int hook_start(Main main, int argc, char** argv, void* init, void* fini, void* loader_fini, void* stack)
    TESTD_HOOK("__libc_start_main");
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

int report_fd = -1;
FILE* report_file = nullptr;
struct stat report_identity;
Main suite_main = nullptr;

void adopt_report(int descriptor) {
    fstat(descriptor, &report_identity);
    report_fd = descriptor;
    claim();
}

/// The number alone is not enough: the framework closes its report, and the number is then used again.
bool is_report(int descriptor) {
    struct stat status{};
    return descriptor == report_fd && fstat(descriptor, &status) == 0 && status.st_ino == report_identity.st_ino &&
           status.st_dev == report_identity.st_dev;
}

/// What a forked copy of the suite reports is dropped.
ssize_t take_report(const void* bytes, size_t size) {
    const int saved = errno;
    const bool goes_on = !is_owner() || on_report_bytes(static_cast<const char*>(bytes), size);
    errno = goes_on ? saved : ECANCELED;
    return goes_on ? static_cast<ssize_t>(size) : -1;
}

FILE* opened(const char* path, FILE* file) {
    if (file != nullptr && strcmp(path, output_path) == 0 &&
        (expects(Dialect::xml) || expects(Dialect::lines) || expects(Dialect::google_benchmark))) {
        report_file = file;
        adopt_report(fileno(file));
    }
    return file;
}

bool is_gtest_stream(const sockaddr* address, socklen_t size) {
    sockaddr_in target{};
    if (address == nullptr || size < sizeof target) return false;
    memcpy(&target, address, sizeof target);
    return target.sin_family == AF_INET && target.sin_port == 0 &&
           ntohl(target.sin_addr.s_addr) == gtest_stream_address;
}

int main_then_drain(int argc, char** argv, char** environment) {
    const int code = suite_main(argc, argv, environment);
    before_exit(code);
    return code;
}

/// A program with no report is the suite's own process if the keeper started it. Only then does it lead its session.
__attribute__((constructor)) void claim_plain_program() {
    if ((expects(Dialect::program) || expects(Dialect::script)) && getsid(0) == getpid()) claim();
}

} // namespace

int hook_connect(int socket, const sockaddr* address, socklen_t size) {
    if (!is_gtest_stream(address, size) || !expects(Dialect::gtest)) {
        return real<hook_connect>("connect")(socket, address, size);
    }
    adopt_report(socket);
    return 0;
}

FILE* hook_fopen(const char* path, const char* mode) { return opened(path, real<hook_fopen>("fopen")(path, mode)); }

FILE* hook_fopen64(const char* path, const char* mode) {
    return opened(path, real<hook_fopen64>("fopen64")(path, mode));
}

int hook_fclose(FILE* file) {
    if (file == report_file && is_owner() && expects(Dialect::google_benchmark) && is_report(fileno(file)))
        on_report_end();
    return real<hook_fclose>("fclose")(file);
}

ssize_t hook_write(int descriptor, const void* bytes, size_t size) {
    return is_report(descriptor) ? take_report(bytes, size) : real<hook_write>("write")(descriptor, bytes, size);
}

ssize_t hook_writev(int descriptor, const iovec* parts, int count) {
    if (!is_report(descriptor)) return real<hook_writev>("writev")(descriptor, parts, count);
    ssize_t total = 0;
    for (const auto& part : std::span(parts, static_cast<size_t>(count))) {
        total += take_report(part.iov_base, part.iov_len);
    }
    return total;
}

// libc++ writes its file streams through stdio, whose own calls to `write` cannot be seen.
size_t hook_fwrite(const void* bytes, size_t size, size_t count, FILE* file) {
    if (file != report_file || !is_report(fileno(file))) return real<hook_fwrite>("fwrite")(bytes, size, count, file);
    take_report(bytes, size * count);
    return count;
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
