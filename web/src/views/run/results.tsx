// A run's results: its problems, its failures by cause, and then every case, all under one search.
import { useMemo } from "preact/hooks";
import { useCaseRows, type CaseRow, type Overview } from "../../api/run";
import type { Named, Run, Status } from "../../api/types";
import { useEvent } from "../../lib/events";
import { count, seconds, words } from "../../lib/format";
import { tellApart } from "../../lib/names";
import { caseHref, runHref, setQuery, type Place } from "../../lib/router";
import { matcher } from "../../lib/search";
import { decided, isLive, statuses } from "../../lib/status";
import { SearchBox, Select } from "../../parts/controls";
import { place as sourcePlace } from "../../parts/failure";
import { Icon } from "../../parts/icon";
import { Section } from "../../parts/layout";
import { Await, Empty } from "../../parts/states";
import { CountsBar, StatusLabel } from "../../parts/status";
import { VirtualList } from "../../parts/virtual_list";
import { Failures, Problems } from "./failures";

type Shown = Status | "cached";
type Order = (one: CaseRow, other: CaseRow) => number;

const orders = new Map<string, { label: string; order?: Order }>([
  ["", { label: "As listed" }],
  [
    "status",
    { label: "Worst first", order: (one, other) => statuses.indexOf(one.status) - statuses.indexOf(other.status) },
  ],
  ["duration", { label: "Slowest first", order: (one, other) => other.duration - one.duration }],
]);

function StatusChips({ run, chosen }: { run: Run; chosen: string[] }) {
  const toggled = (status: Shown) =>
    chosen.includes(status) ? chosen.filter((each) => each !== status) : [...chosen, status];
  const chip = (status: Shown, number: number) => (
    <button
      key={status}
      class={`chip is-${status}`}
      aria-pressed={chosen.includes(status)}
      onClick={() => setQuery({ status: toggled(status).join() })}
    >
      <Icon name={status} />
      <b>{count(number)}</b> {status === "cached" ? "of them cached" : words(status)}
    </button>
  );
  return (
    <div class="controls" role="group" aria-label="Filter by status">
      {statuses.map(
        (status) => (run.counts[status] > 0 || chosen.includes(status)) && chip(status, run.counts[status]),
      )}
      {(run.cached > 0 || chosen.includes("cached")) && chip("cached", run.cached)}
      {run.status === "running" && run.total > 0 && <span class="note">{count(run.total - decided(run))} to go</span>}
    </div>
  );
}

function remarkOn({ reason, cachedFrom }: CaseRow): string | undefined {
  if (cachedFrom === undefined) return reason;
  return cachedFrom === null ? "passed in another store's run" : `passed in run ${cachedFrom}`;
}

/** About how many letters of a name fit in a row. */
const roomForName = () => Math.floor((innerWidth < 860 ? innerWidth - 160 : Math.min(innerWidth, 1280) - 580) / 7.5);

function CaseList({ run, rows }: { run: Run; rows: CaseRow[] }) {
  useEvent(window, "resize");
  const render = (row: CaseRow, place: number) => {
    const { index, suite, name, status, duration } = row;
    const neighbours = [rows[place - 1], rows[place + 1]].flatMap((each) => each?.name ?? []);
    const remark = remarkOn(row);
    return (
      <div key={index} class="case-row" role="listitem" aria-setsize={rows.length} aria-posinset={place + 1}>
        <StatusLabel status={row.cachedFrom === undefined ? status : "cached"} />
        <span class="named">
          <a
            class="row-link"
            href={caseHref({ run: run.id, index })}
            title={remark ? `${name}: ${remark}` : name}
            aria-label={name}
          >
            {tellApart(name, neighbours, roomForName())}
          </a>
          {remark && <span class="reason">{remark}</span>}
        </span>
        <span class="note wide">{suite}</span>
        <span class="number">{duration > 0 && seconds(duration)}</span>
      </div>
    );
  };
  return (
    <div class="card">
      <VirtualList rows={rows} render={render} />
    </div>
  );
}

function NoCases({ run }: { run: Run }) {
  if (run.status === "queued") return <Empty icon="queued" title="This run is waiting for its turn" />;
  if (decided(run) === 0) return <Empty title={isLive(run) ? "No case has ended yet" : "This run has no cases"} />;
  return (
    <Empty icon="search" title="No case matches">
      <a href={runHref(run.id)}>Clear the search and filters</a>
    </Empty>
  );
}

export function ResultsTab({ overview, query }: { overview: Overview; query: Place["query"] }) {
  const { run, failed, firstRows } = overview;
  const { q, status = "", sort = "" } = query;
  const every = useCaseRows(overview);
  // The first rows stand in for all, except where they would give a wrong answer.
  const all = { ...every, data: every.data ?? (q || status || sort ? undefined : firstRows) };
  const chosen = status.split(",").filter(Boolean);
  const matches = matcher(q);
  const hasStatus = (each: Pick<CaseRow, "status" | "cachedFrom">) =>
    chosen.length === 0 || chosen.includes(each.status) || (each.cachedFrom !== undefined && chosen.includes("cached"));
  const text = ({ suite, name, reason = "" }: Named & { reason?: string }) => `${suite} ${name} ${reason}`;

  // A failure is also found by what it says, and where.
  const shownFailures = useMemo(
    () =>
      failed.items.filter(
        (each) =>
          hasStatus(each) &&
          matches(
            [
              text(each),
              each.message,
              each.failure?.message,
              each.failure?.file,
              sourcePlace(each.failure),
              sourcePlace(each.fault),
              each.fault?.kind,
              each.fault?.error,
              each.fault?.kernel,
              each.fault?.file,
            ].join(" "),
          ),
      ),
    [failed, q, status],
  );
  const rows = useMemo(() => {
    const found = new Set(shownFailures.map((each) => each.index));
    const kept = (all.data ?? []).filter((row) => hasStatus(row) && (!q || matches(text(row)) || found.has(row.index)));
    const order = orders.get(sort)?.order;
    return order ? kept.sort(order) : kept;
  }, [all.data, q && shownFailures, q, status, sort]);

  const total = every.data?.length ?? decided(run);
  return (
    <>
      <div class="summary">
        <div class="controls">
          <StatusChips run={run} chosen={chosen} />
          <SearchBox label="Search cases" />
        </div>
        <CountsBar run={run} />
      </div>
      {chosen.length === 0 && (
        <Problems problems={run.problems.filter((each) => matches(`${each.suite} ${each.kind} ${each.message}`))} />
      )}
      <Failures run={run} failed={shownFailures} partial={failed.next !== null} />
      <Section
        title="Cases"
        note={
          <span role="status">
            {every.data && rows.length < total ? `${count(rows.length)} of ${count(total)}` : count(total)}
          </span>
        }
        actions={
          <Select
            label="Order"
            value={sort}
            options={[...orders.keys()]}
            show={(each) => orders.get(each)?.label ?? each}
            onChange={(each) => setQuery({ sort: each })}
          />
        }
      >
        <Await loaded={all}>
          {() => (rows.length > 0 ? <CaseList run={run} rows={rows} /> : <NoCases run={run} />)}
        </Await>
      </Section>
    </>
  );
}
