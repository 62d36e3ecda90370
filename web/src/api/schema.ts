// The API's answers. scripts/api_types.py writes this file from the OpenAPI document: do not edit it.

export interface ApiError {
  type: string;
  title: string;
  status: number;
  detail: string;
}

export interface Artifact {
  name: string;
  bytes: number;
  base64: string;
}

export interface Attempt {
  status: "passed" | "skipped" | "failed" | "faulted" | "crashed" | "timed_out" | "flaky" | "not_run";
  // prettier-ignore
  purpose: "first" | "quick" | "alone" | "replay" | "exclusive" | "diagnosis" | "retry" | "explanation" | "end_check" | "closing";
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
  measurements: Measurement[];
  stack: string;
  artifacts: Artifact[];
  log: string;
}

export interface CaseChange {
  // prettier-ignore
  change: "broke" | "fixed" | "still_failing" | "stopped_running" | "started_running" | "added" | "removed" | "slower" | "faster";
  suite: string;
  name: string;
  before: CaseState | null;
  after: CaseState | null;
}

export interface CaseInRun {
  suite: string;
  name: string;
  run: number;
  index: number;
}

export interface CaseIndex {
  reasons: { text: string; cases: number[] }[];
  cached: { run: number | null; cases: number[] }[];
  suites: string[];
  items: [number, number, string, CaseResult["status"], number][];
  next: string | null;
}

export interface CaseKey {
  project: string;
  suite: string;
  name: string;
}

export interface CaseRecord {
  project: string;
  suite: string;
  name: string;
  runs: number;
  failures: number;
  flakes: number;
  flake_rate: number | null;
  duration_s: number;
  longest_s: number;
  own_s: number;
  items: PastOutcome[];
  next: string | null;
  has_newer: boolean;
  others: CaseKey[];
}

export interface CaseResult {
  index: number;
  suite: string;
  name: string;
  status: "passed" | "skipped" | "failed" | "faulted" | "crashed" | "timed_out" | "flaky" | "not_run";
  duration_s: number;
  message: string;
  failures: Failure[];
  fault: Fault | null;
  measurements: Measurement[];
  notes: string[];
  confirming: boolean;
  quarantined: boolean;
  benchmark: boolean;
  properties: Property[];
  runs_alone: boolean;
  needs_card: boolean;
  reproduce: string;
  cached_from: number | null;
  cached_from_uid: string;
  deciding_attempt: number;
  attempts: Attempt[];
}

export interface CaseResultPage {
  items: CaseResult[];
  next: string | null;
}

export interface CaseState {
  index: number;
  status: "passed" | "skipped" | "failed" | "faulted" | "crashed" | "timed_out" | "flaky" | "not_run";
  duration_s: number;
  cached: boolean;
}

export interface ChildLife {
  child: number;
  host: string;
  suite: string;
  // prettier-ignore
  purpose: "first" | "quick" | "alone" | "replay" | "exclusive" | "diagnosis" | "retry" | "explanation" | "end_check" | "closing";
  device: number | null;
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
}

export interface ChildSpan {
  child: number;
  host: string;
  suite: string;
  // prettier-ignore
  purpose: "first" | "quick" | "alone" | "replay" | "exclusive" | "diagnosis" | "retry" | "explanation" | "end_check" | "closing";
  device: number | null;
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
  status: "passed" | "skipped" | "failed" | "faulted" | "crashed" | "timed_out" | "flaky" | "not_run";
  case: number | null;
}

export interface Commit {
  id: string;
  time: string;
  parents: string[];
}

export interface Comparison {
  name: string;
  suite: string;
  verdict: "slower" | "faster" | "same" | "inconclusive" | "missing" | "new";
  change: number | null;
  low: number | null;
  high: number | null;
  base_s: number | null;
  candidate_s: number | null;
  base_launches: number;
  candidate_launches: number;
  failed: boolean;
  note: string;
}

export interface Comparisons {
  comparisons: Comparison[];
}

export interface Counts {
  passed: number;
  skipped: number;
  failed: number;
  faulted: number;
  crashed: number;
  timed_out: number;
  flaky: number;
  not_run: number;
}

export interface Created {
  id: number;
}

export interface Device {
  index: number;
  uuid: string;
  name: string;
  memory_bytes: number;
  memory_used_bytes: number | null;
  utilization: number | null;
  processes: number;
}

export interface DevicePage {
  items: Device[];
  next: string | null;
}

export interface EntryChoice {
  names: string;
  excluded_names: string;
  labels: string[];
  excluded_labels: string[];
  configuration: string;
  setup: string;
  benchmarks: boolean;
}

export interface Failure {
  file: string;
  line: number;
  message: string;
  expression: string;
  values: string;
  block: number[] | null;
  thread: number[] | null;
  ranks: number[];
}

export interface Fault {
  code: number;
  error: string;
  kind: string;
  kernel: string;
  file: string;
  line: number;
  block: number[] | null;
  thread: number[] | null;
  address: string;
  rank: number | null;
  program: string;
  device: number | null;
}

export interface Gpu {
  uuid: string;
  name: string;
  memory_bytes: number;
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

export interface MarkedFailure {
  index: number;
  suite: string;
  name: string;
  status: "passed" | "skipped" | "failed" | "faulted" | "crashed" | "timed_out" | "flaky" | "not_run";
  message: string;
  cause: string;
  fault: Fault | null;
  failure: Failure | null;
  standing: "new" | "recurring" | "flaky";
  first_bad: RunAndCommit;
  last_good: RunAndCommit | null;
  untested: number | null;
  bisect: string;
  confirming: boolean;
  quarantined: boolean;
}

export interface MarkedFailurePage {
  items: MarkedFailure[];
  next: string | null;
}

export interface Measurement {
  name: string;
  value: number | null;
  unit: string;
  low: number | null;
  high: number | null;
  headline: boolean;
  samples: (number | null)[];
}

export interface PastOutcome {
  run: number;
  index: number;
  created_at: string;
  commit: string;
  modified: boolean;
  branch: string;
  gpu: string;
  sanitizer: string;
  status: "passed" | "skipped" | "failed" | "faulted" | "crashed" | "timed_out" | "flaky" | "not_run";
  duration_s: number;
  message: string;
}

export interface PastTimes {
  suite: string;
  name: string;
  seconds: (number | null)[];
}

export interface PastTimesPage {
  items: PastTimes[];
  next: string | null;
}

export interface PhaseTime {
  phase: "waiting" | "start" | "setup" | "cases" | "reruns" | "teardown" | "exit" | "outside";
  duration_s: number;
}

export interface Problem {
  suite: string;
  // prettier-ignore
  kind: "load" | "listing" | "setup" | "between" | "teardown" | "leftover" | "corruption" | "selection" | "regression" | "sanitizer" | "timeout";
  message: string;
  log: string;
}

export interface Project {
  name: string;
  runs: number;
  latest_run: number;
  branches: string[];
  gpus: string[];
}

export interface ProjectPage {
  items: Project[];
  next: string | null;
}

export interface Property {
  name: string;
  value: string;
}

export interface RankedCase {
  suite: string;
  name: string;
  run: number;
  index: number;
  runs: number;
  failures: number;
  flakes: number;
  flake_rate: number | null;
  duration_s: number;
  longest_s: number;
  own_s: number;
  statuses: ("passed" | "skipped" | "failed" | "faulted" | "crashed" | "timed_out" | "flaky" | "not_run")[];
}

export interface RankedCasePage {
  items: RankedCase[];
  next: string | null;
}

export interface RawLog {
  case: number | null;
  number: number;
  bytes: string;
}

export interface Report extends Run {
  marked_failures: MarkedFailure[];
  children: ChildLife[];
  commits: Commit[];
  raw_logs: RawLog[];
  cases: CaseResult[];
}

export interface Rerun {
  failed: number;
  not_run: number;
  whole: boolean;
  refusal: string;
  command: string;
}

export interface Run {
  id: number;
  uid: string;
  origin: "here" | "reported" | "imported";
  status: "queued" | "running" | "passed" | "failed" | "cancelled" | "interrupted" | "error";
  exit_status: number | null;
  message: string;
  created_at: string;
  started_at: string | null;
  finished_at: string | null;
  duration_s: number;
  host: string;
  gpus: Gpu[];
  driver: string;
  project: string;
  commit: string;
  branch: string;
  modified: boolean;
  checkout: string;
  can_build: boolean;
  tags: string[];
  request: RunRequest;
  total: number;
  counts: Counts;
  cached: number;
  new_failures: number;
  problems: Problem[];
  remarks: string[];
}

export interface RunAndCommit {
  run: number;
  commit: string;
  pruned: boolean;
}

export interface RunChanges {
  base: number;
  run: number;
  counts: ShiftCounts;
  uncompared: number;
  items: CaseChange[];
  next: string | null;
}

export interface RunHosts {
  attempt: number;
  items: JoinedHost[];
}

export interface RunPage {
  items: Run[];
  next: string | null;
}

export interface RunRequest {
  targets: string[];
  args: string[];
  directory: string;
  framework: string;
  launcher: string;
  python: string;
  filters: string[];
  excludes: string[];
  entries: EntryChoice;
  settings: SettingsFile;
  profile: string;
  build: boolean;
  variables: string[];
  env_names: string[];
  expect_fault: string[];
  isolate: "auto" | "case";
  shard: Shard;
  jobs: number;
  repeat: number;
  split: boolean;
  retries: number | null;
  timeout_s: number | null;
  baseline: string;
  min_effect: number | null;
  fail_fast: boolean;
  allow_flaky: boolean;
  rerun_failed: boolean;
  changed: boolean;
  whole_units: boolean;
  require_gpu: boolean;
  diagnose: boolean;
  sanitize: "memcheck" | "racecheck" | "initcheck" | "synccheck" | null;
  suppressions: string;
  slurm: SlurmRequest;
  join: string;
  priority: number;
  project: string;
  branch: string;
  commit: string;
  modified: boolean;
  tags: string[];
}

export interface RunTimeline {
  items: ChildSpan[];
  next: string | null;
  phases: PhaseTime[];
  advice: string[];
}

export interface Series {
  project: string;
  suite: string;
  name: string;
  case: string;
  unit: string;
  gpu: string;
  branch: string;
  run: number;
  index: number;
  value: number | null;
  recent: (number | null)[];
}

export interface SeriesPage {
  items: Series[];
  next: string | null;
}

export interface SettingsFile {
  file: string;
  text: string;
  upload_folder: string;
}

export interface Shard {
  index: number;
  count: number;
  durations: string;
  key: string;
}

export interface ShiftCounts {
  broke: number;
  fixed: number;
  still_failing: number;
  stopped_running: number;
  started_running: number;
  added: number;
  removed: number;
  slower: number;
  faster: number;
}

export interface SkipGroup {
  reason: string;
  count: number;
  cases: CaseInRun[];
}

export interface SkipGroupPage {
  items: SkipGroup[];
  next: string | null;
}

export interface SlurmRequest {
  enabled: boolean;
  tasks: number;
  partition: string;
  account: string;
  time_limit: string;
  options: string[];
}

export interface Step {
  point: number;
  run: number;
  commit: string;
  previous_point: number;
  previous_commit: string;
  untested: number | null;
  before: number | null;
  after: number | null;
  change: number | null;
}

export interface Token {
  name: string;
  scopes: ("read" | "report" | "execute")[];
  created_at: string | null;
}

export interface Trend {
  series: Series;
  branch: string;
  points: TrendPoint[];
  steps: Step[];
  too_few: boolean;
  next: string | null;
}

export interface TrendPoint {
  run: number;
  index: number;
  created_at: string;
  commit: string;
  branch: string;
  value: number | null;
  low: number | null;
  high: number | null;
  doubtful: boolean;
}

export interface Upload {
  hash: string;
  bytes: number;
}
