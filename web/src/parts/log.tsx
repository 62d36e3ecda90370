// A child's output, with its terminal colours. Every other escape is dropped, and the rest stays text.
import Anser from "anser";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { bytes } from "../lib/format";

/** Laying out megabytes would hold up the page. */
const firstShown = 64 * 1024;

/** Strings such as a title or a link, control sequences other than colours, and short escapes such as ESC ( B. */
const otherEscapes =
  // eslint-disable-next-line no-control-regex -- escapes are what it finds
  /\x1b(?:[\]P^_X][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\[(?![\d;:]*m)[0-?]*[ -/]*[@-~]?|(?!\[)[ -/]*[0-~]?)/g;

interface Colour {
  css: string;
  /** From 0 to 1. */
  lightness: number;
}

function ofLevels([red = 0, green = 0, blue = 0]: (number | undefined)[]): Colour {
  return { css: `rgb(${red},${green},${blue})`, lightness: (0.3 * red + 0.59 * green + 0.11 * blue) / 255 };
}

/** From a name such as "ansi-red", "ansi-palette-208" or "ansi-truecolor". */
function colourOf(name: string | null, rgb: string): Colour | undefined {
  if (!name) return undefined;
  if (name === "ansi-truecolor") return ofLevels(rgb.split(",").map(Number));
  const number = Number(name.replace("ansi-palette-", ""));
  if (name.endsWith("black")) return { css: "var(--ansi-black)", lightness: 0.6 };
  if (Number.isNaN(number)) return { css: `var(--${name.replace("bright-", "")})`, lightness: 0.75 };
  const level = (place: number) => [0, 95, 135, 175, 215, 255][Math.floor((number - 16) / place) % 6];
  const grey = 8 + 10 * (number - 232);
  return ofLevels(number >= 232 ? [grey, grey, grey] : [36, 6, 1].map(level));
}

/** The text keeps its own colour only where that stands out from its background. */
function styleOf({ fg, fg_truecolor, bg, bg_truecolor }: Anser.AnserJsonEntry) {
  const background = bg === "ansi-black" ? undefined : colourOf(bg, bg_truecolor);
  const own = colourOf(fg, fg_truecolor);
  const behind = background?.lightness ?? 0;
  if (own && Math.abs(own.lightness - behind) >= 0.45) return { color: own.css, background: background?.css };
  if (background) return { color: behind > 0.5 ? "var(--terminal)" : "var(--ansi-white)", background: background.css };
  return own && { color: `color-mix(in srgb, ${own.css}, white 55%)` };
}

function coloured(text: string) {
  // A progress bar writes its line again and again.
  const lines = text
    .replace(otherEscapes, "")
    .split("\n")
    .map((line) => line.split("\r").findLast(Boolean) ?? "");
  return Anser.ansiToJson(lines.join("\n"), { use_classes: true, remove_empty: true }).map((piece, place) => {
    const style = styleOf(piece);
    if (!style && piece.decorations.length === 0) return piece.content;
    return (
      <span key={place} class={piece.decorations.map((name) => `ansi-${name}`).join(" ")} style={style}>
        {piece.content}
      </span>
    );
  });
}

/** The start of the line that holds `place`, unless that is far away. */
function lineAt(text: string, place: number): number {
  const start = place <= 0 ? 0 : text.lastIndexOf("\n", place - 1) + 1;
  return place - start < firstShown / 2 ? start : place;
}

/** It opens at the first of the `signs` that it has, or else at its end. */
export function Log({ text, signs = [] }: { text: string; signs?: string[] }) {
  const [whole, setWhole] = useState(false);
  const box = useRef<HTMLPreElement>(null);
  const mark = useRef<HTMLElement>(null);
  const found = signs.map((sign) => (sign ? text.indexOf(sign) : -1)).find((place) => place >= 0);
  const focus = found === undefined ? text.length : lineAt(text, found);
  const start = whole ? 0 : lineAt(text, Math.min(focus - firstShown / 2, text.length - firstShown));
  const end = whole || text.length - start < 1.5 * firstShown ? text.length : lineAt(text, start + 1.5 * firstShown);
  const [before, after] = useMemo(
    () =>
      (focus < end
        ? [text.slice(start, focus), text.slice(focus, end).trimEnd()]
        : [text.slice(start).trimEnd(), ""]
      ).map(coloured),
    [text, start, focus, end],
  );
  useLayoutEffect(() => {
    if (box.current && mark.current) box.current.scrollTop = mark.current.offsetTop - box.current.clientHeight / 3;
  }, [text, whole]);
  const more = (label: string) => (
    <button class="more" onClick={() => setWhole(true)}>
      {label}
    </button>
  );
  return (
    <div class="log">
      {start > 0 && more(`Show the first ${bytes(start)} too`)}
      <pre ref={box} tabIndex={0}>
        {before}
        <i ref={mark} />
        {after}
      </pre>
      {end < text.length && more(`Show the last ${bytes(text.length - end)} too`)}
    </div>
  );
}
