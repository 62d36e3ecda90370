// A child's output, with its terminal colours. Every other escape is dropped, and the rest stays text.
import Anser from "anser";
import { useMemo, useState } from "preact/hooks";
import { bytes } from "../lib/format";

/** Laying out megabytes would hold up the page, and a failure is usually at the end. */
const firstShown = 64 * 1024;

/** From a name such as "ansi-red", "ansi-palette-208" or "ansi-truecolor". */
function cssColour(name: string | null, rgb: string): string | undefined {
  if (!name) return undefined;
  if (name === "ansi-truecolor") return `rgb(${rgb})`;
  const number = Number(name.replace("ansi-palette-", ""));
  if (Number.isNaN(number)) return `var(--${name.replace("bright-", "")})`;
  const level = (place: number) => [0, 95, 135, 175, 215, 255][Math.floor((number - 16) / place) % 6];
  const grey = 8 + 10 * (number - 232);
  return `rgb(${(number >= 232 ? [grey, grey, grey] : [36, 6, 1].map(level)).join()})`;
}

function coloured(text: string) {
  // A progress bar writes its line again and again.
  const lines = text.split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "");
  return Anser.ansiToJson(lines.join("\n"), { use_classes: true, remove_empty: true, hyperlinks: true }).map(
    (piece, place) => {
      const background = cssColour(piece.bg, piece.bg_truecolor);
      const color = cssColour(piece.fg, piece.fg_truecolor) ?? (background && "var(--terminal)");
      if (!color && piece.decorations.length === 0) return piece.content;
      return (
        <span
          key={place}
          class={piece.decorations.map((name) => `ansi-${name}`).join(" ")}
          style={{ color, background }}
        >
          {piece.content}
        </span>
      );
    },
  );
}

export function Log({ text }: { text: string }) {
  const [whole, setWhole] = useState(false);
  const cut = whole ? 0 : Math.max(0, text.length - firstShown);
  const lineStart = text.indexOf("\n", cut) + 1;
  const start = cut > 0 && lineStart > 0 && lineStart - cut < firstShown / 2 ? lineStart : cut;
  const pieces = useMemo(() => coloured(text.slice(start).trimEnd()), [text, start]);
  return (
    <div class="log">
      {start > 0 && (
        <button class="more" onClick={() => setWhole(true)}>
          Show the first {bytes(start)} too
        </button>
      )}
      <pre tabIndex={0}>{pieces}</pre>
    </div>
  );
}
