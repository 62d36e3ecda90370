// Lays a run's children out in rows, so that none overlap.
import type { Child, Phase, Problem, Status } from "../api/types";
import { groupBy, most } from "./lists";
import { isFailure } from "./status";

export interface JudgedChild extends Child {
  /** How it went: as its worst case did, unless its process came to a worse end. */
  fate: Status;
}

/** One child, or several neighbours that are each too short to see. */
export interface Bar {
  started: number;
  ended: number;
  children: number;
  /** The first that went wrong, or else the first. */
  shown: JudgedChild;
}

export interface Lane {
  host: string;
  device: number | null;
  rows: Bar[][];
}

/** It bounds what is drawn, however many children there are. */
const mostBarsInRow = 300;

function fateOf({ end, status, exit_code }: Child, hasProblem: boolean): Status {
  if (end === "faulted" || end === "crashed" || end === "timed_out") return end;
  if (isFailure(status)) return status;
  if (end === "stopped") return "not_run";
  // An exit code alone may be a declared one, or pytest's for cases that failed in other children.
  return exit_code && hasProblem && status === "passed" ? "failed" : "passed";
}

export function judged(children: Child[], problems: Problem[]): JudgedChild[] {
  const troubled = new Set(problems.map(({ suite }) => suite));
  return children.map((child) => ({ ...child, fate: fateOf(child, troubled.has(child.suite)) }));
}

/** The stretches of a child's life that lie outside its cases. */
export function stretches(child: Child): { phase: Phase; from: number; to: number }[] {
  if (child.purpose === "closing") return [{ phase: "teardown", from: child.started_s, to: child.ended_s }];
  const exiting = child.exiting_s ?? child.ended_s;
  const first = child.first_case_s ?? exiting;
  const ready = Math.min(child.ready_s ?? first, first);
  const last = child.first_case_s === null ? exiting : (child.last_case_s ?? child.ended_s);
  const all = [
    { phase: "start", from: child.started_s, to: ready },
    { phase: "setup", from: ready, to: first },
    { phase: "teardown", from: last, to: exiting },
    { phase: "exit", from: Math.max(last, exiting), to: child.ended_s },
  ] as const;
  return all.filter(({ from, to }) => to > from);
}

const began = (child: Child) => Math.max(0, child.started_s - child.waited_s);

function pack(children: JudgedChild[], shortest: number): Bar[][] {
  const rows: Bar[][] = [];
  for (const child of children.toSorted((one, other) => began(one) - began(other))) {
    let row = rows.find((bars) => (bars.at(-1)?.ended ?? 0) <= began(child));
    if (!row) rows.push((row = []));
    const last = row.at(-1);
    if (last && child.ended_s - last.started < shortest) {
      last.ended = child.ended_s;
      last.children++;
      if (isFailure(child.fate) && !isFailure(last.shown.fate)) last.shown = child;
    } else {
      row.push({ started: child.started_s, ended: child.ended_s, children: 1, shown: child });
    }
  }
  return rows;
}

/** A lane for each GPU of each host, and a last one there for the children that used none. */
export function lanes(children: JudgedChild[]): Lane[] {
  const shortest = most(children.map((child) => child.ended_s)) / mostBarsInRow;
  return [...groupBy(children, (child) => `${child.device} ${child.host}`).values()]
    .map((own) => ({ host: own[0].host, device: own[0].device, rows: pack(own, shortest) }))
    .sort(
      (one, other) =>
        Number(one.host > other.host) - Number(one.host < other.host) ||
        (one.device ?? Infinity) - (other.device ?? Infinity),
    );
}

/** Round moments from 0 to `end`. */
export function marks(end: number): number[] {
  const power = 10 ** Math.floor(Math.log10(end / 5));
  const clock = [15, 30, 60, 120, 300, 600, 1200, 1800, 3600].find((each) => end > 60 && end / each <= 6);
  const step = clock ?? [1, 2, 5].map((factor) => factor * power).find((each) => end / each <= 6) ?? power * 10;
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, place) => place * step);
}
