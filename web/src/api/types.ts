// The API's types, under the names that the dashboard uses. schema.ts is generated from the API's own document.
import type * as Api from "./schema";

export type {
  Artifact,
  Attempt,
  CaseIndex as IndexPage,
  CaseState,
  ChildSpan as Child,
  Comparison,
  Device,
  Failure,
  Fault,
  Gpu,
  JoinedHost,
  MarkedFailure as FailedCase,
  PastOutcome as Outcome,
  Problem,
  Project,
  Property,
  Rerun as RerunOffer,
  Run,
  RunAndCommit as Revision,
  RunChanges as Changes,
  RunHosts as JoinedHosts,
  RunTimeline as Timeline,
  SkipGroup,
  Token as Session,
} from "./schema";

export type Status = Api.CaseResult["status"];
export type RunStatus = Api.Run["status"];
export type Purpose = Api.Attempt["purpose"];
export type Mark = Api.MarkedFailure["standing"];
export type Verdict = Api.Comparison["verdict"];
export type Phase = Api.PhaseTime["phase"];
export type Dim3 = number[];

export interface Page<Item> {
  items: Item[];
  next: string | null;
}

export type Named = Pick<Api.CaseInRun, "suite" | "name">;

/** Where to find one result. */
export type Result = Pick<Api.CaseInRun, "run" | "index">;

/** A line of source, and the thread that was there. */
export type Site = Pick<Api.Failure, "file" | "line" | "block" | "thread">;

/** The API allows null for any real number, since JSON has no infinity. These are finite. */
type Finite<Type> = {
  [Key in keyof Type]: Key extends "untested"
    ? Type[Key]
    : Type[Key] extends number | null
      ? number
      : Type[Key] extends (number | null)[]
        ? number[]
        : Type[Key];
};

type With<Type, Members> = Omit<Type, keyof Members> & Members;

export type Measurement = Finite<Api.Measurement>;
export type Case = With<Api.CaseResult, { measurements: Measurement[] }>;
export type History = Finite<Api.CaseRecord>;
export type RankedCase = Finite<Api.RankedCase>;
export type Series = Finite<Api.Series>;
export type TrendPoint = Finite<Api.TrendPoint>;
export type Step = Finite<Api.Step>;
export type Trend = With<Api.Trend, { series: Series; points: TrendPoint[]; steps: Step[] }>;
