// Every execution of a case, each with its log.
import { useState } from "preact/hooks";
import type { Attempt, Case } from "../../api/types";
import { baseName, bytes, plural, seconds } from "../../lib/format";
import { purposes } from "../../lib/purposes";
import { isFailure } from "../../lib/status";
import { place } from "../../parts/failure";
import { Icon } from "../../parts/icon";
import { Facts, Section, useFirst } from "../../parts/layout";
import { Log } from "../../parts/log";
import { StatusLabel } from "../../parts/status";
import { Artifacts } from "./artifacts";
import { Evidence, Notes, Stack } from "./evidence";

/** What a log is likely to say where the case went wrong. */
function signsOfFailure({ failures: [first] }: Attempt): string[] {
  if (!first) return [];
  return [
    baseName(place(first)),
    ...first.message
      .split("\n")
      .map((line) => line.trim())
      .filter((line) => line.length > 7),
  ];
}

function AttemptBody({ attempt, result, deciding }: { attempt: Attempt; result: Case; deciding: boolean }) {
  return (
    <div class="attempt-body">
      <Facts
        facts={{
          Child: `#${attempt.child}`,
          Host: attempt.host,
          Started: `at ${seconds(attempt.started_s)} on the timeline`,
          GPU: attempt.device !== null && `${attempt.device}${attempt.started_cuda ? ", in a new context" : ""}`,
          "GPU memory": attempt.gpu_memory_bytes > 0 && bytes(attempt.gpu_memory_bytes),
          Signal: attempt.signal,
          "Exit code": attempt.exit_code?.toString(),
        }}
      />
      {!deciding && <Evidence outcome={attempt} omitted={attempt.omitted_failures} />}
      <Notes notes={attempt.notes.filter((note) => !result.notes.includes(note))} />
      {!deciding && <Stack stack={attempt.stack} />}
      {!deciding && <Artifacts artifacts={attempt.artifacts} />}
      {attempt.log.trim() ? (
        <Log text={attempt.log} signs={signsOfFailure(attempt)} />
      ) : (
        <p class="note">It wrote nothing.</p>
      )}
    </div>
  );
}

function AttemptRow({ attempt, number, result }: { attempt: Attempt; number: number; result: Case }) {
  const deciding = attempt === result.attempts[result.deciding_attempt];
  const [open, setOpen] = useState(deciding);
  const { name, why } = purposes[attempt.purpose];
  return (
    <details class="attempt" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <Icon name="chevron" />
        <StatusLabel status={attempt.status} />
        <span class="purpose">
          <b>{attempt.purpose === "first" && number > 0 ? `Execution ${number + 1}` : name}</b>{" "}
          <span class="note wide">{why}</span>
        </span>
        {deciding && result.attempts.length > 1 && <span class="tag">Verdict</span>}
        <span class="number">{seconds(attempt.duration_s)}</span>
      </summary>
      {open && <AttemptBody attempt={attempt} result={result} deciding={deciding} />}
    </details>
  );
}

export function Attempts({ result }: { result: Case }) {
  const first = 20;
  const all = [...result.attempts.entries()];
  // Among many rounds, the verdict's and those that went wrong must not be the hidden ones.
  const weight = ([number, { status }]: [number, Attempt]) =>
    number === result.deciding_attempt ? 2 : Number(isFailure(status));
  const sorted = all.length > first;
  const [shown, more] = useFirst(sorted ? all.toSorted((one, other) => weight(other) - weight(one)) : all, first);
  return (
    <Section
      title="Attempts"
      note={plural(all.length, "execution") + (sorted ? ", the verdict and the failures first" : "")}
    >
      <div class="card">
        {shown.map(([number, attempt]) => (
          <AttemptRow key={number} number={number} attempt={attempt} result={result} />
        ))}
        {more}
      </div>
    </Section>
  );
}
