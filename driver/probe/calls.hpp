// How a descendant of a child calls the driver: a rank that wants its descriptors, or a process that used CUDA and
// ends.
#pragma once

#include "probe/protocol.hpp"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <ctime>

namespace testd::probe {

/// Holds the name of the driver's socket.
inline constexpr const char* calls_variable = "GPU_TESTD_CALLS";

/// NVIDIA's driver loads the library that this names into each process that initialises CUDA, and into no other.
inline constexpr const char* injection_variable = "CUDA_INJECTION64_PATH";
inline constexpr const char* follower_name = "libgpu-testd-follower.so";

/// The process id of the program that stands between a launcher and one rank.
inline constexpr const char* rank_keeper_variable = "GPU_TESTD_RANK_KEEPER";

struct Call {
    bool is_rank = false;
    std::int32_t rank = -1;
    std::int32_t ranks = 0;
    std::int64_t time_ns = 0;
    std::array<char, 64> program{};

    // The rest is from a process that ends.
    std::int32_t sticky_error = 0;
    std::int32_t device = 0;
    bool was_unfinished = false; ///< The fault came only once the process was ending.
    bool may_be_meant = false;   ///< A framework's case started the process, and may have wanted the fault.
    bool stayed_busy = false;
};

/// Fills in who is calling. Returns the connection, or -1.
inline int place_call(Call call) {
    // torchrun can run under srun, and mpiexec too, so the innermost comes first.
    constexpr std::array<std::array<const char*, 2>, 4> launchers{{{"LOCAL_WORLD_SIZE", "RANK"},
                                                                   {"OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_RANK"},
                                                                   {"PMI_SIZE", "PMI_RANK"},
                                                                   {"SLURM_STEP_NUM_TASKS", "SLURM_PROCID"}}};
    for (const auto& [count, rank] : launchers) {
        if (getenv(count) == nullptr || getenv(rank) == nullptr) continue;
        call.rank = static_cast<std::int32_t>(strtol(getenv(rank), nullptr, 10));
        call.ranks = static_cast<std::int32_t>(strtol(getenv(count), nullptr, 10));
        break;
    }
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC, &now);
    call.time_ns = nanoseconds(now);
    strncpy(call.program.data(), program_invocation_short_name, call.program.size() - 1);

    const char* name = getenv(calls_variable);
    if (name == nullptr || strlen(name) != word_size) return -1;
    const auto address = address_of(name);
    const int line = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (TEMP_FAILURE_RETRY(connect(line, reinterpret_cast<const sockaddr*>(&address), sizeof address)) == 0 &&
        send(line, &call, sizeof call, MSG_NOSIGNAL) == sizeof call)
        return line;
    close(line);
    return -1;
}

} // namespace testd::probe
