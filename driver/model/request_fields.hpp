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
inline constexpr bool carries_options<SettingsFile> = true;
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
    io("setup", choice.setup);
    io("benchmarks", choice.benchmarks);
}

void fields(auto& io, SettingsFile& settings) {
    io("file", settings.file);
    io("text", settings.text);
    io("upload_folder", settings.upload_folder);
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
    io("targets", request.selection.targets);
    io("args", request.selection.args);
    io("directory", request.selection.directory);
    io("framework", request.selection.framework);
    io("launcher", request.selection.launcher);
    io("python", request.selection.python);
    io("filters", request.selection.filters);
    io("excludes", request.selection.excludes);
    io("entries", request.selection.entries);
    io("settings", request.selection.settings);
    io("profile", request.selection.settings.profile);
    io("build", request.selection.builds);
    io("variables", request.selection.variables);
    io("env_names", request.selection.environment_names);
    io("expect_fault", request.policy.expected_faults);
    io("isolate", request.policy.isolation);
    io("shard", request.selection.shard);
    io("jobs", request.placement.jobs);
    io("repeat", request.policy.repeat);
    io("split", request.policy.split);
    io("retries", request.policy.retries);
    io("timeout_s", request.policy.timeout_s);
    io("baseline", request.policy.baseline);
    io("min_effect", request.policy.min_effect);
    io("fail_fast", request.policy.fail_fast);
    io("allow_flaky", request.policy.allow_flaky);
    io("rerun_failed", request.selection.rerun_failed);
    io("changed", request.selection.changed);
    io("whole_units", request.selection.whole_units);
    io("require_gpu", request.placement.require_gpu);
    io("diagnose", request.policy.diagnose);
    io("sanitize", request.policy.sanitizer);
    io("suppressions", request.policy.suppressions);
    io("slurm", request.placement.slurm);
    io("join", request.placement.join);
    io("priority", request.placement.priority);
    io("project", request.filing.project);
    io("branch", request.filing.branch);
    io("commit", request.filing.commit);
    io("modified", request.filing.modified);
    io("tags", request.filing.tags);
}

} // namespace testd
