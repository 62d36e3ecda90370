// The JSON names of a run.
#pragma once

#include "model/outcome_fields.hpp"
#include "model/request_fields.hpp"
#include "model/run.hpp"

namespace testd {

void fields(auto& io, Gpu& gpu) {
    io("uuid", gpu.uuid);
    io("name", gpu.name);
    io("memory_bytes", gpu.memory_bytes);
}

void fields(auto& io, Commit& commit) {
    io("id", commit.id);
    io("time", commit.time);
    io("parents", commit.parents);
}

void fields(auto& io, ChildLife& life) {
    io("child", life.child);
    io("host", life.host);
    io("suite", life.suite);
    io("purpose", life.purpose);
    io("device", life.device);
    io("waited_s", life.waited);
    io("started_s", life.started);
    io("ready_s", life.ready);
    io("first_case_s", life.first_case);
    io("last_case_s", life.last_case);
    io("exiting_s", life.exiting);
    io("ended_s", life.ended);
    io("end", life.end);
    io("exit_code", life.exit_code);
    io("signal", life.signal);
}

void fields(auto& io, Provenance& provenance) {
    io("host", provenance.host);
    io("gpus", provenance.gpus);
    io("driver", provenance.driver);
    io("project", provenance.project);
    io("commit", provenance.commit);
    io("branch", provenance.branch);
    io("modified", provenance.modified);
    io("checkout", provenance.checkout);
    io("can_build", provenance.can_build);
}

void fields(auto& io, Counts& counts) {
    counts.each([&](Status status, std::size_t) { io(name_of(status), counts[status]); });
}

void fields(auto& io, Run& run) {
    io("id", run.id);
    io("uid", run.uid);
    io("origin", run.origin);
    io("status", run.status);
    io("exit_status", run.exit_status);
    io("message", run.message);
    io("created_at", run.created_at);
    io("started_at", run.started_at);
    io("finished_at", run.finished_at);
    io.derived("duration_s", run.duration());
    fields(io, run.provenance);
    io.derived("tags", run.request.filing.tags);
    io("request", run.request);
    io("total", run.total);
    io("counts", run.counts);
    io("cached", run.cached);
    io("new_failures", run.new_failures);
    io("problems", run.problems);
    io("remarks", run.remarks);
}

void fields(auto& io, RunAndCommit& place) {
    io("run", place.run);
    io("commit", place.commit);
    io("pruned", place.pruned);
}

void fields(auto& io, MarkedFailure& failure) {
    io("index", failure.index);
    io("suite", failure.suite);
    io("name", failure.name);
    io("status", failure.status);
    io("message", failure.message);
    io("cause", failure.cause);
    io("fault", failure.fault);
    io("failure", failure.failure);
    io("standing", failure.mark);
    io("first_bad", failure.first_bad);
    io("last_good", failure.last_good);
    io("untested", failure.untested);
    io("bisect", failure.bisect);
    io("confirming", failure.confirming);
    io("quarantined", failure.quarantined);
}

} // namespace testd
