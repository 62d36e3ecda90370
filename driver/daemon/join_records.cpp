#include "daemon/join_records.hpp"

#include "fleet/wire.hpp"
#include "store/joins.hpp"

namespace testd {

// The codec finds these by their arguments' namespace, which an unnamed one is not.
// NOLINTBEGIN(misc-use-anonymous-namespace)
static void fields(auto& io, JoinListing& listing) {
    io("proposal", listing.proposal);
    io("upload", listing.upload);
}

static void fields(auto& io, Suspicion& suspicion) {
    io("index", suspicion.index);
    io("host", suspicion.host);
}

static void fields(auto& io, Setback& setback) {
    io("piece", setback.piece);
    io("losses", setback.losses);
    io("suspicions", setback.suspicions);
    io("blamed", setback.blamed);
}

static void fields(auto& io, Redo& redo) {
    io("index", redo.index);
    io("sequence", redo.sequence);
    io("attempts", redo.attempts);
}

static void fields(auto& io, JoinProgress& progress) {
    io("attempt", progress.attempt);
    io("ci_attempt", progress.ci_attempt);
    io("setbacks", progress.setbacks);
    io("redos", progress.redos);
}

static void fields(auto& io, Member& member) {
    io("name", member.name);
    io("present", member.is_present);
    io("lanes", member.lanes);
    io("devices", member.devices);
    io("overhead_s", member.overhead);
    io("verdicts", member.verdicts);
    io("lots", member.lots);
    io("lot", member.lot);
    io("given_at_s", member.given_at);
    io("children", member.children);
    io("children_end", member.children_end);
}

static void fields(auto& io, Participant& seat) {
    io("member", seat.member);
    io("gpus", seat.gpus);
    io("joined_at", seat.joined_at);
    io("gone", seat.gone);
    io("message", seat.message);
    io("serial", seat.serial);
}
// NOLINTEND(misc-use-anonymous-namespace)

TESTD_WIRE(JoinListing);
TESTD_WIRE(JoinProgress);
TESTD_WIRE(Participant);

JoinListing read_listing(Store& store, RunId run) {
    const auto text = read_join(store, run, JoinPart::listing);
    return text.empty() ? JoinListing{} : from_wire<JoinListing>(text);
}

JoinProgress read_progress(Store& store, RunId run) {
    const auto text = read_join(store, run, JoinPart::progress);
    return text.empty() ? JoinProgress{} : from_wire<JoinProgress>(text);
}

} // namespace testd
