// The calls of libc by which a process reaches files, variables, programs and the network. Each is noted, and then
// passed on unchanged.

#include "probe/protocol.hpp"
#include "probe/tracer.hpp"

#include <arpa/inet.h>
#include <sys/syscall.h>

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

using namespace testd::trace;

namespace {

/// An argument, as it lies in its register. No call here has more than six.
struct Word {
    std::intptr_t value;

    // NOLINTBEGIN(*-explicit-*)
    template <class Pointee>
    operator Pointee*() const {
        return reinterpret_cast<Pointee*>(value); // NOLINT(performance-no-int-to-ptr)
    }
    operator int() const { return static_cast<int>(value); }
    // NOLINTEND(*-explicit-*)
};

using Call = std::intptr_t (*)(Word, Word, Word, Word, Word, Word);

Call next_call(Call& known, const char* name) {
    if (__atomic_load_n(&known, __ATOMIC_RELAXED) != nullptr) return known;
    const Unnoted unnoted;
    const Call missing = [](Word, Word, Word, Word, Word, Word) -> std::intptr_t {
        errno = ENOSYS;
        return -1;
    };
    auto* found = reinterpret_cast<Call>(next_function(name));
    __atomic_store_n(&known, found != nullptr ? found : missing, __ATOMIC_RELAXED);
    return known;
}

bool exists(const char* path, int folder) { return faccessat(folder, path, F_OK, 0) == 0; }

void note_open(const char* path, int flags, int folder = AT_FDCWD) {
    if (path == nullptr || (flags & O_TMPFILE) == O_TMPFILE) return;
    if ((flags & (O_PATH | O_DIRECTORY)) != 0) {
        note_path(Kind::look, path, folder);
    } else if ((flags & O_CREAT) != 0 && ((flags & O_TRUNC) != 0 || !exists(path, folder))) {
        note_path(Kind::make, path, folder);
    } else {
        note_path((flags & O_ACCMODE) == O_WRONLY ? Kind::write : Kind::read, path, folder);
        if ((flags & O_ACCMODE) == O_WRONLY) note_path(Kind::look, path, folder);
    }
}

void note_fopen(const char* path, const char* mode) {
    if (*mode == 'r') note_open(path, O_RDONLY);
    if (*mode == 'w') note_open(path, O_CREAT | O_TRUNC);
    if (*mode == 'a') note_open(path, O_CREAT | (strchr(mode, '+') != nullptr ? O_RDWR : O_WRONLY));
}

void note_new(const char* path, int folder = AT_FDCWD) {
    note_path(exists(path, folder) ? Kind::look : Kind::make, path, folder);
}

void note_move(const char* from, const char* to, int from_folder = AT_FDCWD, int to_folder = AT_FDCWD) {
    note_path(Kind::read, from, from_folder);
    note_path(Kind::make, to, to_folder);
}

void note_link(const char* target, const char* path, int folder = AT_FDCWD) {
    Path link{};
    if (!make_absolute(folder, path, link)) return;
    std::array<char, 2UZ * PATH_MAX> text{};
    const auto size = static_cast<std::size_t>(snprintf(text.data(), text.size(), "%s%c%s", link.data(), 0, target));
    note(Kind::link, {text.data(), std::min(size, text.size() - 1)});
}

/// libc does these without passing through the hooks.
void note_walk(const char* path) {
    const std::string_view start = path != nullptr ? path : "";
    if (!start.starts_with("/sys/") && !start.starts_with("/dev/") && !start.starts_with("/proc/"))
        note(Kind::obstacle, "has libc search folders");
}

void note_library(const char* name) {
    note_objects(false);
    if (name != nullptr) strchr(name, '/') != nullptr ? note_path(Kind::look, name) : note(Kind::library, name);
}

std::string_view value_in(char* const* environment, std::string_view name) {
    for (; environment != nullptr && *environment != nullptr; ++environment) {
        const std::string_view variable = *environment;
        if (variable.starts_with(name) && (*environment)[name.size()] == '=') return *environment + name.size() + 1;
    }
    return {};
}

bool will_be_followed(char* const* environment) {
    Dl_info self{};
    dladdr(reinterpret_cast<void*>(&value_in), &self);
    // The keeper of a rank gives it a trace of its own.
    const bool has_trace = value_in(environment, trace_variable) == trace_path() ||
                           strcmp(program_invocation_short_name, "gpu-testd-rank") == 0;
    return has_trace && value_in(environment, "LD_PRELOAD").contains(self.dli_fname) && access(trace_path(), W_OK) == 0;
}

void note_program(const char* path, char* const* environment, int folder = AT_FDCWD) {
    // Python finds libraries with ldconfig, which is static and reads only the loader's cache.
    if (strstr(path, "/ldconfig") != nullptr || strstr(path, "/gpu-testd-keeper") != nullptr) return;
    note_path(Kind::program, path, folder);
    if (exists(path, folder) && !will_be_followed(environment))
        note(Kind::obstacle, "starts a program with an environment or a user of its own");
}

void note_search(const char* name, char* const* environment) {
    if (strchr(name, '/') != nullptr) {
        note_program(name, environment);
        return;
    }
    note(Kind::variable, "PATH");
    const char* search = getenv("PATH");
    for (const char* folder = search != nullptr ? search : "/bin:/usr/bin";; folder += strcspn(folder, ":") + 1) {
        const auto size = static_cast<int>(strcspn(folder, ":"));
        Path path{};
        snprintf(path.data(), path.size(), "%.*s%s%s", size, folder, size > 0 ? "/" : "", name);
        note_program(path.data(), environment);
        if (access(path.data(), X_OK) == 0 || folder[size] == '\0') return;
    }
}

/// "port 80", "socket /run/name", or nothing for an address beyond this machine.
void note_address(Kind kind, const sockaddr* address, int size) {
    if (address == nullptr) return;
    Path text{};
    const auto* four = reinterpret_cast<const sockaddr_in*>(address);
    const auto* six = reinterpret_cast<const sockaddr_in6*>(address);
    if (address->sa_family == AF_UNIX && size > 3) {
        const char* name = reinterpret_cast<const sockaddr_un*>(address)->sun_path;
        const auto skipped = *name == '\0' ? 1 : 0;
        snprintf(text.data(), text.size(), "socket %.*s", size - 2 - skipped, name + skipped);
    } else if (address->sa_family == AF_INET || address->sa_family == AF_INET6) {
        const auto last = address->sa_family == AF_INET ? four->sin_addr.s_addr : six->sin6_addr.s6_addr32[3];
        const bool is_four = address->sa_family == AF_INET || IN6_IS_ADDR_V4MAPPED(&six->sin6_addr);
        const bool is_local = is_four ? ntohl(last) >> 24U == IN_LOOPBACKNET : IN6_IS_ADDR_LOOPBACK(&six->sin6_addr);
        if (is_local || kind == Kind::listen) snprintf(text.data(), text.size(), "port %d", ntohs(four->sin_port));
    } else {
        return;
    }
    note(kind, text.data());
}

bool was_refused(std::intptr_t result) {
    return static_cast<int>(result) != 0 && (errno == ECONNREFUSED || errno == ENOENT);
}

void note_own_address(int socket) {
    sockaddr_storage address{};
    socklen_t size = sizeof address;
    if (getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size) == 0)
        note_address(Kind::listen, reinterpret_cast<sockaddr*>(&address), static_cast<int>(size));
}

void note_message(const msghdr* message) {
    note_address(Kind::connect, static_cast<const sockaddr*>(message->msg_name),
                 static_cast<int>(message->msg_namelen));
}

void note_host(const char* name) {
    std::array<char, HOST_NAME_MAX + 1> own{};
    gethostname(own.data(), own.size() - 1);
    in6_addr number{};
    if (name != nullptr && strcmp(name, "localhost") != 0 && strcmp(name, own.data()) != 0 &&
        inet_pton(AF_INET, name, &number) != 1 && inet_pton(AF_INET6, name, &number) != 1)
        note(Kind::connect, "");
}

void note_system_call(int number, Word first, Word second, Word third) {
    constexpr int io_uring_setup = 425;
    constexpr int openat2 = 437;
    if (number == SYS_openat) note_open(second, third, first);
    if (number == SYS_statx || number == SYS_newfstatat) note_path(Kind::look, second, first);
    if (number == SYS_getdents64) note_path(Kind::list, "", first);
#ifdef SYS_open
    if (number == SYS_open) note_open(first, second);
#endif
    if (number == io_uring_setup || number == openat2 || number == SYS_execve)
        note(Kind::obstacle, "reaches files by system calls of its own");
}

/// For execl and its like.
std::array<char*, 1024> gather_arguments(const char* first, va_list& rest) {
    std::array<char*, 1024> words{const_cast<char*>(first)}; // NOLINT(*const-cast)
    for (std::size_t count = 1; words[count - 1] != nullptr && count + 1 < words.size(); ++count)
        words[count] = va_arg(rest, char*);
    return words;
}

} // namespace

// The tail call leaves libc the caller's own address, by which dlopen finds that object's search path.
#define TESTD_NOTE_BEFORE(name, ...)                                                              \
    extern "C" std::intptr_t hook_##name(Word, Word, Word, Word, Word, Word) TESTD_EXPORT(#name); \
    std::intptr_t hook_##name(Word a, Word b, Word c, Word d, Word e, Word f) {                   \
        static Call next = nullptr;                                                               \
        if (const Unnoted unnoted(__builtin_return_address(0)); unnoted) {                        \
            __VA_ARGS__;                                                                          \
        }                                                                                         \
        [[clang::musttail]] return next_call(next, #name)(a, b, c, d, e, f);                      \
    }

#define TESTD_NOTE_AFTER(name, ...)                                                               \
    extern "C" std::intptr_t hook_##name(Word, Word, Word, Word, Word, Word) TESTD_EXPORT(#name); \
    std::intptr_t hook_##name(Word a, Word b, Word c, Word d, Word e, Word f) {                   \
        static Call next = nullptr;                                                               \
        const auto result = next_call(next, #name)(a, b, c, d, e, f);                             \
        if (const Unnoted unnoted; unnoted) {                                                     \
            __VA_ARGS__;                                                                          \
        }                                                                                         \
        return result;                                                                            \
    }

// Each of these has a twin for large files.
#define TESTD_NOTE_BOTH(name, ...) TESTD_NOTE_BEFORE(name, __VA_ARGS__) TESTD_NOTE_BEFORE(name##64, __VA_ARGS__)
#define TESTD_NOTE_BOTH_AFTER(name, ...) TESTD_NOTE_AFTER(name, __VA_ARGS__) TESTD_NOTE_AFTER(name##64, __VA_ARGS__)

// NOLINTBEGIN(*-reserved-identifier,cert-dcl*,readability-identifier-naming)
TESTD_NOTE_BOTH(open, note_open(a, b))
TESTD_NOTE_BOTH(openat, note_open(b, c, a))
TESTD_NOTE_BEFORE(__open_2, note_open(a, b))
TESTD_NOTE_BEFORE(__open64_2, note_open(a, b))
TESTD_NOTE_BEFORE(__openat_2, note_open(b, c, a))
TESTD_NOTE_BEFORE(__openat64_2, note_open(b, c, a))
TESTD_NOTE_BOTH(creat, note_path(Kind::make, a))
TESTD_NOTE_BOTH(fopen, note_fopen(a, b))
TESTD_NOTE_BOTH(freopen, note_fopen(a, b))
TESTD_NOTE_BOTH(truncate, note_path(Kind::read, a))
TESTD_NOTE_BEFORE(posix_spawn_file_actions_addopen, note_open(c, d))

TESTD_NOTE_BOTH(stat, note_path(Kind::look, a))
TESTD_NOTE_BOTH(lstat, note_path(Kind::look, a))
TESTD_NOTE_BOTH(fstatat, note_path(Kind::look, b, a))
TESTD_NOTE_BOTH(__xstat, note_path(Kind::look, b))
TESTD_NOTE_BOTH(__lxstat, note_path(Kind::look, b))
TESTD_NOTE_BOTH(__fxstatat, note_path(Kind::look, c, b))
TESTD_NOTE_BEFORE(statx, note_path(Kind::look, b, a))
TESTD_NOTE_BEFORE(access, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(eaccess, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(euidaccess, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(faccessat, note_path(Kind::look, b, a))
TESTD_NOTE_BEFORE(readlink, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(readlinkat, note_path(Kind::look, b, a))
TESTD_NOTE_BEFORE(realpath, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(__realpath_chk, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(canonicalize_file_name, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(chdir, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(unlink, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(unlinkat, note_path(Kind::look, b, a))
TESTD_NOTE_BEFORE(remove, note_path(Kind::look, a))
TESTD_NOTE_BEFORE(rmdir, note_path(Kind::look, a))

TESTD_NOTE_BEFORE(opendir, note_path(Kind::list, a))
TESTD_NOTE_BEFORE(fdopendir, note_path(Kind::list, "", a))
TESTD_NOTE_BOTH(scandir, note_path(Kind::list, a))
TESTD_NOTE_BOTH(scandirat, note_path(Kind::list, b, a))
TESTD_NOTE_BOTH(glob, note_walk(a))
TESTD_NOTE_BOTH(ftw, note_walk(a))
TESTD_NOTE_BOTH(nftw, note_walk(a))
TESTD_NOTE_BEFORE(fts_open, note_walk(nullptr))
TESTD_NOTE_BEFORE(fts64_open, note_walk(nullptr))
TESTD_NOTE_BEFORE(wordexp, note_walk(nullptr))

TESTD_NOTE_BEFORE(mkdir, note_new(a))
TESTD_NOTE_BEFORE(mkdirat, note_new(b, a))
TESTD_NOTE_BEFORE(mkfifo, note_new(a))
TESTD_NOTE_BEFORE(rename, note_move(a, b))
TESTD_NOTE_BEFORE(renameat, note_move(b, d, a, c))
TESTD_NOTE_BEFORE(renameat2, note_move(b, d, a, c))
TESTD_NOTE_BEFORE(link, note_move(a, b))
TESTD_NOTE_BEFORE(linkat, note_move(b, d, a, c))
TESTD_NOTE_BEFORE(symlink, note_link(a, b))
TESTD_NOTE_BEFORE(symlinkat, note_link(a, c, b))
TESTD_NOTE_AFTER(mkdtemp, note_path(Kind::make, a))
TESTD_NOTE_BOTH_AFTER(mkstemp, note_path(Kind::make, a))
TESTD_NOTE_BOTH_AFTER(mkostemp, note_path(Kind::make, a))
TESTD_NOTE_BOTH_AFTER(mkstemps, note_path(Kind::make, a))
TESTD_NOTE_BOTH_AFTER(mkostemps, note_path(Kind::make, a))

TESTD_NOTE_BEFORE(getenv, note(Kind::variable, static_cast<const char*>(a)))
TESTD_NOTE_BEFORE(secure_getenv, note(Kind::variable, static_cast<const char*>(a)))

TESTD_NOTE_BEFORE(dlopen, note_library(a))
TESTD_NOTE_BEFORE(dlmopen, note_library(b))
TESTD_NOTE_AFTER(dlclose, forget_objects())
TESTD_NOTE_BEFORE(_exit, note_objects(false))
TESTD_NOTE_BEFORE(execve, note_program(a, c))
TESTD_NOTE_BEFORE(execv, note_program(a, environ))
TESTD_NOTE_BEFORE(execvp, note_search(a, environ))
TESTD_NOTE_BEFORE(execvpe, note_search(a, c))
TESTD_NOTE_BEFORE(fexecve, note_program("", c, a))
TESTD_NOTE_BEFORE(execveat, note_program(b, d, a))
TESTD_NOTE_BEFORE(posix_spawn, note_program(b, f))
TESTD_NOTE_BEFORE(posix_spawnp, note_search(b, f))
TESTD_NOTE_BEFORE(system, note_program("/bin/sh", environ))
TESTD_NOTE_BEFORE(popen, note_program("/bin/sh", environ))

TESTD_NOTE_AFTER(connect, note_address(was_refused(result) ? Kind::refused : Kind::connect, b, c))
TESTD_NOTE_BEFORE(sendto, note_address(Kind::connect, e, f))
TESTD_NOTE_BEFORE(sendmsg, note_message(b))
TESTD_NOTE_AFTER(bind, note_own_address(a))
TESTD_NOTE_AFTER(listen, note_own_address(a))
TESTD_NOTE_BEFORE(getaddrinfo, note_host(a))
TESTD_NOTE_BEFORE(gethostbyname, note_host(a))
TESTD_NOTE_BEFORE(gethostbyname_r, note_host(a))

// NOLINTEND(*-reserved-identifier,cert-dcl*,readability-identifier-naming)

extern "C" {
std::intptr_t hook_syscall(Word a, Word b, Word c, Word d, Word e, Word f, Word g) TESTD_EXPORT("syscall");
int hook_execl(const char* path, const char* first, ...) TESTD_EXPORT("execl");
int hook_execlp(const char* name, const char* first, ...) TESTD_EXPORT("execlp");
int hook_execle(const char* path, const char* first, ...) TESTD_EXPORT("execle");
const char* hook_asan_options() TESTD_EXPORT("__asan_default_options");
}

std::intptr_t hook_syscall(Word a, Word b, Word c, Word d, Word e, Word f, Word g) {
    static Call next = nullptr;
    if (const Unnoted unnoted; unnoted) note_system_call(a, b, c, d);
    void* call = reinterpret_cast<void*>(next_call(next, "syscall"));
    return reinterpret_cast<decltype(&hook_syscall)>(call)(a, b, c, d, e, f, g);
}

// NOLINTBEGIN(cert-dcl50-cpp,modernize-avoid-variadic-functions)
int hook_execl(const char* path, const char* first, ...) {
    va_list rest;
    va_start(rest, first);
    const auto words = gather_arguments(first, rest);
    va_end(rest);
    return execv(path, words.data());
}

int hook_execlp(const char* name, const char* first, ...) {
    va_list rest;
    va_start(rest, first);
    const auto words = gather_arguments(first, rest);
    va_end(rest);
    return execvp(name, words.data());
}

int hook_execle(const char* path, const char* first, ...) {
    va_list rest;
    va_start(rest, first);
    const auto words = gather_arguments(first, rest);
    auto* const* environment = va_arg(rest, char* const*);
    va_end(rest);
    return execve(path, words.data(), environment);
}
// NOLINTEND(cert-dcl50-cpp,modernize-avoid-variadic-functions)

const char* hook_asan_options() { return testd::probe::asan_option; }
