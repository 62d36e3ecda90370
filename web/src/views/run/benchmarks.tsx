// A run's benchmarks: each one's figures against an axis, and a table of its states.
import { useMemo } from "preact/hooks";
import { getAll } from "../../api/client";
import { useLoad } from "../../api/load";
import type { Case, FailedCase, Measurement, Named, Run, Status } from "../../api/types";
import { axisNumber, families, parseState, suitsLog, type Family } from "../../lib/axes";
import { count, percent, plural, quantity } from "../../lib/format";
import { distinct, groupBy } from "../../lib/lists";
import { caseHref, setQuery, usePlace } from "../../lib/router";
import { matcher } from "../../lib/search";
import { isLive } from "../../lib/status";
import { Chart, LineKey } from "../../parts/chart";
import { SearchBox, Select } from "../../parts/controls";
import { SmallDistribution } from "../../parts/figures";
import { CaseLink, Section, Table, useFirst } from "../../parts/layout";
import { Await, Empty } from "../../parts/states";
import { StatusLabel } from "../../parts/status";

const mostStates = 5000;
const mostLines = 12;

/** One time of a case, with the case's other figures; or a case that went wrong, and has none. */
interface State extends Named {
  index: number;
  status: Status;
  part?: string;
  measurements: Measurement[];
}

function statesOf(result: Case): State[] {
  const others = result.measurements.filter((each) => !each.headline);
  return result.measurements
    .filter((each) => each.headline)
    .map((own) => ({ ...result, part: own.name === "time" ? undefined : own.name, measurements: [own, ...others] }));
}

/** A failure is a state if others of its family were measured. */
function withFailures(measured: Case[], failed: FailedCase[]): State[] {
  const familyOf = ({ suite, name }: Named) => `${suite}\n${parseState(name).family}`;
  const known = new Set(measured.map(familyOf));
  const timed = new Set(measured.map((each) => each.index));
  const lost = failed.filter((each) => !timed.has(each.index) && known.has(familyOf(each)));
  return [...measured.flatMap(statesOf), ...lost.map((each) => ({ ...each, measurements: [] }))];
}

const fullName = ({ name, part }: State) => (part ? `${name} / ${part}` : name);

interface Metric {
  title: string;
  of: (state: State) => Measurement | undefined;
}

const time: Metric = { title: "Time", of: (state) => state.measurements.find((each) => each.headline) };
const rate = (title: string, unit: string): Metric => ({
  title,
  of: (state) => state.measurements.find((each) => each.unit === unit),
});
const rates = [rate("Bandwidth", "B/s"), rate("Throughput", "1/s")];

const shown = (measurement?: Measurement) => measurement && quantity(measurement.value, measurement.unit);

function AxisPlot({ family: { name, states }, axis, metric }: { family: Family<State>; axis: string; metric: Metric }) {
  const along = ({ axes }: (typeof states)[number]) => axisNumber(axes.get(axis));
  const x = distinct(states.map(along)).sort((one, other) => one - other);
  const labelOf = new Map(states.map((each) => [along(each), each.axes.get(axis) ?? ""]));
  const varying = distinct(states.flatMap(({ axes }) => [...axes.keys()])).filter(
    (other) => other !== axis && distinct(states.map(({ axes }) => axes.get(other))).length > 1,
  );
  const groups = [
    ...groupBy(states, ({ axes }) => varying.map((other) => `${other}=${axes.get(other) ?? ""}`).join(" ")),
  ];
  const lines = groups.slice(0, mostLines).map(([label, own]) => {
    const byX = new Map(own.map((each) => [along(each), each.state]));
    const states = x.map((at) => byX.get(at));
    const measurements = states.map((state) => state && metric.of(state));
    return { label, measurements, values: states.map((state, at) => state && (measurements[at]?.value ?? null)) };
  });
  const all = lines.flatMap((line) => line.measurements).filter((each) => each !== undefined);
  const [logX, logY] = [suitsLog(x), metric === time && suitsLog(all.map((each) => each.value))];
  const labels = x.map((at) => labelOf.get(at) ?? "");
  const title = `${metric.title} against ${axis}`;
  return (
    <figure class="card plot">
      <figcaption>
        <h3>{title}</h3>
        <span class="note">
          {logX && logY
            ? "both scales are logarithmic"
            : logX || logY
              ? `${logX ? axis : "time"} on a logarithmic scale`
              : ""}
        </span>
      </figcaption>
      <Chart
        label={`${title}, for ${name}`}
        height={240}
        plot={{
          x,
          labels,
          logX,
          logY,
          fromZero: true,
          unit: all[0]?.unit ?? "",
          lines: lines.map(({ values }) => ({ values })),
        }}
        tip={(place) => (
          <>
            <b>
              {axis}={labels[place]}
            </b>
            {lines.map(({ label, measurements }, line) => (
              <span key={label}>
                <LineKey place={line} /> {label} <b>{shown(measurements[place]) ?? "–"}</b>
              </span>
            ))}
          </>
        )}
      />
      {lines.length > 1 && (
        <p class="legend">
          {lines.map(({ label }, line) => (
            <span key={label}>
              <LineKey place={line} /> {label}
            </span>
          ))}
          {groups.length > lines.length && (
            <span>{count(groups.length - lines.length)} more are not drawn: search to choose them</span>
          )}
        </p>
      )}
    </figure>
  );
}

function margin(measurement?: Measurement) {
  return measurement && measurement.high > measurement.low
    ? `± ${percent((measurement.high - measurement.low) / 2 / measurement.value)}`
    : "–";
}

const ratesOf = (states: State[]) => rates.filter((metric) => states.some(metric.of));

function StateTable({ run, states }: { run: Run; states: State[] }) {
  return (
    <Table
      rows={states}
      first={12}
      columns={[
        {
          title: "State",
          style: "main",
          cell: (state) => <CaseLink to={caseHref({ run: run.id, index: state.index })} name={fullName(state)} />,
        },
        states.some((state) => (time.of(state)?.samples.length ?? 0) > 1) && {
          title: "Samples",
          style: "wide",
          cell: (state) => <SmallDistribution samples={time.of(state)?.samples ?? []} />,
        },
        {
          title: "Time",
          style: "number",
          cell: (state) => (time.of(state) ? <b>{shown(time.of(state))}</b> : <StatusLabel status={state.status} />),
        },
        { title: "95% interval", style: "number note wide", cell: (state) => margin(time.of(state)) },
        ...ratesOf(states).map((metric, place) => ({
          title: metric.title,
          style: `number ${place > 0 ? "wide" : ""}`,
          cell: (state: State) => shown(metric.of(state)),
        })),
      ]}
    />
  );
}

function FamilySection({ run, family }: { run: Run; family: Family<State> }) {
  const { numericAxes, name, suite } = family;
  const wanted = usePlace().query.axis;
  const axis = numericAxes.find((each) => each === wanted) ?? numericAxes[0] ?? "";
  const states = family.states.map(({ state }) => state);
  return (
    <Section
      title={name}
      note={`${suite}, ${plural(states.length, "state")}`}
      actions={
        numericAxes.length > 1 && (
          <Select
            label={`Axis of ${name}`}
            value={axis}
            options={numericAxes}
            onChange={(each) => setQuery({ axis: each })}
          />
        )
      }
    >
      <div class="plots">
        {[time, ...ratesOf(states).slice(0, 1)].map((metric) => (
          <AxisPlot key={metric.title} family={family} axis={axis} metric={metric} />
        ))}
      </div>
      <StateTable run={run} states={states} />
    </Section>
  );
}

function Families({ run, measured, failed }: { run: Run; measured: Case[]; failed: FailedCase[] }) {
  const { q } = usePlace().query;
  const all = useMemo(() => {
    const matches = matcher(q);
    return families(
      withFailures(measured, failed)
        .filter((state) => matches(`${state.suite} ${fullName(state)}`))
        .sort((one, other) => one.index - other.index),
    );
  }, [measured, failed, q]);
  const [plotted, more] = useFirst(
    all.filter((family) => family.numericAxes.length > 0),
    8,
  );
  const others = all.flatMap((family) =>
    family.numericAxes.length > 0 ? [] : family.states.map(({ state }) => state),
  );
  if (all.length === 0)
    return (
      <Empty
        icon="search"
        title={q ? "No benchmark matches" : isLive(run) ? "Nothing has been measured yet" : "This run measured nothing"}
      />
    );
  return (
    <>
      {plotted.map((family) => (
        <FamilySection key={`${family.suite} ${family.name}`} run={run} family={family} />
      ))}
      {more}
      {others.length > 0 && (
        <Section
          title={plotted.length > 0 ? "Other benchmarks" : "Benchmarks"}
          note="They have no numeric axis to plot against"
        >
          <StateTable run={run} states={others} />
        </Section>
      )}
    </>
  );
}

export function BenchmarksTab({ run, failed }: { run: Run; failed: FailedCase[] }) {
  const loaded = useLoad(
    `measured ${run.uid}`,
    () => getAll<Case>(`runs/${run.id}/cases`, { measured: true }, mostStates),
    isLive(run),
  );
  return (
    <>
      <div class="controls toolbar">
        <SearchBox label="Search states" />
        {loaded.data?.next && (
          <span class="note">Only the first {count(loaded.data.items.length)} states are here.</span>
        )}
      </div>
      <Await loaded={loaded}>{({ items }) => <Families run={run} measured={items} failed={failed} />}</Await>
    </>
  );
}
