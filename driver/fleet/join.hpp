// What a joined host and the daemon tell each other. The host always calls, and may send any message twice.
#pragma once

#include "analysis/quarantine.hpp"
#include "fleet/messages.hpp"

namespace testd {

/// Something in which all hosts of a run must agree.
struct Trait {
    std::string name;
    std::string value;
};

/// What a host would run. No path or command of a suite is sent: see message_fields.hpp.
struct Proposal {
    std::vector<Trait> traits;
    Plan plan;
    std::vector<Problem> problems; ///< Of the listing.
    std::size_t matched = 0;       ///< `CaseCounts::matched`
    std::vector<QuarantineMatch> quarantine;
};

/// A host's first message. The key is the request's `join`.
struct Offer {
    RunRequest request;
    Arrival arrival;             ///< `arrival.machine` also has the commit and the branch.
    std::vector<Commit> commits; ///< That source's ancestry.

    /// Absent if the caller runs no cases itself, as with --kubernetes: it opens the run for hosts that it will start.
    std::optional<Proposal> proposal;
    std::string upload; ///< The hash of a build that those hosts may download.

    std::size_t ci_attempt = 0; ///< GITHUB_RUN_ATTEMPT, or 0. It tells a host that is merely late from a retry.
};

struct Admission {
    RunId run = 0;
    std::size_t attempt = 1;
    std::string name;  ///< Of this host in the run.
    Duration lease{};  ///< A host that is silent for this long counts as lost.
    std::string token; ///< For one who opens a run: it lets hosts join that run, and do nothing else.
};

enum class Stance : std::uint8_t { working, free, leaving };

constexpr auto names(Stance /*tag*/) { return std::to_array<std::string_view>({"working", "free", "leaving"}); }

/// All that a host has to report since its previous bulletin.
struct Bulletin {
    std::size_t serial = 0; ///< From 1.
    std::size_t lot = 0;    ///< The number of its current or latest lot.
    Stance stance = Stance::free;
    std::vector<CaseResult> results;
    std::vector<Problem> problems;
    std::vector<Remark> remarks;
    std::vector<LateProperties> properties;
    std::vector<ChildLife> children;
    std::string oldest_case;
    Departure departure; ///< If it is leaving.
};

/// The answer to a bulletin. It is sent only after the bulletin's results are in the store.
struct Reply {
    std::size_t lot = 0;
    std::optional<Assignment> assignment;
    bool revoked = false;    ///< Its lot has gone to others.
    std::size_t joined = 0;  ///< Hosts that have ever come.
    std::size_t present = 0; ///< Those that are still there.
    std::optional<Run> end;
};

enum class HostState : std::uint8_t { working, waiting, left, lost };

constexpr auto names(HostState /*tag*/) {
    return std::to_array<std::string_view>({"working", "waiting", "left", "lost"});
}

struct JoinedHost {
    std::string name;
    HostState state = HostState::waiting;
    std::vector<Gpu> gpus;
    Timestamp joined_at;
    std::size_t cases = 0;
    std::string current_case;
    std::string message; ///< Why it is gone.
};

struct RunHosts {
    std::size_t attempt = 1;
    std::vector<JoinedHost> hosts;
};

} // namespace testd
