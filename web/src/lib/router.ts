// Where the reader is. The daemon's pages have paths of their own, and a report keeps its path after the "#".
import { useEvent } from "./events";

export type Query = Record<string, string | number | boolean | null | undefined>;

export interface Place {
  path: string;
  query: Partial<Record<string, string>>;
}

/** True in a report, which has one run and no daemon behind it. */
export const standalone = document.getElementById("data-run") !== null;

/** Empty values are left out. */
export function queryString(query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== "" && value !== null && value !== undefined);
  return given.length > 0 ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

export function href(path: string, query: Query = {}): string {
  return (standalone ? "#" : "") + path + queryString(query);
}

export const runHref = (run: number, query: Query = {}) => href(`/runs/${run}`, query);
export const caseHref = ({ run, index }: { run: number; index: number }) => href(`/runs/${run}/cases/${index}`);

function currentPlace(): Place {
  const [path = "", search] = (standalone ? location.hash.slice(1) : location.pathname + location.search).split(
    /\?(.*)/,
  );
  return { path: path.replace(/\/$/, ""), query: Object.fromEntries(new URLSearchParams(search)) };
}

export function usePlace(): Place {
  useEvent(window, "popstate");
  return currentPlace();
}

export function navigate(to: string): void {
  const from = currentPlace().path;
  history.pushState(null, "", to);
  dispatchEvent(new Event("popstate"));
  if (currentPlace().path === from) return;
  scrollTo(0, 0);
  document.querySelector("main")?.focus({ preventScroll: true });
}

/** Changes the filters of this view, without a step in the browser's history. */
export function setQuery(changes: Query): void {
  const { path, query } = currentPlace();
  history.replaceState(null, "", href(path, { ...query, ...changes }));
  dispatchEvent(new Event("popstate"));
}

/** Follows a plain click on one of our links without loading the page again. */
export function followLink(event: MouseEvent): void {
  const link = (event.target as Element).closest("a:not([download])");
  if (!link || event.button !== 0 || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  navigate(link.getAttribute("href") ?? "");
}
