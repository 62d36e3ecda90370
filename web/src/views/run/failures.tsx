// What went wrong in a run: a card for each problem of a suite, and one for each cause of failures.
import { useMemo, useState } from "preact/hooks";
import type { FailedCase, Problem, Run, Site } from "../../api/types";
import { causes, type Cause } from "../../lib/causes";
import { count, plural, sentence } from "../../lib/format";
import { caseHref } from "../../lib/router";
import { failures } from "../../lib/status";
import { Bisection, coordinates, headline, place, Since, SourcePlace } from "../../parts/failure";
import { Icon } from "../../parts/icon";
import { CaseLink, Section, useFirst } from "../../parts/layout";
import { Log } from "../../parts/log";
import { MarkTag, Provisos, StatusIcon } from "../../parts/status";

const problemTitles: Partial<Record<string, string>> = {
  load: "The suite could not be loaded",
  listing: "Its cases could not be listed",
  setup: "Set-up failed",
  between: "It failed between cases",
  teardown: "It failed after its last case",
  leftover: "Processes were left running",
  corruption: "An earlier case corrupts a later one",
  selection: "Its cases could not be selected",
  regression: "A benchmark became slower",
  sanitizer: "The sanitizer made a report",
  timeout: "Its cases together took too long",
};

function ProblemCard({ problem }: { problem: Problem }) {
  const [open, setOpen] = useState(false);
  return (
    <article class="card cause is-error">
      <header>
        <StatusIcon status="error" />
        <h3>{problemTitles[problem.kind] ?? sentence(problem.kind)}</h3>
        <code class="place">{problem.suite}</code>
      </header>
      <pre class="excerpt whole">{problem.message}</pre>
      {problem.log && (
        <details onToggle={(event) => setOpen(event.currentTarget.open)}>
          <summary>
            <Icon name="chevron" /> Log
          </summary>
          {open && <Log text={problem.log} />}
        </details>
      )}
    </article>
  );
}

export function Problems({ problems }: { problems: Problem[] }) {
  const [shown, more] = useFirst(problems, 5);
  return (
    problems.length > 0 && (
      <Section title="Problems" note="They belong to no case, and fail the run">
        <div class="cards">
          {shown.map((problem, number) => (
            <ProblemCard key={number} problem={problem} />
          ))}
          {more}
        </div>
      </Section>
    )
  );
}

function ranks(numbers: number[]): string {
  return numbers.length > 0 ? `${numbers.length > 1 ? "ranks" : "rank"} ${numbers.join(", ")}` : "";
}

/** What the card's head has not said yet. */
function excerpt({ status, fault, failure, message }: FailedCase): string {
  const line = (site: Site, ...first: string[]) =>
    [...first, site.block && `block ${coordinates(site.block)}`, site.thread && `thread ${coordinates(site.thread)}`]
      .filter(Boolean)
      .join("  ·  ");
  if (status === "faulted" && fault?.block) {
    // What the device or the sanitizer said of that line, such as the text of an assertion.
    const report = place(fault) && place(failure) === place(fault) ? failure?.message.trim().split("\n")[0] : "";
    const facts = [
      ranks(fault.rank === null ? [] : [fault.rank]),
      fault.error,
      fault.address && `address ${fault.address}`,
    ];
    return [report, line(fault, ...facts)].filter(Boolean).join("\n");
  }
  if ((status === "failed" || status === "flaky") && failure?.message)
    return line(failure, ranks(failure.ranks), failure.message.trim());
  return message;
}

function CauseCard({ run, cause }: { run: number; cause: Cause }) {
  const [first] = cause;
  const { status, fault, failure } = first;
  const [shown, more] = useFirst(cause, cause.length > 4 ? 3 : 4);
  const mixed = cause.some((each) => each.standing !== first.standing);
  return (
    <article class={`card cause is-${status}`}>
      <header>
        <StatusIcon status={status} />
        <h3>
          {headline(status, fault, failure)}
          {status === "faulted" && fault?.kernel && (
            <>
              <span class="note"> in </span>
              <code>{fault.kernel}</code>
            </>
          )}
        </h3>
        <SourcePlace site={status === "faulted" && place(fault) ? fault : failure} />
        <span class="controls">
          <span class="note">{plural(cause.length, "case")}</span>
          <MarkTag mark={first.standing} />
        </span>
      </header>
      {excerpt(first) && <pre class="excerpt">{excerpt(first)}</pre>}
      <ul>
        {shown.map((failed) => (
          <li key={failed.index}>
            <CaseLink to={caseHref({ run, index: failed.index })} name={failed.name} suite={failed.suite} />
            <Since failed={failed} />
            <Provisos of={failed} />
            {mixed && <MarkTag mark={failed.standing} />}
          </li>
        ))}
      </ul>
      {more}
      {first.bisect && (
        <details>
          <summary>
            <Icon name="chevron" /> Find the commit
          </summary>
          <Bisection failed={first} />
        </details>
      )}
    </article>
  );
}

/** `partial` says that the run has more failures than were loaded. */
export function Failures({ run, failed, partial }: { run: Run; failed: FailedCase[]; partial: boolean }) {
  const all = useMemo(() => causes(failed), [failed]);
  const [shown, more] = useFirst(all, 10);
  const rest = partial ? `. The list of cases below has all ${count(failures(run))}` : "";
  return (
    failed.length > 0 && (
      <Section title="Failures" note={`${plural(failed.length, "case")}, ${plural(all.length, "cause")}${rest}`}>
        <div class="cards">
          {shown.map((cause) => (
            <CauseCard key={cause[0].cause} run={run.id} cause={cause} />
          ))}
          {more}
        </div>
      </Section>
    )
  );
}
