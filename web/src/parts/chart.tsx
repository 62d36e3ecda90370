// Line charts, drawn by uPlot in the colours of the theme. Their figures are always given as text as well.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type uPlot from "uplot";
import { useLoad } from "../api/load";
import { ticks } from "../lib/format";
import { least, most } from "../lib/lists";
import { colour, useTheme } from "../lib/theme";

export interface Line {
  /** Null is a gap in the line, and undefined a point that it passes over. */
  values: (number | null | undefined)[];
  /** With `high`, a band around the line. */
  low?: number[];
  high?: number[];
}

export interface Plot {
  x: number[];
  /** The label of each x. */
  labels: string[];
  lines: Line[];
  unit: string;
  logX?: boolean;
  logY?: boolean;
  fromZero?: boolean;
  /** Upright rules, each before the point at `place`. */
  rules?: { place: number; label: string; tone: string }[];
}

interface Props {
  plot: Plot;
  label: string;
  height: number;
  /** What to say of the point under the pointer. */
  tip: (place: number) => ComponentChildren;
  onPick?: (place: number) => void;
}

const dashes = [[], [7, 4], [2, 4], [10, 3, 2, 3]];
const lineColours = 6;

/** uPlot scales a font to the pixel ratio only if its size is a whole number. */
const font = (size: number) => `${size}px ${getComputedStyle(document.body).fontFamily}`;

/** As many of the points as have room for their labels, counted from the last. */
function labelled(chart: uPlot, { x, labels }: Plot): number[] {
  const room = most(labels.map((label) => label.length)) * 7 + 22;
  let edge = Infinity;
  return x
    .toReversed()
    .filter((value) => {
      const at = chart.valToPos(value, "x");
      if (edge - at < room) return false;
      edge = at;
      return true;
    })
    .reverse();
}

function drawRules(chart: uPlot, { rules = [], x }: Plot): void {
  const { ctx, bbox } = chart;
  const scale = devicePixelRatio;
  ctx.save();
  ctx.font = `600 ${font(11.5 * scale)}`;
  ctx.textAlign = "center";
  ctx.textBaseline = "bottom";
  ctx.lineWidth = scale;
  ctx.setLineDash([4 * scale, 3 * scale]);
  for (const { place, label, tone } of rules) {
    const at = chart.valToPos((x[place] ?? 0) - 0.5, "x", true);
    ctx.strokeStyle = ctx.fillStyle = colour(tone);
    ctx.beginPath();
    ctx.moveTo(at, bbox.top);
    ctx.lineTo(at, bbox.top + bbox.height);
    ctx.stroke();
    ctx.fillText(label, at, bbox.top - 4 * scale);
  }
  ctx.restore();
}

/** A steady series must look steady, so a linear scale spans at least a tenth of its values. */
function linearRange(low: number, high: number, fromZero?: boolean): uPlot.Range.MinMax {
  const margin = Math.max((high - low) * 0.12, (Math.abs(high) * 0.1 - (high - low)) / 2) || 1;
  return [fromZero ? 0 : Math.max(Math.min(0, low), low - margin), high + margin];
}

function optionsFor(plot: Plot): [Omit<uPlot.Options, "width" | "height">, uPlot.AlignedData] {
  const series: uPlot.Series[] = [{}];
  const bands: uPlot.Band[] = [];
  const data: uPlot.AlignedData = [plot.x];
  plot.lines.forEach(({ values, low, high }, place) => {
    const stroke = colour(`line-${place % lineColours}`);
    const points = { show: plot.x.length <= 60, size: 6, fill: stroke };
    series.push({ stroke, width: 1.75, dash: dashes[place % dashes.length], points });
    data.push(values);
    if (!low || !high) return;
    bands.push({ series: [series.length, series.length + 1], fill: colour("band") });
    series.push(...[high, low].map(() => ({ stroke: "transparent", points: { show: false } })));
    data.push(high, low);
  });

  const [first, last] = [least(plot.x), most(plot.x)];
  const margin = (last - first) * 0.02 || 1;
  const axis = { stroke: colour("muted"), font: font(12), ticks: { show: false }, gap: 8 };
  const options: Omit<uPlot.Options, "width" | "height"> = {
    series,
    bands,
    padding: [plot.rules?.length ? 24 : 10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    scales: {
      x: {
        time: false,
        distr: plot.logX ? 3 : 1,
        range: plot.logX ? [first / 1.25, last * 1.25] : [first - margin, last + margin],
      },
      y: plot.logY
        ? { distr: 3, range: (_, low, high) => [low / 1.6, high * 1.6] }
        : { range: (_, low, high) => linearRange(low, high, plot.fromZero) },
    },
    axes: [
      {
        ...axis,
        size: 28,
        grid: { show: false },
        splits: (chart) => labelled(chart, plot),
        filter: (_, splits) => splits,
        values: (_, splits) => splits.map((value) => plot.labels[plot.x.indexOf(value)] ?? ""),
      },
      {
        ...axis,
        size: 68,
        space: plot.logY ? 14 : 40,
        grid: { stroke: colour("rule"), width: 1 },
        ...(plot.logY && { splits: (_, __, low, high) => logSplits(low, high), filter: (_, splits) => splits }),
        values: (_, splits) => ticks(splits, plot.unit),
      },
    ],
    hooks: { draw: [(chart) => drawRules(chart, plot)] },
  };
  return [options, data];
}

/** Powers of ten, and between them 2 and 5 if there are few. */
function logSplits(low: number, high: number): number[] {
  const factors = high / low < 300 ? [1, 2, 5] : [1];
  const splits: number[] = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
    splits.push(...factors.map((each) => each * 10 ** power));
  return splits.filter((value) => value >= low && value <= high);
}

export function Chart({ plot, label, height, tip, onPick }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const [pointer, setPointer] = useState<{ place: number; left: number; flipped: boolean }>();
  const theme = useTheme();
  // uPlot is slow to start, so a view with no chart does not start it.
  const Plotter = useLoad("uplot", () => import("uplot")).data?.default;

  useLayoutEffect(() => {
    const element = box.current;
    if (!element || !Plotter) return;
    const [options, data] = optionsFor(plot);
    const setCursor = ({ cursor: { idx, left = 0 }, over }: uPlot) =>
      setPointer(
        typeof idx === "number"
          ? { place: idx, left: over.offsetLeft + left, flipped: left > over.clientWidth / 2 }
          : undefined,
      );
    const hooks = { ...options.hooks, setCursor: [setCursor] };
    const chart = new Plotter({ ...options, hooks, width: element.clientWidth, height }, data, element);
    const observer = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      chart.destroy();
    };
  }, [JSON.stringify(plot), theme, Plotter]);

  return (
    <div class={`chart ${onPick ? "pickable" : ""}`} onClick={() => pointer && onPick?.(pointer.place)}>
      <div ref={box} role="img" aria-label={label} style={{ height: `${height}px` }} />
      {pointer && (
        <div class={`tip ${pointer.flipped ? "flipped" : ""}`} style={{ left: `${pointer.left}px` }}>
          {tip(pointer.place)}
        </div>
      )}
    </div>
  );
}

/** The sample of line number `place`, for a legend. */
export function LineKey({ place }: { place: number }) {
  return (
    <svg
      class="line-key"
      viewBox="0 0 24 8"
      aria-hidden="true"
      style={{ stroke: `var(--line-${place % lineColours})` }}
    >
      <path d="M0 4h24" stroke-dasharray={dashes[place % dashes.length]?.join(" ")} />
    </svg>
  );
}
