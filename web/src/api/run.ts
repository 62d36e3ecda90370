// A run and its cases, kept current while it runs. Names and verdicts are all loaded, to be searched in the browser.
import { useRef } from "preact/hooks";
import { get, getAll } from "./client";
import { useGet, useLoad, type Loaded } from "./load";
import type { FailedCase, IndexPage, Page, Run, Status } from "./types";
import { decided, isLive } from "../lib/status";

export interface CaseRow {
  index: number;
  suite: string;
  name: string;
  status: Status;
  duration: number;
}

const pageSize = 10_000;

export function rowsOf({ suites, items }: IndexPage): CaseRow[] {
  return items.map(([index, suite, name, status, duration]) => ({
    index,
    suite: suites[suite] ?? "",
    name,
    status,
    duration,
  }));
}

/** Verdicts are only ever added, and a cursor counts them, so all missing pages can be asked for at once. */
async function extended(run: Run, known: CaseRow[]): Promise<CaseRow[]> {
  const pages: Promise<CaseRow[]>[] = [];
  for (let cursor = known.length; cursor < decided(run); cursor += pageSize) {
    const limit = Math.min(pageSize, decided(run) - cursor);
    pages.push(get<IndexPage>(`runs/${run.id}/index`, { cursor: cursor || null, limit }).then(rowsOf));
  }
  if (pages.length === 0) return known;
  return known.concat(...(await Promise.all(pages))).sort((one, other) => one.index - other.index);
}

/** In listing order. */
export function useCaseRows(run: Run): Loaded<CaseRow[]> {
  const latest = useRef(run);
  latest.current = run;
  return useLoad(`rows ${run.uid}`, (known = []) => extended(latest.current, known), isLive(run));
}

/** Groups of more failures than this would say nothing new. */
const mostFailures = 5000;

export function useFailures(run: Run): Loaded<Page<FailedCase>> {
  const load = () => getAll<FailedCase>(`runs/${run.id}/failures`, {}, mostFailures);
  return useLoad(`failures ${run.uid}`, load, isLive(run));
}

export const useRun = (id: number | string) => useGet<Run>(`runs/${id}`, {}, isLive);
