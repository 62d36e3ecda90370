// Where a run's time went: its children along the clock, in a lane for each GPU.
import { useMemo } from "preact/hooks";
import { useGet } from "../../api/load";
import type { Child, Page, Run } from "../../api/types";
import { count, plural, seconds, words } from "../../lib/format";
import { lanes, marks, type Bar } from "../../lib/lanes";
import { groupBy, most, sum } from "../../lib/lists";
import { purposes } from "../../lib/purposes";
import { caseHref } from "../../lib/router";
import { isFailure, isLive } from "../../lib/status";
import { Icon } from "../../parts/icon";
import { Meter, Section, Table } from "../../parts/layout";
import { gpuModel } from "../../parts/run";
import { Await, Empty } from "../../parts/states";

const along = (time: number, end: number) => `${(100 * time) / end}%`;

function ChildBar({ run, bar: { shown, children, started, ended }, end }: { run: number; bar: Bar; end: number }) {
  const { status, purpose, suite, cases } = shown;
  const what = purpose === "first" ? plural(cases, "case") : purposes[purpose].name.toLowerCase();
  const label = children > 1 ? `${count(children)} short children` : `${suite}, ${what}`;
  const description = `${label}: ${words(status)}, ${seconds(ended - started)} from ${seconds(started)}`;
  return (
    <a
      class={`bar ${isFailure(status) ? `is-${status}` : ""} ${purpose === "first" ? "" : "again"}`}
      style={{ left: along(started, end), width: along(ended - started, end) }}
      href={caseHref({ run, index: shown.case })}
      title={description}
      aria-label={description}
    >
      {isFailure(status) && <Icon name={status} />}
      <span>{label}</span>
    </a>
  );
}

function Lanes({ run, all }: { run: Run; all: Child[] }) {
  const laid = useMemo(() => lanes(all), [all]);
  const end = Math.max(most(all.map((child) => child.ended_s)), run.duration_s) || 1;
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
      {laid.map(({ device, rows }) => (
        <div key={device} class="lane">
          <h3>
            {device === null ? "Host" : `GPU ${device}`}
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
          <i class="bar" /> All well
        </span>
        <span>
          <i class="bar is-failed">
            <Icon name="failed" />
          </i>
          A case went wrong
        </span>
        <span>
          <i class="bar again" /> Run again, to confirm or diagnose
        </span>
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
      again: time(own.filter((child) => child.purpose !== "first")),
    }))
    .sort((one, other) => other.time - one.time);
  const longest = suites[0]?.time || 1;
  return (
    <Table
      rows={suites}
      first={20}
      columns={[
        { title: "Suite", style: "main", cell: (row) => row.suite },
        { title: "Children", style: "number", cell: (row) => count(row.children) },
        { title: "In reruns", style: "number", cell: (row) => (row.again > 0 ? seconds(row.again) : "–") },
        { title: "In all", style: "number", cell: (row) => seconds(row.time) },
        { title: "Against the longest", style: "wide", cell: (row) => <Meter share={row.time / longest} /> },
      ]}
    />
  );
}

export function TimelineTab({ run }: { run: Run }) {
  const loaded = useGet<Page<Child>>(`runs/${run.id}/timeline`, {}, isLive(run));
  return (
    <Await loaded={loaded}>
      {({ items }) =>
        items.every((child) => (run.origin === "imported" ? child.started_s : child.ended_s) === 0) ? (
          <Empty title="There is no timeline">
            <p>{items.length > 0 ? "These results do not say when their cases ran." : "No case has run."}</p>
          </Empty>
        ) : (
          <>
            <Section
              title="Children"
              note={`${count(items.length)} in all. A bar runs from a process's first case to its last`}
            >
              <Lanes run={run} all={items} />
            </Section>
            <Section title="Time by suite">
              <SuiteTimes all={items} />
            </Section>
          </>
        )
      }
    </Await>
  );
}
