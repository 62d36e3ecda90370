// The JSON names of a request. Its `environment` has none, since it may hold secrets.
#pragma once

#include "model/codec.hpp"
#include "model/request.hpp"

namespace testd {

template <>
inline constexpr bool carries_options<Shard> = true;
template <>
inline constexpr bool carries_options<EntryChoice> = true;
template <>
inline constexpr bool carries_options<SlurmRequest> = true;
template <>
inline constexpr bool carries_options<RunRequest> = true;

void fields(auto& io, Shard& shard) {
    io("index", shard.index);
    io("count", shard.count);
    io("durations", shard.durations);
    io("key", shard.key);
}

void fields(auto& io, EntryChoice& choice) {
    io("names", choice.names);
    io("excluded_names", choice.excluded_names);
    io("labels", choice.labels);
    io("excluded_labels", choice.excluded_labels);
    io("configuration", choice.configuration);
    io("benchmarks", choice.benchmarks);
}

void fields(auto& io, SlurmRequest& slurm) {
    io("enabled", slurm.enabled);
    io("tasks", slurm.tasks);
    io("partition", slurm.partition);
    io("account", slurm.account);
    io("time_limit", slurm.time_limit);
    io("options", slurm.options);
}

void fields(auto& io, RunRequest& request) {
    io("targets", request.targets);
    io("args", request.args);
    io("directory", request.directory);
    io("framework", request.framework);
    io("filters", request.filters);
    io("entries", request.entries);
    io("expect_fault", request.expected_faults);
    io("isolate", request.isolation);
    io("shard", request.shard);
    io("jobs", request.jobs);
    io("repeat", request.repeat);
    io("timeout_s", request.timeout_s);
    io("baseline", request.baseline);
    io("min_effect", request.min_effect);
    io("fail_fast", request.fail_fast);
    io("allow_flaky", request.allow_flaky);
    io("rerun_failed", request.rerun_failed);
    io("require_gpu", request.require_gpu);
    io("diagnose", request.diagnose);
    io("sanitize", request.sanitizer);
    io("suppressions", request.suppressions);
    io("slurm", request.slurm);
    io("priority", request.priority);
    io("project", request.project);
    io("branch", request.branch);
    io("commit", request.commit);
    io("modified", request.modified);
    io("tags", request.tags);
}

} // namespace testd
