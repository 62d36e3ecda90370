// Finds a benchmark's axes in the names of its states.
import { distinct, groupBy, least, most } from "./lists";

export interface Family<State> {
  suite: string;
  name: string;
  states: { state: State; axes: Map<string, string> }[];
  /** The axes that a plot can have along its foot, the one with most values first. */
  numericAxes: string[];
}

/** Reads "copy T=int Bytes=2^12" (gputest and nvbench) and "BM_copy/4096/threads:2" (Google Benchmark). */
export function parseState(name: string): { family: string; axes: Map<string, string> } {
  const [family = "", ...named] = name.split(/ (?=[^ =]+=)/);
  if (named.length > 0)
    return { family, axes: new Map(named.map((axis) => axis.split(/=(.*)/s, 2) as [string, string])) };

  const axes = new Map<string, string>();
  const rest = name.split("/").filter((part, place) => {
    const [, key, value] = (place > 0 && /^(?:(\w+):)?(-?\d+(?:\.\d+)?)$/.exec(part)) || [];
    if (value !== undefined) axes.set(key ?? `argument ${axes.size + 1}`, value);
    return value === undefined;
  });
  return { family: rest.join("/"), axes };
}

/** NaN for a value that is no number. */
export function axisNumber(value = ""): number {
  const number = value.startsWith("2^") ? 2 ** Number(value.slice(2)) : Number(value);
  return value.trim() !== "" && Number.isFinite(number) ? number : NaN;
}

export function families<State extends { suite: string; name: string }>(all: State[]): Family<State>[] {
  const parsed = all.map((state) => ({ state, ...parseState(state.name) }));
  return [...groupBy(parsed, (each) => `${each.state.suite}\n${each.family}`).values()].map((states) => {
    const values = (axis: string) => distinct(states.map(({ axes }) => axisNumber(axes.get(axis))));
    const numericAxes = [...states[0].axes.keys()]
      .filter((axis) => values(axis).length > 1 && !values(axis).includes(NaN))
      .sort((one, other) => values(other).length - values(one).length);
    return { suite: states[0].state.suite, name: states[0].family, states, numericAxes };
  });
}

/** On a linear scale, values that span this much would crowd into a corner. */
export const suitsLog = (values: number[]) => least(values) > 0 && most(values) / least(values) >= 30;
