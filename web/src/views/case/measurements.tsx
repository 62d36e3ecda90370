// What a case measured: the distribution of each time's samples, and its other figures.
import type { Case, Measurement, Run } from "../../api/types";
import { precise, quantity, sentence, words } from "../../lib/format";
import { href, standalone } from "../../lib/router";
import { Distribution } from "../../parts/figures";
import { Facts, Section } from "../../parts/layout";

export function Headline({ measurement }: { measurement: Measurement }) {
  const { name, value, unit, low, high, samples } = measurement;
  return (
    <div class="headline">
      <p>
        <span class="note">{sentence(words(name))}</span>
        <b>{precise(value, unit)}</b>
        {high > low && (
          <span class="note">
            95% interval: {precise(low, unit)} to {precise(high, unit)}
          </span>
        )}
      </p>
      {samples.length > 1 && <Distribution measurement={measurement} />}
    </div>
  );
}

export function Measurements({ run, result }: { run: Run; result: Case }) {
  const { suite, name, measurements } = result;
  const device = result.attempts[result.deciding_attempt]?.device ?? -1;
  const times = measurements.filter((each) => each.headline);
  const others = measurements.filter((each) => !each.headline);
  const trends = href("/benchmarks", { project: run.project, q: `${suite} ${name}` });
  const trend = href("/benchmarks/trend", { project: run.project, suite, name, gpu: run.gpus[device]?.name });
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
