// The runs that the browser tests look at. Each story has a project of its own.
import { randomUUID } from "node:crypto";
import { escape, type Lab } from "./lab";

export type Seeded = Awaited<ReturnType<typeof seed>>;

export const markup = `</script><img src=x onerror="alert(1)"><script>alert(2)</script><!--`;

export const commit = (number: number) => String(number).padEnd(7, "a").padEnd(40, "f");

/** Three commits: all is well, then a kernel faults in five cases, and then an assertion fails too. */
async function sorting(lab: Lab) {
  const ids = [];
  for (const number of [1, 2, 3]) {
    const suite = lab.suite("sort_tests", {
      "Radix.Small": "gpu load;gpu ok",
      ...Object.fromEntries([1, 2, 3, 4, 5].map((size) => [`Scatter.Size${size}`, number > 1 ? "gpu wild" : "pass"])),
      "Merge.Stable":
        number > 2 ? `print ${escape("plain \x1b[31mred\x1b[0m\x1b[K\n10%\r100%\n")};fail 41 is not 42` : "pass",
      "Merge.Racy": `once racy${number};throw lost the race`,
      "Merge.Slow": "sleep 150",
      "Peer.Copy": "skip needs two GPUs",
      "Peer.Access": "skip needs two GPUs",
    });
    const other = lab.suite("scan_tests", {
      "Scan.Sum": "pass",
      "@exit": number > 2 ? "stderr pool not empty;abort" : "pass",
    });
    ids.push(
      await lab.run([suite, other], {
        project: "sorting",
        branch: "main",
        commit: commit(number),
        diagnose: number > 2,
        retries: 1,
      }),
    );
  }
  return { good: ids[0], bad: ids[1], worse: ids[2] };
}

/** A benchmark's state, as a report has it. */
export function measured(name: string, bytes: number, value: number, samples: number[]) {
  const rate = bytes / value;
  const measurements = [
    { name: "time", unit: "s", headline: true, value, low: value * 0.995, high: value * 1.005, samples },
    { name: "bytes_per_second", unit: "B/s", value: rate, low: rate, high: rate },
  ];
  return { suite: "copy_bench", name, status: "passed", attempts: [{ status: "passed", device: 0, measurements }] };
}

/** Sends the report of a run that ended some hours ago, and returns the run's number. */
export async function report(lab: Lab, source: object, hours: number, states: object[]): Promise<number> {
  const created_at = new Date(Date.now() - hours * 3600_000).toISOString();
  const cases = states.map((state, index) => ({ index, ...state }));
  const run = { id: 1, uid: randomUUID(), status: "passed", created_at, gpus: [{ name: "Imitation 0" }] };
  return (await lab.api("reports", { ...run, ...source, total: cases.length, cases })).id;
}

/** Sixteen commits. From the ninth on, the largest copy takes a quarter longer. */
async function copying(lab: Lab) {
  const ids = [];
  for (let number = 0; number < 16; number++) {
    const states = [12, 20, 28].map((power) => {
      const value = 2 ** power * 1e-12 * (power === 28 && number >= 8 ? 1.25 : 1) * (1 + 0.002 * Math.sin(number));
      const samples = Array.from({ length: 50 }, (_, sample) => value * (1 + 0.01 * Math.sin(sample)));
      return measured(`copy Bytes=2^${power}`, 2 ** power, value, samples);
    });
    ids.push(
      await report(lab, { project: "copying", branch: "main", commit: commit(10 + number) }, 16 - number, states),
    );
  }
  return { fast: ids[0], slow: ids[15] };
}

function hostile(lab: Lab) {
  const text = escape(markup);
  const suite = lab.suite("<b>suite", {
    [`Evil.${markup}`]: `print ${text};fail ${text}`,
    "Evil.Skip": `skip ${text}`,
    "@exit": `print ${text};abort`,
  });
  return lab.run([suite], { project: "<i>hostile", branch: "<u>branch", tags: ["<s>tag"] });
}

export async function seed(lab: Lab) {
  return { ...(await copying(lab)), hostile: await hostile(lab), ...(await sorting(lab)) };
}
