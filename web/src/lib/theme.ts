// The light and dark themes: the system's choice until the reader makes one.
import { useEvent } from "./events";

export type Theme = "light" | "dark";

const systemDark = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

/** A page in a sandbox, as CI servers show their artifacts, has no storage. */
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

const systemTheme = (): Theme => (systemDark.matches ? "dark" : "light");

export function restoreTheme(): void {
  root.style.colorScheme = storage()?.getItem("theme") ?? "";
}

/** Choosing the system's theme goes back to following it. */
export function setTheme(theme: Theme): void {
  root.style.colorScheme = theme === systemTheme() ? "" : theme;
  storage()?.setItem("theme", root.style.colorScheme);
  dispatchEvent(new Event("theme"));
}

export function useTheme(): Theme {
  useEvent(window, "theme");
  useEvent(systemDark, "change");
  return (root.style.colorScheme as Theme | "") || systemTheme();
}

/** The value that a colour of the style sheet has now, for a canvas. */
export function colour(name: string): string {
  const sample = document.body.appendChild(document.createElement("i"));
  sample.style.color = `var(--${name})`;
  const { color } = getComputedStyle(sample);
  sample.remove();
  return color;
}
