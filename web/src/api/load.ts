// Hooks that load data, and keep it current while it can change.
import { useLayoutEffect, useState } from "preact/hooks";
import { queryString, type Query } from "../lib/router";
import { asError, get, noAnswer, type ApiError } from "./client";

export interface Loaded<Data> {
  data?: Data;
  error?: ApiError;
  reload: () => void;
}

/** Whether the data can still change. */
type Live<Data> = boolean | ((data: Data) => boolean);

const pollMs = 1000;
const retryMs = 3000;
const longestPauseMs = 5000;
const overdueMs = 5000;
const mostRemembered = 24;

/** Going back shows a page at once, which also lets the browser restore its scroll position. */
const remembered = new Map<string, unknown>();

function remember(key: string, data: unknown): void {
  remembered.delete(key);
  remembered.set(key, data);
  for (const oldest of remembered.keys()) {
    if (remembered.size > mostRemembered) remembered.delete(oldest);
  }
}

export function forgetAll(): void {
  remembered.clear();
}

/** `key` names the data. `load` gets what it gave last for that key. */
export function useLoad<Data>(
  key: string,
  load: (last?: Data) => Promise<Data>,
  live: Live<Data> = false,
  pauseMs = pollMs,
): Loaded<Data> {
  const [state, setState] = useState<{ key: string; data?: Data; error?: ApiError }>();
  const [round, setRound] = useState(0);
  const known = state?.key === key ? state : { data: remembered.get(key) as Data | undefined };

  // A layout effect starts the request a frame sooner.
  useLayoutEffect(() => {
    let { data } = known;
    let wanted = true;
    let timer = 0;
    // A hidden page gets no frames, and so stops asking.
    const later = (ms: number) => (timer = window.setTimeout(() => requestAnimationFrame(() => void step()), ms));
    async function step() {
      if (!wanted) return;
      let error: ApiError | undefined;
      const start = performance.now();
      // A daemon that has stalled gives no error, and what it last said must not pass for news.
      if (data !== undefined) timer = window.setTimeout(() => setState({ key, data, error: noAnswer() }), overdueMs);
      try {
        data = await load(data);
      } catch (thrown) {
        error = asError(thrown);
      }
      clearTimeout(timer);
      if (!wanted) return;
      remember(key, data);
      setState({ key, data, error });
      if (error) {
        if (error.status === 0 || error.status >= 500) later(retryMs);
      } else if (typeof live === "function" ? live(data as Data) : live) {
        // What is slow to answer is asked for less often.
        later(Math.max(pauseMs, Math.min(longestPauseMs, 4 * (performance.now() - start))));
      }
    }
    void step();
    return () => {
      wanted = false;
      clearTimeout(timer);
    };
  }, [key, live === true, round]);

  return { ...known, reload: () => setRound((count) => count + 1) };
}

export function useGet<Data>(
  path: string,
  query: Query = {},
  live: Live<Data> = false,
  pauseMs?: number,
): Loaded<Data> {
  return useLoad(path + queryString(query), () => get<Data>(path, query), live, pauseMs);
}
