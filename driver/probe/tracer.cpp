#include "probe/tracer.hpp"

#include "probe/protocol.hpp"

#include <link.h>
#include <sys/mman.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <span>
#include <utility>

namespace testd::trace {
namespace {

Header* mapping = nullptr;
std::array<char, 64> opened_path;
std::uint32_t image = 0;
std::uintptr_t interpreter_start = 0;
std::uintptr_t interpreter_end = 0;
std::uint64_t case_offset = 0;
std::array<std::uint64_t, 1U << 16U> noted;

__attribute__((tls_model("initial-exec"))) thread_local bool is_inside = false;
__attribute__((tls_model("initial-exec"))) thread_local bool ignores_looks = false;
__attribute__((tls_model("initial-exec"))) thread_local std::uint8_t caller_flags = 0;

std::int64_t now_ns() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return probe::nanoseconds(now);
}

char* entries() { return reinterpret_cast<char*>(mapping + 1); }

void find_interpreter() {
    dl_iterate_phdr(
        [](dl_phdr_info* object, std::size_t, void* function) {
            for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
                const auto start = object->dlpi_addr + segment.p_vaddr;
                if (segment.p_type != PT_LOAD || reinterpret_cast<std::uintptr_t>(function) - start >= segment.p_memsz)
                    continue;
                interpreter_start = start;
                interpreter_end = start + segment.p_memsz;
            }
            return 0;
        },
        dlsym(RTLD_DEFAULT, "Py_IsInitialized"));
    dlerror();
}

/// Hooks can be called before any constructor, and before libc has the environment.
bool start() {
    static bool has_tried = false;
    if (!has_tried && environ != nullptr) {
        has_tried = true;
        image = static_cast<std::uint32_t>(mix(static_cast<std::uint64_t>(now_ns()), static_cast<unsigned>(getpid())));
        reopen_trace();
    }
    return mapping != nullptr;
}

bool is_new(std::uint64_t hash) {
    constexpr std::size_t most_tries = 8;
    for (std::size_t step = 0; step < most_tries; ++step) {
        std::uint64_t found = 0;
        if (__atomic_compare_exchange_n(&noted[(hash + step) % noted.size()], &found, hash, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED))
            return true;
        if (found == hash) return false;
    }
    return true;
}

bool is_new(Kind kind, std::string_view text) {
    return is_new(mix(mix(hash_of(text), static_cast<unsigned>(kind)), caller_flags));
}

/// The kind comes last, so that an entry counts only if its process lived to finish it.
void write_entry(Entry entry, std::string_view text) {
    const auto time = entry.kind >= Kind::look ? now_ns() : 0;
    const auto size = sizeof entry + (entry.kind >= Kind::look ? sizeof time + ((text.size() + 8) & ~7UZ) : 0);
    const auto offset = __atomic_fetch_add(&mapping->used, size, __ATOMIC_RELAXED);
    if (offset + size > capacity - sizeof(Header)) {
        mapping->lost = 1;
        return;
    }
    auto* written = reinterpret_cast<Entry*>(entries() + offset);
    *written = {static_cast<std::uint16_t>(size), Kind::none, entry.flags, entry.process, entry.first, entry.second};
    if (entry.kind >= Kind::look) {
        memcpy(written + 1, &time, sizeof time);
        std::ranges::copy(text, reinterpret_cast<char*>(written + 1) + sizeof time);
    }
    __atomic_store(&written->kind, &entry.kind, __ATOMIC_RELEASE);
}

/// A descendant that lives on will not note again what it has entered, though later cases may use it.
void note_survivors() {
    const auto own = static_cast<std::uint32_t>(getpid());
    const auto end = std::min<std::uint64_t>(mapping->used, capacity - sizeof(Header) - sizeof(Entry));
    std::uint32_t latest = 0;
    for (auto offset = case_offset; offset < end;) {
        const auto& entry = *reinterpret_cast<const Entry*>(entries() + offset);
        offset += entry.size != 0 ? entry.size : end;
        if (entry.kind != Kind::entered || entry.process == own || entry.process == latest) continue;
        latest = entry.process;
        if (kill(static_cast<pid_t>(latest), 0) == 0) write_entry({.kind = Kind::outlived, .process = latest}, {});
    }
    case_offset = end;
}

__attribute__((constructor)) void begin() {
    if (const Unnoted unnoted; unnoted) {
        find_interpreter();
        note_objects(false);
    }
}

__attribute__((destructor)) void end() {
    if (const Unnoted unnoted; unnoted) note_objects(false);
}

} // namespace

Unnoted::Unnoted(const void* caller) : is_outermost_(!is_inside), may_note_(is_outermost_) {
    is_inside = true;
    may_note_ = may_note_ && start();
    const auto address = reinterpret_cast<std::uintptr_t>(caller);
    if (is_outermost_) caller_flags = address >= interpreter_start && address < interpreter_end ? by_interpreter : 0;
}

Unnoted::~Unnoted() {
    is_inside = !is_outermost_;
    errno = error_;
}

// The old forms of stat are kept by a newer libc only under their version.
void* next_function(const char* name) {
    void* found = dlsym(RTLD_NEXT, name);
    for (const char* version : {"GLIBC_2.2.5", "GLIBC_2.4", "GLIBC_2.17"}) {
        if (found == nullptr) found = dlvsym(RTLD_NEXT, name, version);
    }
    return found;
}

Header& header() { return *mapping; }

const char* trace_path() { return opened_path.data(); }

void reopen_trace() {
    const char* path = getenv(trace_variable);
    const int file = path != nullptr ? open(path, O_RDWR | O_CLOEXEC) : -1;
    std::uint64_t mark = 0;
    if (pread(file, &mark, sizeof mark, 0) != sizeof mark || mark != Header{}.mark) {
        close(file);
        return;
    }
    snprintf(opened_path.data(), opened_path.size(), "%s", path);
    void* start =
        mmap(mapping, capacity, PROT_READ | PROT_WRITE, MAP_SHARED | (mapping != nullptr ? MAP_FIXED : 0), file, 0);
    const std::uint64_t lost = 1;
    if (start == MAP_FAILED) TEMP_FAILURE_RETRY(pwrite(file, &lost, sizeof lost, offsetof(Header, lost)));
    close(file);
    if (start == MAP_FAILED) return;
    madvise(start, capacity, MADV_DONTDUMP);
    mapping = static_cast<Header*>(start);
    case_offset = 0;
}

void append(Entry entry) {
    entry.process = static_cast<std::uint32_t>(getpid());
    write_entry(entry, {});
}

void note(Kind kind, std::string_view text, std::uint64_t first, std::uint64_t second) {
    if (text.size() < 3UZ * PATH_MAX && is_new(kind, text))
        write_entry({.kind = kind, .flags = caller_flags, .process = image, .first = first, .second = second}, text);
}

bool make_absolute(int folder, const char* path, Path& absolute) {
    ssize_t size = 0;
    if (*path != '/' && folder == AT_FDCWD) {
        size = getcwd(absolute.data(), absolute.size()) != nullptr ? static_cast<ssize_t>(strlen(absolute.data())) : -1;
    } else if (*path != '/') {
        std::array<char, 32> link{};
        snprintf(link.data(), link.size(), "/proc/self/fd/%d", folder);
        size = readlink(link.data(), absolute.data(), absolute.size() - 1);
    }
    if (size < 0) return false;
    const auto room = absolute.size() - static_cast<std::size_t>(size);
    const char* separator = *path != '/' && *path != '\0' ? "/" : "";
    return std::cmp_less(snprintf(absolute.data() + size, room, "%s%s", separator, path), room);
}

void note_path(Kind kind, const char* path, int folder) {
    if (path == nullptr || (kind == Kind::look && (ignores_looks || *path == '\0'))) return;
    Path absolute; // NOLINT(*member-init): clearing it would cost more than the rest
    if (!make_absolute(folder, path, absolute) || !is_new(kind, absolute.data())) return;
    Entry entry{.kind = kind, .flags = caller_flags, .process = image};
    if (kind == Kind::list) {
        const auto names = names_in(absolute.data());
        entry.first = names.all;
        entry.second = names.importable;
    } else if (kind != Kind::make && kind != Kind::write) {
        struct stat status{};
        entry.first = state_of(absolute.data(), status);
        entry.second = stamp_of(status);
    }
    write_entry(entry, absolute.data());
}

} // namespace testd::trace

using namespace testd::trace;

/// The probe and the pytest plugin call this where a case or a shared fixture starts or ends.
extern "C" __attribute__((visibility("default"))) void gpu_testd_trace_scope(int kind) {
    if (const Unnoted unnoted; unnoted) {
        note_objects(false);
        note_survivors();
        // What another thread enters between the two is then noted on both sides.
        follow_again();
        append({.kind = static_cast<Kind>(kind)});
        follow_again();
    }
}

/// A child that a waiting copy has forked calls this, since it has a trace of its own.
extern "C" __attribute__((visibility("default"))) void gpu_testd_trace_adopt() {
    if (const Unnoted unnoted; unnoted) reopen_trace();
}

// The rest are for the pytest plugin.

extern "C" __attribute__((visibility("default"))) void gpu_testd_trace_note(int kind, const char* text) {
    const Unnoted unnoted;
    const auto noted_kind = static_cast<Kind>(kind);
    if (unnoted) noted_kind <= Kind::code ? note_path(noted_kind, text) : note(noted_kind, text);
}

/// Returns what to add a line to, for the id of a function of that file, or 0 if it is not the project's own.
extern "C" __attribute__((visibility("default"))) std::uint64_t gpu_testd_trace_source(const char* path) {
    const Unnoted unnoted;
    if (!unnoted || !is_own_code(path, header().roots)) return 0;
    note_path(Kind::code, path);
    return function_id(path, 0);
}

extern "C" __attribute__((visibility("default"))) void gpu_testd_trace_entered(std::uint64_t function,
                                                                               std::uint64_t caller, int flags) {
    if (const Unnoted unnoted; unnoted)
        append({.kind = Kind::entered, .flags = static_cast<std::uint8_t>(flags), .first = function, .second = caller});
}

extern "C" __attribute__((visibility("default"))) void gpu_testd_trace_ignore_looks(bool ignores) {
    ignores_looks = ignores;
}
