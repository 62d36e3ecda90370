// Small drawings of numbers: the distribution of samples, and the course of a series.
import type { Measurement } from "../api/types";
import { count, plural, precise, ticks } from "../lib/format";
import { histogram } from "../lib/histogram";
import { least, most } from "../lib/lists";

function Bars({ bins }: { bins: number[] }) {
  const tallest = most(bins);
  const bar = (size: number, place: number) =>
    size > 0 ? `M${place + 0.08} 100v-${Math.max(3, (100 * size) / tallest)}h.84V100z` : "";
  return (
    <svg class="bars" viewBox={`0 0 ${bins.length} 100`} preserveAspectRatio="none" aria-hidden="true">
      <path d={bins.map(bar).join("")} />
    </svg>
  );
}

export const SmallDistribution = ({ samples }: { samples: number[] }) =>
  samples.length > 1 && <Bars bins={histogram(samples, 20).bins} />;

export function Distribution({ measurement: { samples, unit, value } }: { measurement: Measurement }) {
  const { bins, low, high, outliers } = histogram(samples, Math.min(48, 3 * Math.ceil(Math.sqrt(samples.length))));
  const share = Math.min(1, Math.max(0, (value - low) / (high - low)));
  return (
    <figure class="distribution">
      <div class="canvas">
        <Bars bins={bins} />
        <i style={{ left: `${share * 100}%` }} />
      </div>
      <div class="scale">
        {ticks([low, (low + high) / 2, high], unit).map((label, place) => (
          <span key={place}>{label}</span>
        ))}
      </div>
      <figcaption>
        {plural(samples.length, "sample")}, from {precise(least(samples), unit)} to {precise(most(samples), unit)}. The
        line is the result
        {outliers > 0 && `, and ${count(outliers)} far from it ${outliers === 1 ? "is" : "are"} not drawn`}.
      </figcaption>
    </figure>
  );
}

/** Like a chart, it spans at least a tenth of its values, so that noise looks like noise. */
export function Sparkline({ values }: { values: number[] }) {
  const [low, high] = [least(values), most(values)];
  const span = Math.max(high - low, Math.abs(high) * 0.1) || 1;
  const point = (value: number, place: number) =>
    `${117 - ((values.length - 1 - place) * 114) / Math.max(1, values.length - 1)} ${12 - ((value - (low + high) / 2) / span) * 18}`;
  const points = values.map(point);
  return (
    <svg class="sparkline" viewBox="0 0 120 24" aria-hidden="true">
      {values.length > 0 && <path d={`M${points.join("L")}`} />}
      {values.length > 0 && <path class="last" d={`M${points.at(-1)}h0`} />}
    </svg>
  );
}
