// The list of runs, newest first.
import { useGet } from "../api/load";
import type { Page, Project, Run, RunStatus } from "../api/types";
import { count } from "../lib/format";
import { href, usePlace } from "../lib/router";
import { Command, Filter, SearchBox } from "../parts/controls";
import { Heading, Table, When } from "../parts/layout";
import { gpuSummary, RunLink, RunResults, RunSource, runTime } from "../parts/run";
import { ScopeFilters } from "../parts/scope";
import { Await, Empty } from "../parts/states";
import { StatusLabel, statusWord } from "../parts/status";
import { Activity } from "./queue";

const runStatuses: RunStatus[] = ["failed", "passed", "running", "queued", "cancelled", "interrupted", "error"];

function RunTable({ runs }: { runs: Run[] }) {
  return (
    <div class="run-table">
      <Table
        rows={runs}
        columns={[
          { title: "Status", style: "verdict", cell: (run) => <StatusLabel status={run.status} /> },
          { title: "Run", style: "main", cell: (run) => <RunLink run={run} /> },
          { title: "Source", style: "source", cell: (run) => <RunSource run={run} /> },
          { title: "Cases", style: "cases", cell: (run) => <RunResults run={run} /> },
          {
            title: "New failures",
            style: "news",
            cell: (run) => run.new_failures > 0 && <span class="tag mark-new">{count(run.new_failures)} new</span>,
          },
          { title: "GPU", style: "widest note", cell: (run) => gpuSummary(run.gpus) },
          { title: "Duration", style: "number wide", cell: runTime },
          { title: "When", style: "number note when", cell: (run) => <When time={run.created_at} /> },
        ]}
      />
    </div>
  );
}

function NoRuns({ filtered }: { filtered: boolean }) {
  return filtered ? (
    <Empty icon="search" title="No run matches these filters">
      <a href={href("/")}>Clear the filters</a>
    </Empty>
  ) : (
    <Empty title="No runs yet">
      <p>Submit a test program or a build folder, and it appears here.</p>
      <Command text={`gpu-testd submit --server ${location.origin} build/`} />
    </Empty>
  );
}

export function RunsView({ projects }: { projects: Project[] }) {
  const { project, branch, gpu, status, commit, tag, cursor } = usePlace().query;
  const filters = { project, branch, gpu, status, commit: commit?.trim(), tag };
  const runs = useGet<Page<Run>>("runs", { ...filters, cursor, limit: 40 }, true);
  return (
    <>
      <Heading title="Runs">
        <Activity />
      </Heading>
      <div class="controls toolbar">
        <SearchBox name="commit" label="Find a commit" />
        <ScopeFilters projects={projects} />
        <Filter
          name="status"
          label="Status"
          any="Any status"
          options={runStatuses}
          show={(each) => statusWord(each as RunStatus)}
        />
        {tag && <Filter name="tag" label="Tag" any="Any tag" options={[]} show={(each) => `Tag: ${each}`} />}
      </div>
      <Await loaded={runs}>
        {({ items, next }) => (
          <>
            {items.length > 0 ? (
              <RunTable runs={items} />
            ) : (
              <NoRuns filtered={Object.values(filters).some(Boolean) || !!cursor} />
            )}
            <div class="controls pager">
              {cursor && (
                <a class="button" href={href("/", filters)}>
                  Newest runs
                </a>
              )}
              {next && (
                <a class="button" href={href("/", { ...filters, cursor: next })} onClick={() => scrollTo(0, 0)}>
                  Older runs
                </a>
              )}
            </div>
          </>
        )}
      </Await>
    </>
  );
}
