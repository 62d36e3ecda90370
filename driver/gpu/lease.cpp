#include "gpu/lease.hpp"

#include "process/environment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>

namespace testd {
namespace {

/// Opens an empty file that every user can lock. If the host has no place for one, the descriptor is empty and every
/// lock on it succeeds.
Fd open_lock(std::string name) {
    std::ranges::replace(name, '/', '-');
    const auto folder = environment_variable("GPU_TESTD_LOCKS");
    const auto path = fmt::format("{}/gpu-testd-{}.lock", folder.empty() ? "/dev/shm" : folder, name);
    constexpr int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    constexpr mode_t readable = S_IRUSR | S_IRGRP | S_IROTH;
    // In a sticky folder, Linux can refuse O_CREAT on a file that is another user's.
    int descriptor = open(path.c_str(), flags | O_CREAT | O_EXCL, readable);
    if (descriptor >= 0) fchmod(descriptor, readable);
    if (descriptor < 0) descriptor = open(path.c_str(), flags);
    return descriptor >= 0 ? Fd(descriptor, "open " + path) : Fd();
}

bool try_lock(const Fd& file, int operation) {
    return flock(file.get(), operation | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

} // namespace

Lease::Lease(const std::string& gpu_uuid, Sharing sharing)
    : sharing_(sharing), door_(open_lock(gpu_uuid + "-door")), card_(open_lock(gpu_uuid)) {}

bool Lease::try_acquire() {
    if (sharing_ == Sharing::exclusive) {
        return try_lock(door_, LOCK_EX) && try_lock(card_, LOCK_EX);
    }
    const bool acquired = try_lock(door_, LOCK_SH) && try_lock(card_, LOCK_SH);
    flock(door_.get(), LOCK_UN);
    return acquired;
}

} // namespace testd
