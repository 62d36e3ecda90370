// The JSON names of what the daemon and its clients say to each other.
#pragma once

#include "model/run_fields.hpp"
#include "model/service.hpp"

namespace testd {

template <>
inline constexpr bool carries_options<Submission> = true;

void fields(auto& io, Token& token) {
    io("name", token.name);
    io("scopes", token.scopes);
    io("created_at", token.created_at);
}

void fields(auto& io, Submission& submission) {
    fields(io, submission.request);
    io("env", submission.request.selection.environment);
    io("preset", submission.preset);
    io("upload", submission.upload);
    io("commits", submission.commits);
}

void fields(auto& io, Rerun& rerun) {
    io("failed", rerun.failed);
    io("not_run", rerun.not_run);
    io("whole", rerun.whole);
    io("refusal", rerun.refusal);
    io("command", rerun.command);
}

void fields(auto& io, Upload& upload) {
    io("hash", upload.hash);
    io("bytes", upload.bytes);
}

void fields(auto& io, Device& device) {
    io("index", device.index);
    fields(io, device.gpu);
    io("memory_used_bytes", device.memory_used_bytes);
    io("utilization", device.utilization);
    io("processes", device.processes);
}

} // namespace testd
