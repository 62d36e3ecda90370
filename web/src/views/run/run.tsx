// One run: where it ran, how it stands, and a tab for each way to look at it.
import { useGet } from "../../api/load";
import { useOverview, type Overview } from "../../api/run";
import type { Case, Page, Run } from "../../api/types";
import { useSettled } from "../../lib/events";
import { dateTime, sentence } from "../../lib/format";
import { href, runHref, standalone, usePlace } from "../../lib/router";
import { failures, isLive } from "../../lib/status";
import { Cancel, Rerun, RerunByHand } from "../../parts/actions";
import { Hosts } from "../../parts/hosts";
import { Commit, Facts, Heading, useFirst } from "../../parts/layout";
import { gpuSummary, runTime, targetNames } from "../../parts/run";
import { Alert, Await } from "../../parts/states";
import { StatusLabel } from "../../parts/status";
import { BenchmarksTab } from "./benchmarks";
import { ResultsTab } from "./results";
import { TimelineTab } from "./timeline";

/** A value that leads to the other runs that have it. */
function Shared({ name, value }: { name: string; value: string }) {
  return standalone ? <span>{value}</span> : <a href={href("/", { [name]: value })}>{value}</a>;
}

function RunFacts({ run }: { run: Run }) {
  const hosts = run.host.split(/[ ,]/);
  return (
    <Facts
      facts={{
        Project: run.project && <Shared name="project" value={run.project} />,
        Branch: run.branch && <Shared name="branch" value={run.branch} />,
        Commit: run.commit && <Commit commit={run.commit} modified={run.modified} />,
        GPU: gpuSummary(run.gpus),
        Driver: run.driver,
        [hosts.length > 1 ? "Hosts" : "Host"]: hosts.join(", "),
        [run.started_at ? "Started" : "Submitted"]: dateTime(run.started_at ?? run.created_at),
        Duration: runTime(run),
        Origin: run.origin !== "here" && sentence(run.origin),
        Tags: run.tags.length > 0 && run.tags.map((tag) => <Shared key={tag} name="tag" value={tag} />),
      }}
    />
  );
}

function RunPage({ overview, tab, reload }: { overview: Overview; tab: string; reload: () => void }) {
  const { run } = overview;
  const { query } = usePlace();
  const measured = useGet<Page<Case>>(`runs/${run.id}/cases`, { measured: true, limit: 1 }, isLive(run));
  const armed = useSettled(String(isLive(run)));
  const [remarks, moreRemarks] = useFirst(run.remarks, 5);
  const mayRerun = !standalone && !isLive(run) && (run.status !== "passed" || failures(run) > 0);
  const tabs = ["", "timeline", ...(measured.data?.items.length || tab === "benchmarks" ? ["benchmarks"] : [])];
  return (
    <>
      <Heading
        title={`Run ${run.id}`}
        trail={standalone ? [] : [["Runs", href("/")]]}
        badge={
          <span role="status">
            <StatusLabel status={run.status} pill />
          </span>
        }
        note={targetNames(run)}
      >
        {!standalone && !isLive(run) && (
          <>
            <a class="button" href={`/api/v1/runs/${run.id}/junit`} download={`run-${run.id}.xml`}>
              JUnit
            </a>
            <a class="button" href={href("/compare", { candidate: run.id })}>
              Compare
            </a>
          </>
        )}
        {isLive(run) && <Cancel run={run} armed={armed} onDone={reload} />}
        {mayRerun && <Rerun run={run} armed={armed} />}
      </Heading>
      <RunFacts run={run} />
      {run.message &&
        (run.status === "passed" ? (
          <p class="note run-remark">{sentence(run.message)}</p>
        ) : (
          <Alert>{sentence(run.message)}</Alert>
        ))}
      {remarks.map((remark) => (
        <p key={remark} class="note run-remark">
          {sentence(remark)}
        </p>
      ))}
      {moreRemarks}
      {mayRerun && <RerunByHand run={run} />}
      {!standalone && run.request.join && <Hosts run={run} title="Hosts" />}
      <nav class="tabs" aria-label="Views of this run">
        {tabs.map((each) => (
          <a
            key={each}
            href={each ? href(`/runs/${run.id}/${each}`) : runHref(run.id)}
            aria-current={each === tab && "page"}
          >
            {sentence(each || "results")}
          </a>
        ))}
      </nav>
      {tab === "" && <ResultsTab overview={overview} query={query} />}
      {tab === "timeline" && <TimelineTab run={run} />}
      {tab === "benchmarks" && <BenchmarksTab run={run} failed={overview.failed.items} />}
    </>
  );
}

export function RunView({ id, tab = "" }: { id: string; tab?: string }) {
  const loaded = useOverview(id);
  return (
    <Await loaded={loaded}>
      {(overview) => <RunPage key={overview.run.uid} overview={overview} tab={tab} reload={loaded.reload} />}
    </Await>
  );
}
