// The JSON names of what a run and its hosts tell each other.
#pragma once

#include "fleet/join.hpp"
#include "model/run_fields.hpp"

namespace testd {

void fields(auto& io, Job& job) {
    io("request", job.request);
    io("settings", job.settings);
    io("patience", job.patience);
}

void fields(auto& io, PlannedCase& planned) {
    io("index", planned.index);
    io("position", planned.position);
    io("name", planned.name);
    io("group", planned.group);
    io("duration_s", planned.history.duration);
    io("gpu_memory_bytes", planned.history.gpu_memory);
    io("runs_alone", planned.history.runs_alone);
    io("needs_card", planned.history.needs_card);
}

void fields(auto& io, AssignedSuite& suite) {
    io("name", suite.name);
    io("cases", suite.cases);
    io("uses_gpu", suite.uses_gpu);
}

void fields(auto& io, Entry& entry) { io("name", entry.name); }

void fields(auto& io, PlannedSuite& planned) {
    auto& suite = planned.suite;
    io("name", suite.name);
    io("split", suite.split);
    io("entries", suite.entries);
    io("after", suite.ties.after);
    io("sets_up", suite.ties.sets_up);
    io("fixtures", suite.ties.fixtures);
    io("cleans_up", suite.ties.cleans_up);
    io("locks", suite.needs.locks);
    io("cases", planned.cases);
    io("uses_gpu", planned.uses_gpu);
}

void fields(auto& /*io*/, ListOrder& /*order*/) {}
void fields(auto& io, Assignment& assignment) { io("suites", assignment.suites); }
void fields(auto& /*io*/, Dismissal& /*order*/) {}

void fields(auto& io, Arrival& arrival) {
    io("machine", arrival.machine);
    io("lanes", arrival.lanes);
    io("listing_s", arrival.listing_time);
}

void fields(auto& io, Case& listed) {
    io("name", listed.name);
    io("left_out", listed.left_out);
    io("group", listed.group);
}

void fields(auto& io, ListedSuite& listed) {
    io("name", listed.suite.name);
    io("path", listed.suite.path);
    io("cases", listed.cases);
    io("problem", listed.problem);
    io("is_unlisted", listed.is_unlisted);
}

void fields(auto& io, Listed& listed) { io("catalog", listed.catalog); }
void fields(auto& io, Remark& remark) { io("text", remark.text); }
void fields(auto& io, Heartbeat& heartbeat) { io("oldest_case", heartbeat.oldest_case); }
void fields(auto& /*io*/, PartDone& /*done*/) {}

void fields(auto& io, LateProperties& late) {
    io("index", late.index);
    io("properties", late.properties);
}

void fields(auto& io, Departure& departure) {
    io("error", departure.error);
    io("wrong_call", departure.wrong_call);
}

void fields(auto& io, Trait& trait) {
    io("name", trait.name);
    io("value", trait.value);
}

void fields(auto& io, QuarantinedCase& each) {
    io("suite", each.suite);
    io("name", each.name);
}

void fields(auto& io, QuarantineMatch& match) {
    io("globs", match.globs);
    io("gpu", match.gpu);
    io("expired_after", match.expired_after);
    io("cases", match.cases);
}

void fields(auto& io, Proposal& proposal) {
    io("traits", proposal.traits);
    io("suites", proposal.plan.suites);
    io("problems", proposal.problems);
    io("matched", proposal.matched);
    io("quarantine", proposal.quarantine);
}

void fields(auto& io, Offer& offer) {
    io("request", offer.request);
    io("arrival", offer.arrival);
    io("commits", offer.commits);
    io("proposal", offer.proposal);
    io("upload", offer.upload);
    io("ci_attempt", offer.ci_attempt);
}

void fields(auto& io, Admission& admission) {
    io("run", admission.run);
    io("attempt", admission.attempt);
    io("name", admission.name);
    io("lease_s", admission.lease);
    io("token", admission.token);
}

void fields(auto& io, Bulletin& bulletin) {
    io("serial", bulletin.serial);
    io("lot", bulletin.lot);
    io("stance", bulletin.stance);
    io("results", bulletin.results);
    io("problems", bulletin.problems);
    io("remarks", bulletin.remarks);
    io("properties", bulletin.properties);
    io("children", bulletin.children);
    io("oldest_case", bulletin.oldest_case);
    io("departure", bulletin.departure);
}

void fields(auto& io, Reply& reply) {
    io("lot", reply.lot);
    io("assignment", reply.assignment);
    io("revoked", reply.revoked);
    io("joined", reply.joined);
    io("present", reply.present);
    io("end", reply.end);
}

void fields(auto& io, JoinedHost& host) {
    io("name", host.name);
    io("state", host.state);
    io("gpus", host.gpus);
    io("joined_at", host.joined_at);
    io("cases", host.cases);
    io("current_case", host.current_case);
    io("message", host.message);
}

void fields(auto& io, RunHosts& hosts) {
    io("attempt", hosts.attempt);
    io("items", hosts.hosts);
}

} // namespace testd
