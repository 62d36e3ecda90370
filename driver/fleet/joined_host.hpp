// This machine's part in a run that it shares with others through a daemon. It knows no store.
#pragma once

#include "fleet/line.hpp"
#include "impact/sparing_host.hpp"
#include "process/control.hpp"

namespace testd {

struct Joining {
    std::string name; ///< Of this host. Empty for the machine's own.
    std::function<void(const Admission&)> on_admission;
    EventSink on_event; ///< For what happens here.

    // For `--changed`.
    FootprintSource footprints;
    std::function<void(RunId, const std::vector<StoredFootprint>&)> on_footprints;
};

/// Lists the request's targets, joins the run of its key, and runs lots until that is over. Returns the run. Throws
/// Interrupted when `control` asks for a stop: the others then go on without this host.
Run take_part(const RunRequest& request, Ticket& ticket, Control& control, const Joining& joining);

/// An offer with no proposal: the request, and the commit that git finds for the targets of `checkout`.
Offer offer_for(const RunRequest& request, const RunRequest& checkout);

} // namespace testd
