// Finds a benchmark's axes in the names of its states.
import { distinct, groupBy, least, most } from "./lists";

export interface Family<State> {
  suite: string;
  name: string;
  states: { state: State; axes: Map<string, string> }[];
  /** The axes that a plot can have along its foot, the one with most values first. */
  numericAxes: string[];
}

const typeWord = /^(?:char|short|int|long|float|double|const)$/;
const isCapital = (word = "") => /^[A-Z]/.test(word);

/**
 * Divides "unsigned int Input Size" into a value and the next axis, both of which may have spaces. A number is a whole
 * value. Otherwise the axis takes the words before it that are written as its own last word is.
 */
function valueAndAxis(text: string): [string, string] {
  const all = text.split(/ (?![([{])/);
  let start = all.length - 1;
  const belongs = (word = "") =>
    isCapital(word) === isCapital(all.at(-1)) && !typeWord.test(word) && !/[<>,]/.test(word);
  while (start > 1 && (!Number.isNaN(axisNumber(all[0])) || belongs(all[start - 1]))) start--;
  return [all.slice(0, start).join(" "), all.slice(start).join(" ")];
}

/** Reads "copy T=int Bytes=2^12" (gputest and nvbench) and "BM_copy/4096/threads:2" (Google Benchmark). */
export function parseState(name: string): { family: string; axes: Map<string, string> } {
  const parts = name.split(/(?<= [^ =]+)=/);
  if (parts.length > 1 && parts[0]?.includes(" ")) {
    const words = [...parts.slice(0, -1).flatMap(valueAndAxis), parts.at(-1) ?? ""];
    const named = parts.slice(1).map((_, place) => [words[2 * place + 1] ?? "", words[2 * place + 2] ?? ""] as const);
    return { family: words[0] ?? "", axes: new Map(named) };
  }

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

/** Numbers rise, and other values keep the order in which they first come. */
function inAxisOrder<Item extends { axes: Map<string, string> }>(states: [Item, ...Item[]]): Item[] {
  const keys = [...states[0].axes.keys()].map((axis) => {
    const values = distinct(states.map(({ axes }) => axes.get(axis)));
    const places = new Map(values.map((value, place) => [value, place]));
    const numeric = values.every((value) => !Number.isNaN(axisNumber(value)));
    return ({ axes }: Item) => (numeric ? axisNumber(axes.get(axis)) : (places.get(axes.get(axis)) ?? 0));
  });
  return states.toSorted((one, other) => keys.reduce((order, key) => order || key(one) - key(other), 0));
}

/** A `part` names one of several times of a case. Each part is a family of its own. */
export function families<State extends { suite: string; name: string; part?: string }>(all: State[]): Family<State>[] {
  const parsed = all.map((state) => {
    const { family, axes } = parseState(state.name);
    return { state, axes, family: state.part ? `${family} / ${state.part}` : family };
  });
  return [...groupBy(parsed, (each) => `${each.state.suite}\n${each.family}`).values()].map((states) => {
    const values = (axis: string) => distinct(states.map(({ axes }) => axisNumber(axes.get(axis))));
    const numericAxes = [...states[0].axes.keys()]
      .filter((axis) => values(axis).length > 1 && !values(axis).includes(NaN))
      .sort((one, other) => values(other).length - values(one).length);
    return { suite: states[0].state.suite, name: states[0].family, states: inAxisOrder(states), numericAxes };
  });
}

/** On a linear scale, values that span this much would crowd into a corner. */
export const suitsLog = (values: number[]) => least(values) > 0 && most(values) / least(values) >= 30;
