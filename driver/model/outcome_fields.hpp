// The JSON names of results and their parts.
#pragma once

#include "model/outcome.hpp"

namespace testd {

void fields(auto& io, Failure& failure) {
    io("file", failure.file);
    io("line", failure.line);
    io("message", failure.message);
    io("expression", failure.expression);
    io("values", failure.values);
    io("block", failure.block);
    io("thread", failure.thread);
    io("ranks", failure.ranks);
}

void fields(auto& io, Fault& fault) {
    io("code", fault.code);
    io("error", fault.error);
    io("kind", fault.kind);
    io("kernel", fault.kernel);
    io("file", fault.file);
    io("line", fault.line);
    io("block", fault.block);
    io("thread", fault.thread);
    io("address", fault.address);
    io("rank", fault.rank);
    io("program", fault.program);
    io("device", fault.device);
}

void fields(auto& io, Measurement& measurement) {
    io("name", measurement.name);
    io("value", measurement.value);
    io("unit", measurement.unit);
    io("low", measurement.low);
    io("high", measurement.high);
    io("headline", measurement.headline);
    io("samples", measurement.samples);
}

void fields(auto& io, Property& property) {
    io("name", property.name);
    io("value", property.value);
}

void fields(auto& io, Artifact& artifact) {
    io("name", artifact.name);
    io("bytes", artifact.size);
    io("base64", artifact.base64);
}

void fields(auto& io, Attempt& attempt) {
    io("status", attempt.status);
    io("purpose", attempt.purpose);
    io("started_s", attempt.started);
    io("duration_s", attempt.duration);
    io("child", attempt.child);
    io("host", attempt.host);
    io("device", attempt.device);
    io("started_cuda", attempt.started_cuda);
    io("gpu_memory_bytes", attempt.gpu_memory);
    io("message", attempt.message);
    io("failures", attempt.failures.kept);
    io("omitted_failures", attempt.failures.omitted);
    io("fault", attempt.fault);
    io("signal", attempt.signal);
    io("exit_code", attempt.exit_code);
    io("notes", attempt.notes);
    io("measurements", attempt.measurements);
    io("stack", attempt.stack);
    io("artifacts", attempt.artifacts);
    io("log", attempt.log);
}

void fields(auto& io, CaseResult& result) {
    const auto& deciding = result.deciding_attempt();
    io("index", result.index);
    io("suite", result.suite);
    io("name", result.name);
    io("status", result.status);
    io.derived("duration_s", deciding.duration);
    io("message", result.message);
    io.derived("failures", deciding.failures.kept);
    io.derived("fault", deciding.fault);
    io.derived("measurements", deciding.measurements);
    io("notes", result.notes);
    io("confirming", result.confirming);
    io("quarantined", result.quarantined);
    io("benchmark", result.is_benchmark);
    io("properties", result.properties);
    io("runs_alone", result.runs_alone);
    io("needs_card", result.needs_card);
    io("reproduce", result.reproduce);
    io("cached_from", result.cached_from);
    io("cached_from_uid", result.cached_from_uid);
    io("deciding_attempt", result.deciding);
    io("attempts", result.attempts);
}

void fields(auto& io, Problem& problem) {
    io("suite", problem.suite);
    io("kind", problem.kind);
    io("message", problem.message);
    io("log", problem.log);
}

} // namespace testd
