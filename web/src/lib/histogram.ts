// Sorts samples into bins.

export interface Histogram {
  bins: number[];
  low: number;
  high: number;
  /** Samples so far out that the rest would share one bin. */
  outliers: number;
}

export function histogram(samples: number[], size: number): Histogram {
  const sorted = samples.toSorted((one, other) => one - other);
  const at = (share: number) => sorted[Math.round(share * (sorted.length - 1))] ?? 0;
  const reach = 3 * (at(0.9) - at(0.1)) || Math.abs(at(0.5)) * 0.1;
  const kept = sorted.filter((sample) => sample >= at(0.1) - reach && sample <= at(0.9) + reach);
  const [first = 0, last = 0] = [kept[0], kept.at(-1)];
  const margin = (last - first) / size / 2 || Math.abs(first) * 0.01 || 1;
  const [low, high] = [first - margin, last + margin];
  const bins = new Array<number>(size).fill(0);
  for (const sample of kept) {
    const bin = Math.floor(((sample - low) / (high - low)) * size);
    bins[bin] = (bins[bin] ?? 0) + 1;
  }
  return { bins, low, high, outliers: samples.length - kept.length };
}
