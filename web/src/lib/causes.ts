// Groups a run's failures by what caused them.
import type { FailedCase, Mark } from "../api/types";
import { groupBy } from "./lists";

/** The cases of one cause, the most pressing first. */
export type Cause = [FailedCase, ...FailedCase[]];

const marks: Mark[] = ["new", "recurring", "flaky"];
const byMark = (one: FailedCase, other: FailedCase) => marks.indexOf(one.standing) - marks.indexOf(other.standing);

/** New causes come first and flaky ones last, and of those alike the widest. */
export function causes(failed: FailedCase[]): Cause[] {
  const ordered = failed.toSorted((one, other) => byMark(one, other) || one.index - other.index);
  return [...groupBy(ordered, (each) => each.cause).values()].sort(
    (one, other) => byMark(one[0], other[0]) || other.length - one.length,
  );
}
