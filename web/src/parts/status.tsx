// A status as an icon with its word, and many statuses as a bar or a strip.
import type { Mark, Run, RunStatus, Status, Verdict } from "../api/types";
import { count, sentence, words } from "../lib/format";
import { decided, statuses } from "../lib/status";
import { Icon } from "./icon";

interface Props {
  status: Status | RunStatus | Verdict | "cached";
}

export const statusWord = (status: Props["status"]) => sentence(words(status));

export function StatusLabel({ status, pill }: Props & { pill?: boolean }) {
  return (
    <span class={`status is-${status} ${pill ? "pill" : ""}`}>
      <Icon name={status} />
      <span class="word">{statusWord(status)}</span>
    </span>
  );
}

export function StatusIcon({ status }: Props) {
  return (
    <span class={`status is-${status}`} role="img" aria-label={statusWord(status)} title={statusWord(status)}>
      <Icon name={status} />
    </span>
  );
}

/** The tags of a failure that is still being confirmed, or is in quarantine. */
export function Provisos({ of: { confirming, quarantined } }: { of: { confirming: boolean; quarantined: boolean } }) {
  return (
    <>
      {confirming && (
        <span class="tag busy" title="It is being run again, and may yet turn out otherwise">
          <Icon name="running" /> Being confirmed
        </span>
      )}
      {quarantined && (
        <span class="tag" title="If it goes wrong, that does not fail the run">
          Quarantined
        </span>
      )}
    </>
  );
}

export const MarkTag = ({ mark }: { mark: Mark }) => <span class={`tag mark-${mark}`}>{sentence(mark)}</span>;

/** The counts always stand beside it as text. */
export function CountsBar({ run }: { run: Run }) {
  const waiting = run.total - decided(run);
  return (
    <div class="counts-bar" aria-hidden="true">
      {statuses.map(
        (status) =>
          run.counts[status] > 0 && <i key={status} class={`is-${status}`} style={{ flexGrow: run.counts[status] }} />,
      )}
      {(waiting > 0 || run.total === 0) && <i style={{ flexGrow: Math.max(1, waiting) }} />}
    </div>
  );
}

/** Oldest first. */
export function StatusStrip({ all }: { all: Status[] }) {
  const tally = statuses.map((status) => [all.filter((each) => each === status).length, status] as const);
  const label = tally.flatMap(([number, status]) => (number > 0 ? `${count(number)} ${words(status)}` : [])).join(", ");
  return (
    <span class="strip small" role="img" aria-label={label} title={label}>
      {all.map((status, place) => (
        <span key={place} class={`cell is-${status}`}>
          {status !== "passed" && <Icon name={status} />}
        </span>
      ))}
    </span>
  );
}
