// What the statuses of cases and runs mean.
import type { Run, Status } from "../api/types";
import { sum } from "./lists";

/** In the order in which they are shown: the worst first. */
export const statuses: Status[] = [
  "faulted",
  "crashed",
  "timed_out",
  "failed",
  "flaky",
  "not_run",
  "skipped",
  "passed",
];

export const isFailure = (status: Status) => status !== "passed" && status !== "skipped" && status !== "not_run";

export const isLive = (run: Run) => run.status === "queued" || run.status === "running";

export const decided = (run: Run) => sum(statuses.map((status) => run.counts[status]));

export const failures = (run: Run) => sum(statuses.filter(isFailure).map((status) => run.counts[status]));
