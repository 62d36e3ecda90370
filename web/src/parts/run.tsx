// How a run is shown wherever it is named: in tables, in the queue and at the head of its own page.
import type { Gpu, Run } from "../api/types";
import { baseName, count, plural, seconds } from "../lib/format";
import { groupBy } from "../lib/lists";
import { runHref } from "../lib/router";
import { decided, failures, isLive } from "../lib/status";
import { Icon } from "./icon";
import { Commit } from "./layout";
import { CountsBar } from "./status";

export const gpuModel = (name: string) => name.replace(/^NVIDIA /, "");

export function gpuSummary(gpus: Gpu[]): string {
  return [...groupBy(gpus, (gpu) => gpuModel(gpu.name))]
    .map(([model, { length }]) => (length > 1 ? `${length} × ${model}` : model))
    .join(", ");
}

export function runTime(run: Run): string {
  if (run.started_at === null || (!isLive(run) && run.duration_s === 0)) return "";
  return seconds(
    isLive(run) ? Math.max(0, Math.round((Date.now() - Date.parse(run.started_at)) / 1000)) : run.duration_s,
  );
}

/** The last part of each target's path. For "." that is the name of the run's folder. */
export function targetNames({ request: { targets, directory } }: Run): string {
  const names = targets.slice(0, 3).map((target) => baseName(`${directory}/${target}`.replace(/(\/\.?)+$/, "")));
  return names.join(", ") + (targets.length > 3 ? ` and ${count(targets.length - 3)} more` : "");
}

export function RunLink({ run }: { run: Run }) {
  return (
    <div class="stacked">
      <a class="row-link" href={runHref(run.id)}>
        <b>#{run.id}</b> {run.project}
      </a>
      <span class="note">{[targetNames(run), ...run.tags].filter(Boolean).join(" · ")}</span>
    </div>
  );
}

export function RunSource({ run }: { run: Run }) {
  return (
    <div class="stacked">
      {run.branch && (
        <span class="branch">
          <Icon name="branch" /> {run.branch}
        </span>
      )}
      {run.commit && (
        <span class="note">
          <Icon name="commit" /> <Commit commit={run.commit} modified={run.modified} />
        </span>
      )}
    </div>
  );
}

function tally(run: Run): string {
  const { passed, skipped, not_run } = run.counts;
  if (run.status === "running")
    return run.total > 0 ? `${count(decided(run))} of ${count(run.total)} done` : "listing cases";
  if (passed > 0) return `${count(passed)} passed${run.cached > 0 ? ` (${count(run.cached)} cached)` : ""}`;
  if (not_run > 0) return `${count(not_run)} not run`;
  if (skipped > 0) return `${count(skipped)} skipped`;
  return run.total === 0 && !isLive(run) ? "no cases" : "";
}

export function RunResults({ run }: { run: Run }) {
  const wrong = [
    failures(run) > 0 && `${count(failures(run))} ${run.status === "passed" ? "excused" : "failing"}`,
    run.problems.length > 0 && plural(run.problems.length, "problem"),
  ]
    .filter(Boolean)
    .join(" · ");
  return (
    <div class="results">
      <span>
        {wrong && <b>{wrong}</b>}
        <span class="note">
          {wrong && tally(run) && " · "}
          {tally(run)}
        </span>
      </span>
      <CountsBar run={run} />
    </div>
  );
}
