// Groups a run's failures by what caused them.
import type { FailedCase, Mark } from "../api/types";
import { groupBy } from "./lists";

/** The cases of one cause, the most pressing first. */
export type Cause = [FailedCase, ...FailedCase[]];

const marks: Mark[] = ["new", "recurring", "flaky"];
const urgency = ({ standing, quarantined }: FailedCase) => marks.indexOf(standing) + (quarantined ? marks.length : 0);
const byMark = (one: FailedCase, other: FailedCase) => urgency(one) - urgency(other);

/** New causes come first, then recurring, flaky and quarantined ones. Within each kind, those with most cases lead. */
export function causes(failed: FailedCase[]): Cause[] {
  const ordered = failed.toSorted((one, other) => byMark(one, other) || one.index - other.index);
  return [...groupBy(ordered, (each) => each.cause).values()].sort(
    (one, other) => byMark(one[0], other[0]) || other.length - one.length,
  );
}
