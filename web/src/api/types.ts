// The parts of the API's answers that the dashboard reads. /api/v1/openapi.json has them in full.

export type Status = "passed" | "skipped" | "failed" | "faulted" | "crashed" | "timed_out" | "flaky" | "not_run";
export type RunStatus = "queued" | "running" | "passed" | "failed" | "cancelled" | "interrupted" | "error";
export type Purpose =
  | "first"
  | "quick"
  | "alone"
  | "replay"
  | "exclusive"
  | "diagnosis"
  | "retry"
  | "explanation"
  | "end_check"
  | "closing";
export type Mark = "new" | "recurring" | "flaky";
export type Verdict = "slower" | "faster" | "same" | "inconclusive" | "missing" | "new";
export type Dim3 = [number, number, number];

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export interface Session {
  name: string;
  scopes: string[];
}

export interface Project {
  name: string;
  branches: string[];
  gpus: string[];
}

export interface Gpu {
  uuid: string;
  name: string;
  memory_bytes: number;
}

export interface Device extends Gpu {
  index: number;
  memory_used_bytes: number | null;
  utilization: number | null;
  processes: number | null;
}

export interface Problem {
  suite: string;
  kind: string;
  message: string;
  log: string;
}

export interface Run {
  id: number;
  uid: string;
  origin: "here" | "reported" | "imported";
  status: RunStatus;
  message: string;
  created_at: string;
  started_at: string | null;
  duration_s: number;
  host: string;
  gpus: Gpu[];
  driver: string;
  project: string;
  commit: string;
  branch: string;
  modified: boolean;
  tags: string[];
  request: { targets: string[]; priority: number; join: string };
  total: number;
  counts: Record<Status, number>;
  cached: number;
  new_failures: number;
  problems: Problem[];
  remarks: string[];
}

export interface IndexPage extends Page<[index: number, suite: number, name: string, Status, seconds: number]> {
  suites: string[];
  reasons: { text: string; cases: number[] }[];
  cached: { run: number | null; cases: number[] }[];
}

/** A line of source, and the thread that was there. */
export interface Site {
  file: string;
  line: number;
  block: Dim3 | null;
  thread: Dim3 | null;
}

export interface Failure extends Site {
  message: string;
  expression: string;
  values: string;
  ranks: number[];
}

export interface Fault extends Site {
  code: number;
  error: string;
  kind: string;
  kernel: string;
  address: string;
  rank: number | null;
  program: string;
  device: number | null;
}

export interface Measurement {
  name: string;
  value: number;
  unit: string;
  low: number;
  high: number;
  headline: boolean;
  samples: number[];
}

export interface Artifact {
  name: string;
  bytes: number;
  base64: string;
}

export interface Property {
  name: string;
  value: string;
}

export interface Attempt {
  status: Status;
  purpose: Purpose;
  started_s: number;
  duration_s: number;
  child: number;
  host: string;
  device: number | null;
  started_cuda: boolean;
  gpu_memory_bytes: number;
  message: string;
  failures: Failure[];
  omitted_failures: number;
  fault: Fault | null;
  signal: number | null;
  exit_code: number | null;
  notes: string[];
  stack: string;
  artifacts: Artifact[];
  log: string;
}

export interface Named {
  suite: string;
  name: string;
}

export interface Case extends Named {
  confirming: boolean;
  quarantined: boolean;
  index: number;
  status: Status;
  duration_s: number;
  message: string;
  failures: Failure[];
  fault: Fault | null;
  measurements: Measurement[];
  notes: string[];
  properties: Property[];
  reproduce: string;
  cached_from: number | null;
  cached_from_uid: string;
  deciding_attempt: number;
  attempts: Attempt[];
}

export interface Revision {
  run: number;
  commit: string;
  pruned: boolean;
}

export interface FailedCase extends Named {
  confirming: boolean;
  quarantined: boolean;
  index: number;
  status: Status;
  message: string;
  cause: string;
  fault: Fault | null;
  failure: Failure | null;
  standing: Mark;
  first_bad: Revision;
  last_good: Revision | null;
  untested: number | null;
  bisect: string;
}

export type Phase = "waiting" | "start" | "setup" | "cases" | "reruns" | "teardown" | "exit" | "outside";

export interface Child {
  child: number;
  host: string;
  device: number | null;
  suite: string;
  purpose: Purpose;
  waited_s: number;
  started_s: number;
  ready_s: number | null;
  first_case_s: number | null;
  last_case_s: number | null;
  exiting_s: number | null;
  ended_s: number;
  end: "exited" | "faulted" | "crashed" | "timed_out" | "dismissed" | "stopped";
  exit_code: number | null;
  signal: number | null;
  whole: boolean;
  cases: number;
  in_cases_s: number;
  status: Status;
  case: number | null;
}

export interface Timeline extends Page<Child> {
  phases: { phase: Phase; duration_s: number }[];
  advice: string[];
}

export interface JoinedHost {
  name: string;
  state: "working" | "waiting" | "left" | "lost";
  gpus: Gpu[];
  joined_at: string;
  cases: number;
  current_case: string;
  message: string;
}

export interface JoinedHosts {
  attempt: number;
  items: JoinedHost[];
}

export interface RerunOffer {
  failed: number;
  not_run: number;
  whole: boolean;
  refusal: string;
  command: string;
}

/** Where to find one result. */
export interface Result {
  run: number;
  index: number;
}

export interface Outcome extends Result {
  created_at: string;
  commit: string;
  branch: string;
  gpu: string;
  status: Status;
  duration_s: number;
}

export interface Figures {
  runs: number;
  failures: number;
  flakes: number;
  flake_rate: number;
  duration_s: number;
  longest_s: number;
  own_s: number;
}

export interface History extends Figures, Page<Outcome> {
  has_newer: boolean;
}

export interface RankedCase extends Named, Result, Figures {
  statuses: Status[];
}

export interface SkipGroup {
  reason: string;
  count: number;
  cases: (Named & Result)[];
}

export interface Series extends Named, Result {
  project: string;
  unit: string;
  gpu: string;
  value: number;
  branch: string;
  recent: number[];
}

export interface TrendPoint extends Result {
  created_at: string;
  commit: string;
  value: number;
  low: number;
  high: number;
  doubtful: boolean;
}

export interface Step {
  run: number;
  commit: string;
  point: number;
  previous_point: number;
  previous_commit: string;
  untested: number | null;
  before: number;
  after: number;
  change: number;
}

export interface Trend {
  series: Series;
  branch: string;
  points: TrendPoint[];
  steps: Step[];
  too_few: boolean;
  next: string | null;
}

export interface Comparison {
  name: string;
  suite: string;
  verdict: Verdict;
  change: number | null;
  low: number | null;
  high: number | null;
  base_s: number | null;
  candidate_s: number | null;
  failed: boolean;
  note: string;
}

export interface CaseState {
  index: number;
  status: Status;
  duration_s: number;
  cached: boolean;
}

export interface Changes extends Page<Named & { change: string; before: CaseState | null; after: CaseState | null }> {
  base: number;
  run: number;
  counts: Record<string, number>;
  uncompared: number;
}
