// The fault, the assertions and the notes of a verdict or of one attempt.
import type { Attempt, Failure, Fault } from "../../api/types";
import { plural, sentence } from "../../lib/format";
import { isFailure } from "../../lib/status";
import { coordinates, headline, place } from "../../parts/failure";
import { Facts, useFirst } from "../../parts/layout";
import { StatusIcon } from "../../parts/status";

const code = (text: string) => text && <code>{text}</code>;

/** `reports` are what the sanitizer or the device said of this very place. */
function FaultCard({ fault, message, reports }: { fault: Fault; message: string; reports: Failure[] }) {
  // The first line of the message mostly repeats the facts above it.
  const [first, ...rest] = message.split("\n");
  const remark = place(fault) || first === `${fault.kind} (${fault.error})` ? rest.join("\n") : message;
  return (
    <article class="card cause is-faulted">
      <header>
        <StatusIcon status="faulted" />
        <h3>{headline("faulted", fault, null)}</h3>
        {fault.error && (
          <code class="place">
            {fault.error} ({fault.code})
          </code>
        )}
      </header>
      <Facts facts={{ Rank: fault.rank?.toString(), Program: code(fault.program), Device: fault.device?.toString() }} />
      <Facts facts={{ Kernel: code(fault.kernel), Source: code(place(fault)) }} />
      <Facts
        facts={{
          Block: code(coordinates(fault.block)),
          Thread: code(coordinates(fault.thread)),
          Address: code(fault.address),
        }}
      />
      {reports.map((report, number) => (
        <pre key={number} class="excerpt whole">
          {report.message.trim()}
        </pre>
      ))}
      {remark && <p class="note remark">{sentence(remark)}</p>}
    </article>
  );
}

function FailureCard({ failure }: { failure: Failure }) {
  return (
    <article class="card cause is-failed">
      <header>
        <StatusIcon status="failed" />
        <h3>{headline("failed", null, failure)}</h3>
        {place(failure) && <code class="place">{place(failure)}</code>}
      </header>
      <Facts
        facts={{
          [failure.ranks.length > 1 ? "Ranks" : "Rank"]: failure.ranks.join(", "),
          Expression: code(failure.expression),
          Values: code(failure.values),
          Block: code(coordinates(failure.block)),
          Thread: code(coordinates(failure.thread)),
        }}
      />
      {failure.message && <pre class="excerpt whole">{failure.message.trim()}</pre>}
    </article>
  );
}

type Outcome = Pick<Attempt, "status" | "message" | "fault" | "failures">;

export function Evidence({
  outcome: { status, message, fault, failures },
  omitted,
}: {
  outcome: Outcome;
  omitted: number;
}) {
  const reports = failures
    .filter((each) => status === "faulted" && place(fault) && place(each) === place(fault))
    .slice(0, 1);
  // A crash or a hang has a failure that only says where its stack was.
  const site =
    status === "crashed" || status === "timed_out" ? failures.find((each) => each.message === message) : undefined;
  const [shown, more] = useFirst(
    failures.filter((each) => !reports.includes(each) && each !== site),
    3,
  );
  const told = (status === "faulted" && fault) || ((status === "failed" || status === "flaky") && failures.length > 0);
  return (
    <>
      {!told && (message || isFailure(status)) && (
        <article class={`card cause is-${status}`}>
          {isFailure(status) && (
            <header>
              <StatusIcon status={status} />
              <h3>{headline(status, null, null)}</h3>
              {site && place(site) && <code class="place">{place(site)}</code>}
            </header>
          )}
          {message && (site || !failures.some((each) => each.message === message)) && (
            <pre class="excerpt whole">{message}</pre>
          )}
        </article>
      )}
      {fault && status === "faulted" && <FaultCard fault={fault} message={message} reports={reports} />}
      {shown.map((failure, number) => (
        <FailureCard key={number} failure={failure} />
      ))}
      {more}
      {fault && status !== "faulted" && <FaultCard fault={fault} message="" reports={[]} />}
      {omitted > 0 && (
        <p class="note">{plural(omitted, "more failure")} came after these, and only their count was kept.</p>
      )}
    </>
  );
}

export function Stack({ stack }: { stack: string }) {
  return (
    stack && (
      <article class="card cause">
        <header>
          <h3>Stack</h3>
          <span class="note">innermost first</span>
        </header>
        <pre class="excerpt whole stack" role="group" aria-label="Stack">
          {stack
            .trim()
            .split("\n")
            .map((frame, depth) => (
              <span key={depth}>{frame + "\n"}</span>
            ))}
        </pre>
      </article>
    )
  );
}

export function Notes({ notes }: { notes: string[] }) {
  return (
    notes.length > 0 && (
      <ul class="notes">
        {notes.map((note, number) => (
          <li key={number}>{sentence(note)}</li>
        ))}
      </ul>
    )
  );
}
