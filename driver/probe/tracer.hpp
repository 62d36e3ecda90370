// The tracer: a library that `--changed` loads into a child and all its descendants. This is how its parts write the
// trace.
#pragma once

#include "probe/trace.hpp"

#include <dlfcn.h>

#include <cerrno>

// The assembler names keep these apart from the declarations and macros in libc's headers.
#define TESTD_EXPORT(name) __asm__(name) __attribute__((visibility("default")))

namespace testd::trace {

using Path = std::array<char, PATH_MAX>;

/// While one lives, the tracer's own calls of libc pass through its hooks unnoted. It leaves errno as it was.
class Unnoted {
public:
    /// `caller` is an address in the code that made the call which is being noted.
    explicit Unnoted(const void* caller = nullptr);
    Unnoted(const Unnoted&) = delete;
    Unnoted& operator=(const Unnoted&) = delete;
    Unnoted(Unnoted&&) = delete;
    Unnoted& operator=(Unnoted&&) = delete;
    ~Unnoted();

    /// False inside another, and in a process that has no trace.
    explicit operator bool() const { return may_note_; }

private:
    int error_ = errno;
    bool is_outermost_;
    bool may_note_;
};

/// The function of that name that a hook hides, or null.
void* next_function(const char* name);

// The rest need an `Unnoted` that is true.

Header& header();

/// By which this process has opened its trace.
const char* trace_path();

/// Makes the trace that the environment names now this process's own.
void reopen_trace();

/// It may be called from a signal's handler.
void append(Entry entry);

/// Once in a process for each text.
void note(Kind kind, std::string_view text, std::uint64_t first = 0, std::uint64_t second = 0);

/// Returns false if it is too long.
bool make_absolute(int folder, const char* path, Path& absolute);

/// Notes the path with what is there now, as `Kind` describes. A path that is not absolute starts at `folder`.
void note_path(Kind kind, const char* path, int folder = AT_FDCWD);

/// Notes the machine code that was loaded since the last call. With `may_follow`, none of it has run yet, and the
/// functions of the project's own are followed from now on.
void note_objects(bool may_follow);

/// Forgets the code that was unloaded.
void forget_objects();

/// Has each function that was entered be noted again when it next is.
void follow_again();

} // namespace testd::trace
