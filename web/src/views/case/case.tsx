// One case of one run: what went wrong, how to see it again, every attempt, and its past.
import { useGet } from "../../api/load";
import { useOverview, type Overview } from "../../api/run";
import type { Case, FailedCase } from "../../api/types";
import { seconds } from "../../lib/format";
import { caseHref, href, runHref, standalone } from "../../lib/router";
import { isFailure } from "../../lib/status";
import { Command } from "../../parts/controls";
import { Bisection, place, Since, SourcePlace } from "../../parts/failure";
import { Heading, Section } from "../../parts/layout";
import { Await } from "../../parts/states";
import { MarkTag, Provisos, StatusLabel } from "../../parts/status";
import { Artifacts, Properties } from "./artifacts";
import { Attempts } from "./attempts";
import { Evidence, Notes, Stack } from "./evidence";
import { CaseHistory } from "./history";
import { Measurements } from "./measurements";

function Cached({ from }: { from: number | null }) {
  const run = from !== null && (standalone ? `run ${from}` : <a href={runHref(from)}>run {from}</a>);
  return (
    <Section title="Why it did not run">
      <div class="card padded">
        <p>It passed in {run || "a run that this store does not have"}, and nothing that it used there has changed.</p>
      </div>
    </Section>
  );
}

/** Of the faults with one cause only one is diagnosed, so the others borrow its place. */
function LikeDiagnosed({ overview: { run, failed }, marked }: { overview: Overview; marked: FailedCase }) {
  const other = failed.items.find((each) => each.cause === marked.cause && place(each.fault));
  if (!other || !marked.fault || place(marked.fault)) return null;
  return (
    <p class="note">
      <a href={caseHref({ run: run.id, index: other.index })}>{other.name}</a> faulted in the same way, and was traced
      to <SourcePlace site={other.fault} />
    </p>
  );
}

function CasePage({ overview, result }: { overview: Overview; result: Case }) {
  const { run, failed } = overview;
  const marked = failed.items.find((each) => each.index === result.index);
  const { status, attempts } = result;
  const deciding = attempts[result.deciding_attempt];
  const cached = result.cached_from !== null || result.cached_from_uid !== "";
  return (
    <>
      <Heading
        title={result.name}
        trail={[
          ...(standalone ? [] : [["Runs", href("/")] as [string, string]]),
          [`Run ${run.id}`, runHref(run.id)],
          [result.suite, runHref(run.id, { q: result.suite })],
        ]}
      />
      <p class="controls standing">
        <StatusLabel status={cached ? "cached" : status} pill />
        {result.duration_s > 0 && <span class="note">in {seconds(result.duration_s)}</span>}
        <Provisos of={result} />
        {marked && status !== "flaky" && <MarkTag mark={marked.standing} />}
        {marked && <Since failed={marked} />}
      </p>
      <div class={standalone ? "" : "columns"}>
        <div>
          {(result.message || isFailure(status) || result.notes.length > 0) && (
            <Section
              title={isFailure(status) ? "What went wrong" : status === "passed" ? "Notes" : "Why it did not run"}
            >
              <div class="cards">
                <Evidence outcome={result} omitted={deciding?.omitted_failures ?? 0} />
                {marked && <LikeDiagnosed overview={overview} marked={marked} />}
                <Stack stack={deciding?.stack ?? ""} />
                <Notes notes={result.notes} />
              </div>
            </Section>
          )}
          {result.reproduce && (
            <Section title="Reproduce it">
              <Command text={result.reproduce} />
            </Section>
          )}
          {marked?.bisect && (
            <Section title="Find the commit">
              <Bisection failed={marked} />
            </Section>
          )}
          {deciding && deciding.artifacts.length > 0 && (
            <Section title="Artifacts">
              <div class="card padded">
                <Artifacts artifacts={deciding.artifacts} />
              </div>
            </Section>
          )}
          <Properties properties={result.properties} />
          {result.measurements.length > 0 && <Measurements run={run} result={result} />}
          {attempts.length > 0 && <Attempts result={result} />}
          {cached && <Cached from={result.cached_from} />}
          {attempts.length === 0 && status === "passed" && !cached && (
            <p class="note">It passed at the first attempt, and wrote nothing.</p>
          )}
        </div>
        {!standalone && <CaseHistory run={run} result={result} />}
      </div>
    </>
  );
}

export function CaseView({ id, index }: { id: string; index: string }) {
  const overview = useOverview(id);
  const result = useGet<Case>(`runs/${id}/cases/${index}`, {}, (found) => found.confirming);
  return (
    <Await loaded={overview}>
      {(known) => (
        <Await loaded={result}>{(found) => <CasePage key={`${id} ${index}`} overview={known} result={found} />}</Await>
      )}
    </Await>
  );
}
