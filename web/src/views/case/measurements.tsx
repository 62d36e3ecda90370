// What a case measured: the distribution of each time's samples, and its other figures.
import type { Case, Measurement, Run } from "../../api/types";
import { quantity, sentence, words } from "../../lib/format";
import { href, standalone } from "../../lib/router";
import { Distribution } from "../../parts/figures";
import { Facts, Section } from "../../parts/layout";

export function Headline({ measurement }: { measurement: Measurement }) {
  const { name, value, unit, low, high, samples } = measurement;
  return (
    <div class="headline">
      <p>
        <span class="note">{sentence(words(name))}</span>
        <b>{quantity(value, unit, 4)}</b>
        {high > low && (
          <span class="note">
            95% interval: {quantity(low, unit, 4)} to {quantity(high, unit, 4)}
          </span>
        )}
      </p>
      {samples.length > 1 && <Distribution measurement={measurement} />}
    </div>
  );
}

export function Measurements({ run, result: { suite, name, measurements } }: { run: Run; result: Case }) {
  const times = measurements.filter((each) => each.headline);
  const others = measurements.filter((each) => !each.headline);
  const trends = href("/benchmarks", { project: run.project, q: `${suite} ${name}` });
  const trend = href("/benchmarks/trend", { project: run.project, suite, name, gpu: run.gpus[0]?.name });
  return (
    <Section
      title="Measurements"
      actions={
        !standalone &&
        times.length > 0 && (
          <a class="button" href={times.length === 1 && times[0]?.name === "time" ? trend : trends}>
            Trend over commits
          </a>
        )
      }
    >
      <div class="card padded">
        {times.map((measurement) => (
          <Headline key={measurement.name} measurement={measurement} />
        ))}
        <Facts
          facts={Object.fromEntries(
            others.map((each) => [sentence(words(each.name)), quantity(each.value, each.unit)]),
          )}
        />
      </div>
    </Section>
  );
}
