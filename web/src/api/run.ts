// A run and its cases, kept current while it runs. Names and verdicts are all loaded, to be searched in the browser.
import { useRef } from "preact/hooks";
import { decided, failures, isLive } from "../lib/status";
import { get, getAll } from "./client";
import { useLoad, type Loaded } from "./load";
import type { FailedCase, IndexPage, Page, Run, Status } from "./types";

export interface CaseRow {
  index: number;
  suite: string;
  name: string;
  status: Status;
  duration: number;
  /** Why it was skipped or not run. */
  reason?: string;
  /** For a cached case: the run in which it passed, or null if this store never had that. */
  cachedFrom?: number | null;
}

/** What the first screen of a run needs. Its size does not grow with the run's. */
export interface Overview {
  run: Run;
  failed: Page<FailedCase>;
  firstRows: CaseRow[];
  /** Grows whenever a verdict may have taken the place of another. */
  revision: number;
}

const firstRowCount = 200;
const pageSize = 10_000;

/** Only this many are loaded and grouped by cause. The list of cases has the rest. */
const mostFailures = 5000;

export function rowsOf({ suites, items, reasons, cached }: IndexPage): CaseRow[] {
  const reasonOf = new Map(reasons.flatMap(({ text, cases }) => cases.map((index) => [index, text])));
  const voucherOf = new Map(cached.flatMap(({ run, cases }) => cases.map((index) => [index, run])));
  return items.map(([index, suite, name, status, duration]) => ({
    index,
    suite: suites[suite] ?? "",
    name,
    status,
    duration,
    reason: reasonOf.get(index),
    cachedFrom: voucherOf.get(index),
  }));
}

/** A cursor counts results, so all missing pages can be asked for at once. */
async function extended(run: Run, known: CaseRow[], most: number): Promise<CaseRow[]> {
  const end = Math.min(most, decided(run));
  const pages: Promise<CaseRow[]>[] = [];
  for (let cursor = known.length; cursor < end; cursor += pageSize) {
    const limit = Math.min(pageSize, end - cursor);
    pages.push(get<IndexPage>(`runs/${run.id}/index`, { cursor: cursor || null, limit }).then(rowsOf));
  }
  if (pages.length === 0) return known;
  return known.concat(...(await Promise.all(pages))).sort((one, other) => one.index - other.index);
}

async function loadOverview(id: string, before?: Overview): Promise<Overview> {
  const run = await get<Run>(`runs/${id}`);
  // Once a run is over, other runs can change its marks, and a retry its results.
  const last = before?.run.uid === run.uid && isLive(before.run) && isLive(run) ? before : undefined;
  const known = last?.failed ?? { items: [], next: null };
  const open = known.items.filter((each) => each.confirming);
  const current = open.length === 0 && (known.items.length >= failures(run) || known.next !== null);
  const [failed, firstRows] = await Promise.all([
    current ? known : getAll<FailedCase>(`runs/${id}/failures`, {}, mostFailures),
    extended(run, open.length === 0 ? (last?.firstRows ?? []) : [], firstRowCount),
  ]);
  const stillOpen = new Set(failed.items.filter((each) => each.confirming).map((each) => each.index));
  const settled = open.some((each) => !stillOpen.has(each.index));
  const changed = before !== undefined && !last && JSON.stringify(before.run.counts) !== JSON.stringify(run.counts);
  return { run, failed, firstRows, revision: (before?.revision ?? 0) + Number(settled || changed) };
}

export function useOverview(id: string): Loaded<Overview> {
  return useLoad<Overview>(
    `overview ${id}`,
    (last) => loadOverview(id, last),
    ({ run }) => isLive(run),
  );
}

const afterPaint = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));

/** Every case, in listing order. They are asked for once the first screen is drawn, so as not to delay it. */
export function useCaseRows({ run, firstRows, revision }: Overview): Loaded<CaseRow[]> {
  const latest = useRef(run);
  latest.current = run;
  const load = (known = firstRows) => afterPaint().then(() => extended(latest.current, known, Infinity));
  const loaded = useLoad(`rows ${run.uid} ${revision}`, load, isLive(run));
  return decided(run) <= firstRows.length ? { ...loaded, data: firstRows } : loaded;
}
