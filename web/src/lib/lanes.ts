// Lays a run's children out in rows, so that none overlap.
import type { Child } from "../api/types";
import { groupBy, most } from "./lists";
import { isFailure } from "./status";

/** One child, or several neighbours that are each too short to see. */
export interface Bar {
  started: number;
  ended: number;
  children: number;
  /** The first that went wrong, or else the first. */
  shown: Child;
}

export interface Lane {
  device: number | null;
  rows: Bar[][];
}

/** It bounds what is drawn, however many children there are. */
const mostBarsInRow = 300;

function pack(children: Child[], shortest: number): Bar[][] {
  const rows: Bar[][] = [];
  for (const child of children.toSorted((one, other) => one.started_s - other.started_s)) {
    let row = rows.find((bars) => (bars.at(-1)?.ended ?? 0) <= child.started_s);
    if (!row) rows.push((row = []));
    const last = row.at(-1);
    if (last && child.ended_s - last.started < shortest) {
      last.ended = child.ended_s;
      last.children++;
      if (isFailure(child.status) && !isFailure(last.shown.status)) last.shown = child;
    } else {
      row.push({ started: child.started_s, ended: child.ended_s, children: 1, shown: child });
    }
  }
  return rows;
}

/** A lane for each GPU, and last one for the children that used none. */
export function lanes(children: Child[]): Lane[] {
  const shortest = most(children.map((child) => child.ended_s)) / mostBarsInRow;
  return [...groupBy(children, (child) => child.device)]
    .map(([device, own]) => ({ device, rows: pack(own, shortest) }))
    .sort((one, other) => (one.device ?? Infinity) - (other.device ?? Infinity));
}

/** Round moments from 0 to `end`. */
export function marks(end: number): number[] {
  const power = 10 ** Math.floor(Math.log10(end / 5));
  const clock = [15, 30, 60, 120, 300, 600, 1200, 1800, 3600].find((each) => end > 60 && end / each <= 6);
  const step = clock ?? [1, 2, 5].map((factor) => factor * power).find((each) => end / each <= 6) ?? power * 10;
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, place) => place * step);
}
