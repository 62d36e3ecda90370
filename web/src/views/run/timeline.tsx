// Where a run's time went: its children along the clock, in a lane for each GPU.
import { useMemo } from "preact/hooks";
import { useGet } from "../../api/load";
import type { Child, Phase, Run, Timeline } from "../../api/types";
import { count, percent, plural, seconds, words } from "../../lib/format";
import { judged, lanes, marks, stretches, type Bar } from "../../lib/lanes";
import { groupBy, most, sum } from "../../lib/lists";
import { purposes } from "../../lib/purposes";
import { caseHref, runHref } from "../../lib/router";
import { isFailure, isLive, statuses } from "../../lib/status";
import { Icon } from "../../parts/icon";
import { Meter, Section, Table } from "../../parts/layout";
import { gpuModel } from "../../parts/run";
import { Await, Empty } from "../../parts/states";
import { statusWord } from "../../parts/status";
import { Notes } from "../case/evidence";

const along = (time: number, end: number) => `${(100 * time) / end}%`;

const phases: Record<Phase, string> = {
  waiting: "Waiting for a GPU",
  start: "Starting",
  setup: "Set-up",
  cases: "Cases",
  reruns: "Reruns",
  teardown: "Teardown",
  exit: "Exiting",
  outside: "Listing and storing",
};

const isRerun = ({ purpose }: Child) => purpose !== "first" && purpose !== "closing";

function ending({ end, exit_code, signal, whole }: Child): string {
  if (!whole) return "";
  if (end === "exited") return `exited${exit_code ? ` with ${exit_code}` : ""}`;
  if (end === "crashed") return `crashed${signal ? ` by signal ${signal}` : ""}`;
  return end === "stopped" || end === "dismissed" ? `was ${end}` : words(end);
}

function describe({ shown, children, started, ended }: Bar): [label: string, whole: string] {
  const what = shown.purpose === "first" ? plural(shown.cases, "case") : purposes[shown.purpose].name.toLowerCase();
  const label = children > 1 ? `${count(children)} short children` : `${shown.suite}, ${what}`;
  const waits = shown.waited_s > 0 ? [{ phase: "waiting" as const, from: 0, to: shown.waited_s }] : [];
  const parts = [...waits, ...stretches(shown)].map(({ phase, from, to }) => `${phases[phase]} ${seconds(to - from)}`);
  const lines = [
    `${label}: ${words(shown.fate)}, ${seconds(ended - started)} from ${seconds(started)}`,
    ...(children > 1 ? [] : [...parts, ending(shown) && `The process ${ending(shown)}`]),
  ];
  return [label, lines.filter(Boolean).join(".\n")];
}

function ChildBar({ run, bar, end }: { run: number; bar: Bar; end: number }) {
  const { shown, children, started, ended } = bar;
  const status = shown.fate;
  const [label, description] = describe(bar);
  const again = isRerun(shown);
  const waited = Math.min(shown.waited_s, started);
  // What no case accounts for is among the run's problems.
  const isOfCase = shown.case !== null && (isFailure(shown.status) || !isFailure(status));
  return (
    <>
      {children === 1 && waited > 0 && (
        <i class="wait phase-waiting" style={{ left: along(started - waited, end), width: along(waited, end) }} />
      )}
      <a
        class={`bar ${status === "passed" ? "" : `is-${status}`} ${again ? "again" : ""}`}
        style={{ left: along(started, end), width: along(ended - started, end) }}
        href={isOfCase ? caseHref({ run, index: shown.case ?? 0 }) : runHref(run)}
        title={description}
        aria-label={description}
      >
        {children === 1 &&
          !again &&
          stretches(shown).map(({ phase, from, to }) => (
            <i
              key={phase}
              class={`stretch phase-${phase}`}
              style={{ left: along(from - started, ended - started), width: along(to - from, ended - started) }}
            />
          ))}
        {status !== "passed" && <Icon name={status} />}
        <span>{label}</span>
      </a>
    </>
  );
}

function TimeSpent({ timeline }: { timeline: Timeline }) {
  const whole = sum(timeline.phases.map((each) => each.duration_s));
  const spent = timeline.phases.filter((each) => each.duration_s >= Math.min(0.001, whole / 1000));
  return (
    <Section title="Where the time went" note={`${seconds(whole)} in all. Children that ran at once share that time`}>
      <div class="card padded">
        <div class="phases" aria-hidden="true">
          {spent.map(({ phase, duration_s }) => (
            <i key={phase} class={`phase-${phase}`} style={{ flexGrow: (1000 * duration_s) / whole }} />
          ))}
        </div>
        <dl class="facts">
          {spent.map(({ phase, duration_s }) => (
            <div key={phase}>
              <dt>
                <i class={`swatch phase-${phase}`} /> {phases[phase]}
              </dt>
              <dd>
                {seconds(duration_s)} <span class="note">{percent(duration_s / whole)}</span>
              </dd>
            </div>
          ))}
        </dl>
        <Notes notes={timeline.advice} />
      </div>
    </Section>
  );
}

function Lanes({ run, all }: { run: Run; all: Child[] }) {
  const children = useMemo(() => judged(all, run.problems), [all, run.problems]);
  const fates = statuses.filter((status) => status !== "passed" && children.some((child) => child.fate === status));
  const laid = useMemo(() => lanes(children), [children]);
  const end = most(all.map((child) => child.ended_s)) || 1;
  const clock = (labelled: boolean) =>
    marks(end).map((time) => (
      <i key={time} style={{ left: along(time, end) }}>
        {labelled && time < end * 0.96 && seconds(time)}
      </i>
    ));
  return (
    <div class="card timeline">
      <div class="lane clock" aria-hidden="true">
        <div />
        <div class="track">{clock(true)}</div>
      </div>
      {laid.map(({ host, device, rows }) => (
        <div key={`${device} ${host}`} class="lane">
          <h3>
            {device === null ? host || "Host" : `${host && `${host}, `}GPU ${device}`}
            <span class="note">{device === null ? "no CUDA context" : gpuModel(run.gpus[device]?.name ?? "")}</span>
          </h3>
          <div class="track">
            {clock(false)}
            {rows.map((bars, row) => (
              <div key={row} class="bar-row">
                {bars.map((bar) => (
                  <ChildBar key={bar.shown.child} run={run.id} bar={bar} end={end} />
                ))}
              </div>
            ))}
          </div>
        </div>
      ))}
      <p class="legend">
        <span>
          <i class="bar" /> Running cases
        </span>
        {fates.map((status) => (
          <span key={status}>
            <i class={`bar is-${status}`}>
              <Icon name={status} />
            </i>
            {status === "not_run" ? "Stopped" : statusWord(status)}
          </span>
        ))}
        <span>
          <i class="bar again" /> Run again, to confirm or diagnose
        </span>
        {(["waiting", "start", "setup", "teardown", "exit"] as const).map((phase) => (
          <span key={phase}>
            <i class={`swatch phase-${phase}`} /> {phases[phase]}
          </span>
        ))}
      </p>
    </div>
  );
}

function SuiteTimes({ all }: { all: Child[] }) {
  const time = (children: Child[]) => sum(children.map((child) => child.ended_s - child.started_s));
  const suites = [...groupBy(all, (child) => child.suite)]
    .map(([suite, own]) => ({
      suite,
      children: own.length,
      time: time(own),
      outside: sum(own.map((child) => (child.whole ? child.ended_s - child.started_s - child.in_cases_s : 0))),
      again: time(own.filter(isRerun)),
    }))
    .sort((one, other) => other.time - one.time);
  const longest = suites[0]?.time || 1;
  return (
    <Table
      rows={suites}
      first={20}
      columns={[
        { title: "Suite", style: "main", cell: (row) => row.suite },
        { title: "Children", style: "number wide", cell: (row) => count(row.children) },
        { title: "Outside cases", style: "number", cell: (row) => (row.outside > 0 ? seconds(row.outside) : "–") },
        { title: "In reruns", style: "number wide", cell: (row) => (row.again > 0 ? seconds(row.again) : "–") },
        { title: "In all", style: "number", cell: (row) => seconds(row.time) },
        { title: "Against the longest", style: "wide", cell: (row) => <Meter share={row.time / longest} /> },
      ]}
    />
  );
}

function Children({ run, timeline }: { run: Run; timeline: Timeline }) {
  const { items } = timeline;
  const whole = items.some((child) => child.whole);
  // Another tool's report has durations, but not when each case ran.
  if (items.length === 0 || (!whole && run.origin === "imported" && run.host === "")) {
    const none = isLive(run) ? "No case has ended yet." : "No process of this run was recorded.";
    return (
      <Empty title="There is no timeline">
        <p>{items.length > 0 ? "These results do not say when their cases ran." : none}</p>
      </Empty>
    );
  }
  const part = whole
    ? ". Listing the cases and storing the results are not drawn"
    : ". Only the time from each one's first case to its last is known";
  return (
    <>
      {timeline.phases.length > 0 && <TimeSpent timeline={timeline} />}
      <Section title="Children" note={`${count(items.length)} in all${isLive(run) ? " so far" : part}`}>
        <Lanes run={run} all={items} />
      </Section>
      <Section title="Time by suite" note="Added up over its children, even if they ran at once">
        <SuiteTimes all={items} />
      </Section>
    </>
  );
}

export function TimelineTab({ run }: { run: Run }) {
  const loaded = useGet<Timeline>(`runs/${run.id}/timeline`, {}, isLive(run));
  return <Await loaded={loaded}>{(timeline) => <Children run={run} timeline={timeline} />}</Await>;
}
