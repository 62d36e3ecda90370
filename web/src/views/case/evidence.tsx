// The fault, the assertions and the notes of a verdict or of one attempt.
import type { Attempt, Failure, Fault } from "../../api/types";
import { plural, sentence } from "../../lib/format";
import { isFailure } from "../../lib/status";
import { coordinates, headline, place } from "../../parts/failure";
import { Facts, useFirst } from "../../parts/layout";
import { StatusIcon } from "../../parts/status";

const code = (text: string) => text && <code>{text}</code>;

function FaultCard({ fault, message }: { fault: Fault; message: string }) {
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
      <Facts facts={{ Kernel: code(fault.kernel), Source: code(place(fault)) }} />
      <Facts
        facts={{
          Block: code(coordinates(fault.block)),
          Thread: code(coordinates(fault.thread)),
          Address: code(fault.address),
        }}
      />
      {message && message !== fault.kind && <p class="note remark">{sentence(message)}</p>}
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
  const [shown, more] = useFirst(failures, 3);
  const told = (status === "faulted" && fault) || (status === "failed" && failures.length > 0);
  return (
    <>
      {!told && (message || isFailure(status)) && (
        <article class={`card cause is-${status}`}>
          {isFailure(status) && (
            <header>
              <StatusIcon status={status} />
              <h3>{headline(status, null, null)}</h3>
            </header>
          )}
          {message && !failures.some((each) => each.message === message) && <pre class="excerpt whole">{message}</pre>}
        </article>
      )}
      {fault && <FaultCard fault={fault} message={status === "faulted" ? message : ""} />}
      {shown.map((failure, number) => (
        <FailureCard key={number} failure={failure} />
      ))}
      {more}
      {omitted > 0 && (
        <p class="note">{plural(omitted, "more failure")} came after these, and only their count was kept.</p>
      )}
    </>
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
