// Every benchmark that has a history, with its latest time and its recent course.
import { getAll } from "../../api/client";
import { useLoad } from "../../api/load";
import type { Project, Series } from "../../api/types";
import { change, count, quantity } from "../../lib/format";
import { distinct } from "../../lib/lists";
import { href, usePlace } from "../../lib/router";
import { matcher } from "../../lib/search";
import { Command, SearchBox } from "../../parts/controls";
import { Sparkline } from "../../parts/figures";
import { CaseLink, Heading, Table } from "../../parts/layout";
import { gpuModel } from "../../parts/run";
import { ScopeFilters } from "../../parts/scope";
import { Await, Empty } from "../../parts/states";

const mostSeries = 10_000;

/** Less than this is more likely noise than news. */
const notableDrift = 0.05;

function Drift({ series: { recent, value } }: { series: Series }) {
  const [oldest] = recent;
  if (!oldest || recent.length < 2) return <span class="note">–</span>;
  const drift = value / oldest - 1;
  return (
    <span class={Math.abs(drift) < notableDrift ? "note" : `status is-${drift > 0 ? "slower" : "faster"}`}>
      {change(drift)}
    </span>
  );
}

function SeriesTable({ all }: { all: Series[] }) {
  const link = ({ project, suite, name, gpu, branch }: Series) => (
    <CaseLink to={href("/benchmarks/trend", { project, suite, name, gpu, branch })} name={name} suite={suite} />
  );
  return (
    <Table
      rows={all}
      columns={[
        { title: "Benchmark", style: "main", cell: link },
        distinct(all.map((series) => series.project)).length > 1 && {
          title: "Project",
          style: "note wide",
          cell: (series) => series.project,
        },
        distinct(all.map((series) => series.branch)).length > 1 && {
          title: "Branch",
          style: "note wide",
          cell: (series) => series.branch || "Others",
        },
        { title: "GPU", style: "note wide", cell: (series) => gpuModel(series.gpu) || "Host" },
        { title: "Recent runs", style: "wide", cell: (series) => <Sparkline values={series.recent} /> },
        { title: "First to last", style: "number", cell: (series) => <Drift series={series} /> },
        { title: "Latest", style: "number", cell: (series) => <b>{quantity(series.value, series.unit)}</b> },
      ]}
    />
  );
}

export function BenchmarksView({ projects }: { projects: Project[] }) {
  const { project, branch, gpu, q } = usePlace().query;
  const loaded = useLoad(`benchmarks ${project} ${branch} ${gpu}`, () =>
    getAll<Series>("benchmarks", { project, branch, gpu }, mostSeries),
  );
  const matches = matcher(q);
  return (
    <>
      <Heading
        title="Benchmarks"
        note={
          loaded.data?.next && `Only the first ${count(loaded.data.items.length)} are here. Choose a project or a GPU.`
        }
      />
      <div class="controls toolbar">
        <SearchBox label="Search benchmarks" />
        <ScopeFilters projects={projects} anyBranch="The main branch" />
      </div>
      <Await loaded={loaded}>
        {({ items }) => {
          const found = items.filter(({ suite, name }) => matches(`${suite} ${name}`));
          if (found.length > 0) return <SeriesTable all={found} />;
          if (items.length > 0 || project || branch || gpu) return <Empty icon="search" title="No benchmark matches" />;
          return (
            <Empty title="No benchmark has run yet">
              <p>Programs written with gputest, nvbench or Google Benchmark run like any test.</p>
              <Command text={`gpu-testd submit --server ${location.origin} build/my_bench`} />
            </Empty>
          );
        }}
      </Await>
    </>
  );
}
