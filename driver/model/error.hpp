// The errors that end a command, and the exit status that each one gives.
#pragma once

#include <stdexcept>
#include <string>

namespace testd {

namespace exit_status {
inline constexpr int passed = 0;
inline constexpr int failed = 1;
inline constexpr int wrong_call = 2;
inline constexpr int machine_fault = 3;
inline constexpr int signal_base = 128;
} // namespace exit_status

/// The caller asked for something that cannot be done. Any other exception is the machine's fault.
struct UsageError : std::runtime_error {
    using std::runtime_error::runtime_error;
};

inline void require(bool condition, const std::string& complaint) {
    if (!condition) throw UsageError(complaint);
}

struct Interrupted : std::runtime_error {
    explicit Interrupted(int number) : std::runtime_error("interrupted"), signal(number) {}
    int signal;
};

inline int exit_status_of(const std::exception& error) {
    if (const auto* interrupted = dynamic_cast<const Interrupted*>(&error))
        return exit_status::signal_base + interrupted->signal;
    return dynamic_cast<const UsageError*>(&error) != nullptr ? exit_status::wrong_call : exit_status::machine_fault;
}

} // namespace testd
