// Every execution of a case, each with its log.
import { useState } from "preact/hooks";
import type { Attempt, Case } from "../../api/types";
import { bytes, plural, seconds } from "../../lib/format";
import { purposes } from "../../lib/purposes";
import { Icon } from "../../parts/icon";
import { Facts, Section, useFirst } from "../../parts/layout";
import { Log } from "../../parts/log";
import { StatusLabel } from "../../parts/status";
import { Artifacts } from "./artifacts";
import { Evidence, Notes } from "./evidence";

function AttemptBody({ attempt, result, deciding }: { attempt: Attempt; result: Case; deciding: boolean }) {
  return (
    <div class="attempt-body">
      <Facts
        facts={{
          Child: `#${attempt.child}`,
          Started: `${seconds(attempt.started_s)} into the run`,
          GPU: attempt.device !== null && `${attempt.device}${attempt.started_cuda ? ", in a new context" : ""}`,
          "GPU memory": attempt.gpu_memory_bytes > 0 && bytes(attempt.gpu_memory_bytes),
          Signal: attempt.signal,
          "Exit code": attempt.exit_code?.toString(),
        }}
      />
      {!deciding && <Evidence outcome={attempt} omitted={attempt.omitted_failures} />}
      <Notes notes={attempt.notes.filter((note) => !result.notes.includes(note))} />
      {attempt.stack && (
        <pre class="excerpt whole" aria-label="Stack">
          {attempt.stack.trim()}
        </pre>
      )}
      <Artifacts artifacts={attempt.artifacts} />
      {attempt.log.trim() ? <Log text={attempt.log} /> : <p class="note">It wrote nothing.</p>}
    </div>
  );
}

function AttemptRow({ attempt, result }: { attempt: Attempt; result: Case }) {
  const deciding = attempt === result.attempts[result.deciding_attempt];
  const [open, setOpen] = useState(deciding);
  const { name, why } = purposes[attempt.purpose];
  return (
    <details class="attempt" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        <StatusLabel status={attempt.status} />
        <span class="purpose">
          <b>{name}</b> <span class="note wide">{why}</span>
        </span>
        {deciding && result.attempts.length > 1 && <span class="tag">Verdict</span>}
        <span class="number">{seconds(attempt.duration_s)}</span>
      </summary>
      {open && <AttemptBody attempt={attempt} result={result} deciding={deciding} />}
    </details>
  );
}

export function Attempts({ result }: { result: Case }) {
  const [shown, more] = useFirst(result.attempts, 20);
  return (
    <Section title="Attempts" note={plural(result.attempts.length, "execution")}>
      <div class="card">
        {shown.map((attempt, number) => (
          <AttemptRow key={number} attempt={attempt} result={result} />
        ))}
        {more}
      </div>
    </Section>
  );
}
