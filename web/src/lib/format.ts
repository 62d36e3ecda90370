// Numbers, units and times as people read them. Intl is not used, since it takes tens of milliseconds to load.

export const count = (number: number) => String(Math.round(number)).replace(/\B(?=(\d{3})+$)/g, ",");

export const plural = (number: number, noun: string) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const sentence = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

/** "timed_out" is "timed out". */
export const words = (name: string) => name.replace(/^sm_/, "SM_").replaceAll("_", " ");

export const shortCommit = (commit: string) => (/^[0-9a-f]{8,}$/.test(commit) ? commit.slice(0, 7) : commit);

/** The commit, or the run if it has none. */
export const revisionLabel = ({ run, commit }: { run: number; commit: string }) => shortCommit(commit) || `#${run}`;

export const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

/** `units` rise by `base` from `first`. Rounding comes first, so that 999.7 µs is 1 ms. */
function scaled(value: number, units: string[], first: number, base: number, digits: number): string {
  const rounded = (step: number) => Number((value / first / base ** step).toPrecision(digits));
  let step = 0;
  while (step < units.length - 1 && Math.abs(rounded(step)) >= 1000) step++;
  return `${rounded(step)} ${units[step]}`.trim();
}

export function seconds(value: number, digits = 3): string {
  if (value === 0) return "0 s";
  const whole = Math.round(value);
  if (whole < 60 || digits > 3) return scaled(value, ["ns", "µs", "ms", "s"], 1e-9, 1000, digits);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  const minutes = Math.round(whole / 60);
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

export const bytes = (value: number) => scaled(value, ["B", "KiB", "MiB", "GiB", "TiB"], 1, 1024, 3);

export const percent = (share: number) => `${Number((share * 100).toPrecision(share < 0.1 ? 2 : 3))}%`;

export function change(share: number): string {
  const size = Math.abs(share * 100).toFixed(1);
  return size === "0.0" ? "0.0%" : `${share < 0 ? "−" : "+"}${size}%`;
}

/** A measurement's value in the unit that suits it. */
export function quantity(value: number, unit: string, digits = 3): string {
  if (unit === "s") return seconds(value, digits);
  if (unit === "share") return percent(value);
  if (unit === "count") return count(value);
  const suffix = unit === "1/s" ? "/s" : unit;
  const prefixed = ["", "k", "M", "G", "T", "P"].map((prefix) => prefix + suffix);
  return scaled(value, prefixed, 1, 1000, digits);
}

/** To four digits, zeros too, so that neighbours in a column can be told apart at a glance. */
export const precise = (value: number, unit: string) =>
  quantity(value, unit, 4).replace(/^[\d.]+(?= )/, (number) => Number(number).toPrecision(4));

/** The labels of an axis, with as many digits as tell them apart. */
export function ticks(values: (number | null)[], unit: string): string[] {
  for (let digits = 3; ; digits++) {
    const labels = values.map((value) => (value === null ? "" : quantity(value, unit, digits)));
    const shown = labels.filter(Boolean);
    if (digits === 7 || new Set(shown).size === shown.length) return labels;
  }
}

export function ago(time: string, now = Date.now()): string {
  const minutes = Math.floor((now - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes} min ago`;
  if (minutes < 24 * 60) return `${Math.floor(minutes / 60)} h ago`;
  if (minutes < 14 * 24 * 60) return `${plural(Math.floor(minutes / (24 * 60)), "day")} ago`;
  return time.slice(0, 10);
}

/** In the reader's zone. */
export function dateTime(time: string): string {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16).replace("T", " ");
}
