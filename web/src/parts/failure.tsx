// The words for what went wrong, where, and since when.
import type { Dim3, FailedCase, Failure, Fault, Revision, Site, Status } from "../api/types";
import { plural, sentence, shortCommit } from "../lib/format";
import { runHref, standalone } from "../lib/router";
import { Command } from "./controls";

export function headline(status: Status, fault: Fault | null, failure: Failure | null): string {
  if (status === "flaky") return "Failed, then passed";
  if (status === "crashed") return "The process crashed";
  if (status === "timed_out") return "Timed out";
  if (status === "faulted") return sentence(fault?.kind || "device fault");
  // A failure can also be an exception, or a finding of the sanitizer's.
  if (failure?.expression) return "Assertion failed";
  return place(failure) ? "Failed at" : "Failed";
}

/** Empty if it is not known, as for an exception. */
export const place = (site: Site | null) => (site?.file && site.line > 0 ? `${site.file}:${site.line}` : "");

export const coordinates = (dim: Dim3 | null) => (dim ? `(${dim.join(", ")})` : "");

/** Where there is little room, the folders are cut and the file's name stays. */
export function SourcePlace({ site }: { site: Site | null }) {
  const whole = place(site);
  const parts = whole.split("/");
  const name = parts.pop();
  return (
    whole && (
      <code class="place" title={whole}>
        <span>
          {parts.length > 2 && "…/"}
          {parts.slice(-2).map((folder) => `${folder}/`)}
        </span>
        {name}
      </code>
    )
  );
}

export function RevisionLink({
  revision: { run, commit, pruned },
}: {
  revision: Omit<Revision, "pruned"> & { pruned?: boolean };
}) {
  const label = commit ? <code>{shortCommit(commit)}</code> : `run ${run}`;
  return standalone || pruned ? (
    <span title={pruned ? `Run ${run}, which has been pruned` : undefined}>{label}</span>
  ) : (
    <a href={runHref(run)} title={`Run ${run}`}>
      {label}
    </a>
  );
}

export function Since({ failed: { standing, first_bad, last_good, untested, bisect } }: { failed: FailedCase }) {
  if (standing === "flaky") return null;
  return (
    <span class="since">
      {standing === "recurring" && (
        <span>
          first bad <RevisionLink revision={first_bad} />
        </span>
      )}
      {last_good ? (
        <span>
          last good <RevisionLink revision={last_good} />
        </span>
      ) : (
        <span title="Among the runs that this one is measured against, on its model of GPU">no earlier pass</span>
      )}
      {bisect && (
        <span>{untested === null ? "perhaps commits between" : `${plural(untested, "commit")} between not run`}</span>
      )}
    </span>
  );
}

/** The runs of the command report to this daemon, and so narrow the range here. */
export function Bisection({ failed: { first_bad, last_good, bisect } }: { failed: FailedCase }) {
  const run = " gpu-testd run";
  return (
    <div class="cards">
      <p class="note">
        It broke after {last_good && <RevisionLink revision={last_good} />}, and no later than{" "}
        <RevisionLink revision={first_bad} />. Run this at the top of a clean checkout.
      </p>
      <Command text={standalone ? bisect : bisect.replace(run, `${run} --report-to ${location.origin}`)} />
    </div>
  );
}
