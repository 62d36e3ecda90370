// One benchmark over commits: its time with the interval, and the steps that were found in it.
import { useGet } from "../../api/load";
import type { Case, Project, Step, Trend, TrendPoint } from "../../api/types";
import { suitsLog } from "../../lib/axes";
import { ago, change, plural, precise, quantity, revisionLabel } from "../../lib/format";
import { caseHref, href, navigate, setQuery, usePlace } from "../../lib/router";
import { Chart } from "../../parts/chart";
import { Select } from "../../parts/controls";
import { RevisionLink } from "../../parts/failure";
import { Commit, Heading, Section, Table, When } from "../../parts/layout";
import { gpuModel } from "../../parts/run";
import { Await, Empty } from "../../parts/states";
import { StatusLabel } from "../../parts/status";
import { Headline } from "../case/measurements";

const mostPoints = 500;
const doubt = "The source was modified, or the card was shared";

const verdict = (step: Step) => (step.change > 0 ? "slower" : "faster");

const interval = ({ low, high }: TrendPoint, unit: string) =>
  high > low ? `${precise(low, unit)} to ${precise(high, unit)}` : "";

function TrendChart({ trend: { points, steps, series } }: { trend: Trend }) {
  const values = points.map((point) => point.value);
  const tip = (point: TrendPoint) => (
    <>
      <b>{precise(point.value, series.unit)}</b>
      <span>{interval(point, series.unit)}</span>
      <span>
        {revisionLabel(point)}, {ago(point.created_at)}
      </span>
      {point.doubtful && <span>{doubt}</span>}
    </>
  );
  return (
    <div class="card plot">
      <Chart
        label={`The time of ${series.name} in ${plural(points.length, "run")}, with ${plural(steps.length, "step")}`}
        height={300}
        plot={{
          x: points.map((_, place) => place),
          labels: points.map(revisionLabel),
          lines: [{ values, low: points.map((point) => point.low), high: points.map((point) => point.high) }],
          rules: steps.map((step) => ({
            place: step.point,
            label: change(step.change),
            tone: step.change > 0 ? "bad" : "good",
          })),
          unit: series.unit,
          logY: suitsLog(values),
        }}
        tip={(place) => points[place] && tip(points[place])}
        onPick={(place) => points[place] && navigate(caseHref(points[place]))}
      />
    </div>
  );
}

function unmeasured({ untested, point, previous_point }: Step): string {
  if (untested) return `with ${plural(untested, "commit")} between, of which any may be the cause`;
  return untested === null && point - previous_point > 1
    ? "with doubtful runs between, of which any may have the cause"
    : "";
}

function Steps({ trend: { points, steps, series, too_few } }: { trend: Trend }) {
  if (too_few) return <Empty icon="inconclusive" title="Too few runs to look for steps: that takes six" />;
  if (steps.length === 0) return <Empty icon="same" title="No lasting change of 2% or more was found" />;
  const between = (step: Step) => {
    const before = points[step.previous_point];
    return (
      <>
        {before && <RevisionLink revision={before} />} → <RevisionLink revision={step} />
        {unmeasured(step) && <span class="note"> {unmeasured(step)}</span>}
      </>
    );
  };
  return (
    <Table
      rows={steps.toReversed()}
      columns={[
        { title: "Verdict", cell: (step) => <StatusLabel status={verdict(step)} /> },
        { title: "Between", style: "main", cell: between },
        { title: "Before", style: "number wide", cell: (step) => quantity(step.before, series.unit) },
        { title: "After", style: "number wide", cell: (step) => quantity(step.after, series.unit) },
        { title: "Change", style: "number", cell: (step) => <b>{change(step.change)}</b> },
        {
          title: "Runs",
          style: "number wide",
          cell: (step) => (
            <a href={href("/compare", { base: points[step.previous_point]?.run, candidate: step.run })}>Compare</a>
          ),
        },
      ]}
    />
  );
}

function Points({ trend: { points, series } }: { trend: Trend }) {
  const link = (point: TrendPoint) => (
    <a class="row-link" href={caseHref(point)}>
      #{point.run}
    </a>
  );
  const source = (point: TrendPoint) => (
    <>
      <Commit commit={point.commit} />{" "}
      {point.doubtful && (
        <span class="tag" title={doubt}>
          Doubtful
        </span>
      )}
    </>
  );
  return (
    <Table
      rows={points.toReversed()}
      first={8}
      columns={[
        { title: "Run", cell: link },
        { title: "Commit", style: "main", cell: source },
        { title: "Time", style: "number", cell: (point) => <b>{precise(point.value, series.unit)}</b> },
        { title: "95% interval", style: "number note wide", cell: (point) => interval(point, series.unit) || "–" },
        { title: "When", style: "number note", cell: (point) => <When time={point.created_at} /> },
      ]}
    />
  );
}

function Latest({ point, name }: { point: TrendPoint; name: string }) {
  const loaded = useGet<Case>(`runs/${point.run}/cases/${point.index}`);
  const times = loaded.data?.measurements.filter((each) => each.headline) ?? [];
  const measurement = times.find(
    (each) => name === (each.name === "time" ? loaded.data?.name : `${loaded.data?.name} / ${each.name}`),
  );
  return (
    <Section title="Latest result" note={`Run ${point.run}`}>
      <Await loaded={loaded}>
        {() => <div class="card padded">{measurement && <Headline measurement={measurement} />}</div>}
      </Await>
    </Section>
  );
}

function TrendPage({ trend, projects }: { trend: Trend; projects: Project[] }) {
  const { series, points, branch } = trend;
  const latest = points.at(-1);
  const branches = projects.find((project) => project.name === series.project)?.branches.filter(Boolean) ?? [];
  return (
    <>
      <Heading
        title={series.name}
        trail={[["Benchmarks", href("/benchmarks", { project: series.project })]]}
        note={`${series.suite}, on ${gpuModel(series.gpu) || "the host"}`}
      >
        {branches.length > 1 && (
          <Select
            label="Branch"
            value={branch}
            options={branches}
            show={(each) => each || "All branches"}
            onChange={(each) => setQuery({ branch: each })}
          />
        )}
      </Heading>
      {latest ? (
        <>
          <Section
            title="Time over commits"
            note={`${trend.next ? "The last " : ""}${plural(points.length, "run")}. The band is the 95% interval`}
          >
            <TrendChart trend={trend} />
          </Section>
          <div class="columns">
            <div>
              <Section title="Steps" note="Lasting changes of level">
                <Steps trend={trend} />
              </Section>
              <Section title="Results">
                <Points trend={trend} />
              </Section>
            </div>
            <Latest point={latest} name={series.name} />
          </div>
        </>
      ) : (
        <Empty title="It has not run on this branch" />
      )}
    </>
  );
}

export function TrendView({ projects }: { projects: Project[] }) {
  const { project, suite, name, gpu, branch } = usePlace().query;
  const loaded = useGet<Trend>("series", { project, suite, name, gpu, branch, limit: mostPoints });
  return <Await loaded={loaded}>{(trend) => <TrendPage trend={trend} projects={projects} />}</Await>;
}
