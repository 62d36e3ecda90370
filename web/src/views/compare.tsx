// Two runs side by side: the cases that changed, and a verdict for each benchmark.
import { get } from "../api/client";
import { useGet, useLoad } from "../api/load";

import type { CaseState, Changes, Comparison, Page, Run, Verdict } from "../api/types";
import { change, count, plural, seconds, sentence, shortCommit, words } from "../lib/format";
import { groupBy, most, sum } from "../lib/lists";
import { caseHref, href, runHref, setQuery, usePlace } from "../lib/router";
import { isLive } from "../lib/status";
import { Select } from "../parts/controls";
import { CaseLink, Commit, Facts, Heading, Section, Table } from "../parts/layout";
import { gpuSummary, RunResults, runTime } from "../parts/run";
import { Await, Empty } from "../parts/states";
import { StatusLabel } from "../parts/status";

const verdicts: Verdict[] = ["slower", "faster", "inconclusive", "missing", "new", "same"];

/** Any other run can be chosen by its number. */
const listed = 100;

function SideFacts({ id }: { id: string }) {
  return (
    <Await loaded={useGet<Run>(`runs/${id}`)}>
      {(run) => (
        <>
          <p class="controls">
            <a href={runHref(run.id)}>
              <b>Run {run.id}</b>
            </a>
            <StatusLabel status={run.status} />
          </p>
          <Facts
            facts={{
              Branch: run.branch,
              Commit: run.commit && <Commit commit={run.commit} modified={run.modified} />,
              GPU: gpuSummary(run.gpus),
              Duration: runTime(run),
            }}
          />
          <RunResults run={run} />
        </>
      )}
    </Await>
  );
}

interface SideProps {
  name: string;
  id: string;
  recent: Run[];
  onChange: (id: string) => void;
}

function Side({ name, id, recent, onChange }: SideProps) {
  const label = (run: Run) =>
    [`#${run.id}`, run.project, run.branch, shortCommit(run.commit)].filter(Boolean).join(" · ");
  const labels = new Map(recent.map((run) => [String(run.id), label(run)]));
  const choice = (
    <>
      <input
        class="run-number"
        type="number"
        min="1"
        placeholder="Number"
        aria-label={`Number of the ${name}`}
        key={id}
        onChange={(event) => event.currentTarget.value && onChange(event.currentTarget.value)}
      />
      <Select
        label={`${sentence(name)} run`}
        value={id}
        options={[...labels.keys()]}
        show={(each) => labels.get(each) ?? (each ? `#${each}` : "Choose a run")}
        onChange={onChange}
      />
    </>
  );
  return (
    <Section title={sentence(name)} actions={choice}>
      <div class="card padded">
        {id ? <SideFacts id={id} /> : <p class="note">No earlier run is like the candidate. Choose one.</p>}
      </div>
    </Section>
  );
}

/** The change and its interval, on a scale that reaches `reach` to either side of none. */
function Interval({
  comparison: { change: middle, low, high, verdict },
  reach,
}: {
  comparison: Comparison;
  reach: number;
}) {
  if (middle === null) return null;
  const at = (share: number) => 80 + 74 * Math.max(-1, Math.min(1, share / reach));
  return (
    <svg class={`interval is-${verdict}`} viewBox="0 0 160 20" aria-hidden="true">
      <path class="zero" d="M80 0v20" />
      <path d={`M${at(low ?? middle)} 10H${at(high ?? middle)}`} />
      <circle cx={at(middle)} cy="10" r="3.5" />
    </svg>
  );
}

function BenchmarkVerdicts({ all }: { all: Comparison[] }) {
  const rows = all.toSorted(
    (one, other) =>
      Number(other.failed) - Number(one.failed) ||
      verdicts.indexOf(one.verdict) - verdicts.indexOf(other.verdict) ||
      Math.abs(other.change ?? 0) - Math.abs(one.change ?? 0),
  );
  const reach = Math.min(1, Math.max(0.05, 1.4 * most(all.map((each) => Math.abs(each.change ?? 0)))));
  const tally = [...groupBy(rows, (row) => (row.failed ? "failed" : row.verdict))].map(
    ([verdict, { length }]) => `${count(length)} ${verdict}`,
  );
  const time = (value: number | null) => (value === null ? "–" : seconds(value));
  // What is true of every row is said once.
  const common = all.every((each) => each.note === all[0]?.note) && all[0]?.note;
  const name = (row: Comparison) => (
    <div class="stacked">
      <span title={row.name}>{row.name}</span>
      {row.note && !common && (
        <span class="note" title={row.note}>
          {row.note}
        </span>
      )}
    </div>
  );
  return (
    <Section title="Benchmarks" note={tally.join(", ") + (common ? `. ${sentence(common)}` : "")}>
      <Table
        rows={rows}
        first={25}
        columns={[
          {
            title: "Verdict",
            style: "verdict",
            cell: (row) => <StatusLabel status={row.failed ? "failed" : row.verdict} />,
          },
          { title: "Benchmark", style: "main", cell: name },
          { title: "Base", style: "number wide", cell: (row) => time(row.base_s) },
          { title: "Candidate", style: "number wide", cell: (row) => time(row.candidate_s) },
          {
            title: "Change",
            style: "number",
            cell: (row) => (
              <b title={row.low !== null && row.high !== null ? `${change(row.low)} to ${change(row.high)}` : ""}>
                {row.change === null ? "–" : change(row.change)}
              </b>
            ),
          },
          { title: "With its 95% interval", style: "wide", cell: (row) => <Interval comparison={row} reach={reach} /> },
        ]}
      />
    </Section>
  );
}

function Benchmarks({ base, candidate }: { base: string; candidate: string }) {
  const loaded = useGet<{ comparisons: Comparison[] }>("compare", { base, candidate });
  return (
    <Await loaded={loaded}>
      {({ comparisons }) => comparisons.length > 0 && <BenchmarkVerdicts all={comparisons} />}
    </Await>
  );
}

function State({ state }: { state: CaseState | null }) {
  if (!state) return <span class="note">–</span>;
  return (
    <>
      <StatusLabel status={state.cached ? "cached" : state.status} />{" "}
      {!state.cached && <span class="note wide">{seconds(state.duration_s)}</span>}
    </>
  );
}

function CaseChanges({ changes: { items, counts, base, run, uncompared } }: { changes: Changes }) {
  const tally = Object.entries({ ...counts }).flatMap(([shift, number]) =>
    number > 0 ? `${count(number)} ${words(shift)}` : [],
  );
  const link = ({ before, after, name, suite }: Changes["items"][number]) => (
    <CaseLink
      to={caseHref(after ? { run, index: after.index } : { run: base, index: before?.index ?? 0 })}
      name={name}
      suite={suite}
    />
  );
  const cut = sum(Object.values({ ...counts })) > items.length ? `. The first ${count(items.length)} are here` : "";
  return (
    <Section title="Cases" note={tally.join(", ") + cut}>
      {items.length > 0 ? (
        <Table
          rows={items}
          first={15}
          columns={[
            {
              title: "Change",
              cell: (row) => <span class={`tag shift-${row.change}`}>{sentence(words(row.change))}</span>,
            },
            { title: "Case", style: "main", cell: link },
            { title: "Base", style: "verdict", cell: (row) => <State state={row.before} /> },
            { title: "Candidate", style: "verdict", cell: (row) => <State state={row.after} /> },
          ]}
        />
      ) : (
        <Empty icon="same" title={uncompared > 0 ? "No case that both runs have changed" : "No case changed"} />
      )}
      {uncompared > 0 && (
        <p class="note cut">Not compared: {plural(uncompared, "case")} that only one of the runs selected.</p>
      )}
    </Section>
  );
}

/** Null if no base is given and no earlier run can serve as one, as for a project's first run. */
async function loadChanges(candidate: string, base?: string): Promise<Changes | null> {
  const changes = await get<Changes>("changes", { base, candidate, or_none: true, limit: 1000 });
  return changes.base === 0 ? null : changes;
}

/** The finished runs of its project that are the latest, or that came near it. */
async function runsAround(id: string): Promise<Run[]> {
  const { project } = await get<Run>(`runs/${id}`);
  const pages = await Promise.all(
    [null, Number(id) + listed / 2].map((cursor) => get<Page<Run>>("runs", { project, cursor, limit: listed })),
  );
  return pages.flatMap((page) => page.items).filter((run) => !isLive(run));
}

function Sides({ recent, candidate, wantedBase }: { recent: Run[]; candidate: string; wantedBase?: string }) {
  const loaded = useLoad(`changes ${wantedBase} ${candidate}`, () => loadChanges(candidate, wantedBase));
  const base = wantedBase ?? String(loaded.data?.base || "");
  // Only runs of one project can be compared.
  const alike = useLoad(`alike ${candidate}`, () => runsAround(candidate)).data ?? [];
  const choose = (id: string) =>
    setQuery({ candidate: id, base: alike.some((run) => String(run.id) === id) ? wantedBase : null });
  return (
    <>
      <Heading title="Compare">
        {base && (
          <a class="button" href={href("/compare", { base: candidate, candidate: base })}>
            Swap sides
          </a>
        )}
      </Heading>
      <div class="halves">
        {loaded.data === null || base ? (
          <Side name="base" id={base} recent={alike} onChange={(id) => setQuery({ base: id })} />
        ) : (
          <div />
        )}
        <Side name="candidate" id={candidate} recent={[...alike, ...recent]} onChange={choose} />
      </div>
      <Await loaded={loaded}>{(changes) => changes && <CaseChanges changes={changes} />}</Await>
      {base && <Benchmarks base={base} candidate={candidate} />}
    </>
  );
}

export function CompareView() {
  const { base, candidate, project } = usePlace().query;
  return (
    <Await loaded={useGet<Page<Run>>("runs", { project, limit: listed })}>
      {({ items }) => {
        const recent = items.filter((run) => !isLive(run));
        const chosen = candidate ?? recent[0]?.id.toString();
        if (chosen) return <Sides recent={recent} candidate={chosen} wantedBase={base} />;
        return (
          <>
            <Heading title="Compare" />
            <Empty title="There is nothing to compare yet">
              <p>It takes two finished runs.</p>
            </Empty>
          </>
        );
      }}
    </Await>
  );
}
