// What the store keeps of a joined run beside its results, so that another daemon can go on with it.
#pragma once

#include "fleet/coordinator.hpp"
#include "fleet/join.hpp"
#include "store/store.hpp"

namespace testd {

struct JoinListing {
    std::optional<Proposal> proposal; ///< The first host's, with what history knew then.
    std::string upload;
};

/// A case that went wrong in an earlier attempt of the run, and runs again.
struct Redo {
    std::size_t index = 0;
    std::size_t sequence = 0; ///< Of its result.
    std::size_t attempts = 0; ///< How many it had before.
};

struct JoinProgress {
    std::size_t attempt = 1;
    std::size_t ci_attempt = 0;
    std::vector<Setback> setbacks;
    std::vector<Redo> redos; ///< By index.
};

/// A host that has joined, or the `run --kubernetes` that opened the run. The latter has no `member`.
struct Participant {
    std::optional<Member> member;
    std::vector<Gpu> gpus;
    Timestamp joined_at;
    std::optional<HostState> gone;
    std::string message;
    std::size_t serial = 0; ///< Of its latest bulletin that was stored.
    Duration silence{};     ///< Not stored, so the time while the daemon was down counts against no host.
};

JoinListing read_listing(Store& store, RunId run);
JoinProgress read_progress(Store& store, RunId run);

} // namespace testd
