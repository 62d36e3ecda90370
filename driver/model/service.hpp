// What the daemon and its clients say to each other, beside runs and their history.
#pragma once

#include "model/run.hpp"

namespace testd {

enum class Permission : std::uint8_t { read, report, execute };

constexpr auto names(Permission /*tag*/) { return std::to_array<std::string_view>({"read", "report", "execute"}); }

/// What is known of a token. Its text is not.
struct Token {
    std::string name;
    std::vector<Permission> scopes;
    std::optional<Timestamp> created_at; ///< Nothing for the daemon's own.

    [[nodiscard]] bool allows(Permission wanted) const { return std::ranges::contains(scopes, wanted); }
};

struct Submission {
    RunRequest request;

    /// The hash of an archive that the run is to happen in. `directory` is then where that folder was when it was
    /// built.
    std::string upload;
    std::vector<Commit> commits; ///< The ancestry of its source, which the daemon cannot see.
    std::string preset;          ///< A CMake test preset, which the daemon turns into fields of the request.
};

/// What went wrong in a run, and how it can be run again.
struct Rerun {
    std::size_t failed = 0;
    std::size_t not_run = 0;
    bool whole = false;  ///< What went wrong belongs to no case, so all of them would run.
    std::string refusal; ///< Why the daemon cannot do it, if so.
    std::string command;
};

struct Upload {
    std::string hash;
    std::uint64_t bytes = 0;
};

struct Device {
    std::size_t index = 0;
    Gpu gpu;
    std::optional<std::uint64_t> memory_used_bytes;
    std::optional<double> utilization; ///< From 0 to 1.
    std::size_t processes = 0;
};

} // namespace testd
