// Requests to the daemon's API, or to whatever stands in for it.
import { queryString, type Query } from "../lib/router";
import type { Page } from "./types";

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }
}

export const noAnswer = () => new ApiError(0, "The daemon does not answer.");

/** A connection that is lost may never say so. */
const patienceMs = 30_000;

export async function request(method: string, path: string, headers: HeadersInit = {}): Promise<unknown> {
  const response = await fetch(`/api/v1/${path}`, { method, headers, signal: AbortSignal.timeout(patienceMs) }).catch(
    () => {
      throw noAnswer();
    },
  );
  const body: unknown = await response.json().catch(() => undefined);
  if (response.ok && (body !== undefined || response.status === 204)) return body;
  if (response.status === 401) dispatchEvent(new Event("signed-out"));
  const detail = (body as { detail?: string } | undefined)?.detail;
  throw new ApiError(response.status, detail ?? `The daemon gave no usable answer (status ${response.status}).`);
}

type Source = (path: string, query: Query) => unknown;

let source: Source = (path, query) => request("GET", path + queryString(query));

/** A report answers from the data in its own file. */
export function answerWith(other: Source): void {
  source = other;
}

export async function get<Body>(path: string, query: Query = {}): Promise<Body> {
  return (await source(path, query)) as Body;
}

/** The pages of a list as one, up to `most` items. Its `next` is set if there are more. */
export async function getAll<Item>(path: string, query: Query, most: number): Promise<Page<Item>> {
  const all: Page<Item> = { items: [], next: null };
  do {
    const page = await get<Page<Item>>(path, { ...query, limit: 1000, cursor: all.next });
    all.items = all.items.concat(page.items);
    all.next = page.next;
  } while (all.next !== null && all.items.length < most);
  return all;
}

export function asError(thrown: unknown): ApiError {
  return thrown instanceof ApiError ? thrown : new ApiError(0, String(thrown));
}
