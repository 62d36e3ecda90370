// A made-up history that fills every view, for screenshots. Its GPUs are the stand-ins, and no figure is measured.
import { createHash } from "node:crypto";
import { measured, report } from "./history";
import { escape, type Lab } from "./lab";

const digest = (text: string) => createHash("sha1").update(text).digest("hex");

/** From 0 to 1, and the same on every call. */
const chance = (seed: string) => parseInt(digest(seed).slice(0, 8), 16) / 2 ** 32;

const bell = (seed: string) => chance(`${seed}a`) + chance(`${seed}b`) + chance(`${seed}c`) - 1.5;

function family(name: string, size: number, actions: (number: number) => string) {
  return Object.fromEntries(Array.from({ length: size }, (_, number) => [`${name}/${number}`, actions(number)]));
}

function suites(lab: Lab, age: number) {
  const work = (most: number) => (number: number) => `gpu work ${Math.ceil(most * chance(`${most} ${number}`) ** 3)}`;
  const log = escape(
    "\x1b[32mseed\x1b[0m 1729, \x1b[1m65536\x1b[0m keys\n\x1b[33mwarning:\x1b[0m the last tile is partial\n",
  );
  return [
    lab.suite("sort_tests", {
      ...family("RadixSort.Keys", 40, work(30)),
      ...family("RadixSort.PartialTile", 6, () => `print ${log};gpu work 10${age < 4 ? ";gpu wild" : ""}`),
      "MergeSort.Large": `gpu work ${Math.round(300 + 60 * bell(`large ${age}`))}`,
      ...family("MultiGpu.Sort", 3, () => "skip needs peer access between two GPUs"),
    }),
    lab.suite("scan_tests", {
      ...family("Scan.Inclusive", 60, work(15)),
      "Scan.CarryAcrossBlocks": age === 0 ? "gpu work 15;gpu c2h" : "gpu work 15",
      "Scan.Fp8": "skip needs compute capability 8.9",
      "@exit": age === 6 ? "stderr 2 blocks are still allocated%0a;abort" : "pass",
    }),
    lab.suite("pool_tests", {
      ...family("Pool.Reuse", 24, work(50)),
      "Pool.TwoStreams": `gpu work 40${age % 3 === 0 ? `;once race${age};throw the block was handed out twice` : ""}`,
    }),
  ];
}

async function benchmarks(lab: Lab) {
  for (let age = 24; age > 0; age--) {
    const state = (type: string, speed: number, power: number) => {
      const name = `copy T=${type} Bytes=2^${power}`;
      const step = type === "float" && power > 18 && age <= 9 ? 1.2 : 1;
      const value = (1e-6 + 2 ** power / speed) * step * (1 + 0.012 * bell(name + age));
      const samples = Array.from({ length: 200 }, (_, sample) => value * (1 + 0.02 * bell(name + sample)));
      return measured(name, 2 ** power, value, samples);
    };
    const speeds = Object.entries({ char: 3e11, float: 8e11, float4: 1e12 });
    const states = speeds.flatMap(([type, speed]) => [12, 16, 20, 24, 28].map((power) => state(type, speed, power)));
    await report(lab, { project: "example-bench", branch: "main", commit: digest(`bench ${age}`) }, 5 * age, states);
  }
}

export async function showcase(lab: Lab) {
  await benchmarks(lab);
  const options = (name: string) => ({
    project: "example",
    branch: "main",
    commit: digest(name),
    jobs: 4,
    diagnose: true,
  });
  for (let age = 11; age >= 0; age--) {
    await lab.run(suites(lab, age), { ...options(`commit ${age}`), ...(age === 7 && { branch: "wider-tiles" }) });
  }
  await lab.submit(
    [lab.suite("soak_tests", { "Soak.Short": "pass", "Soak.Long": "gpu hold 40;hang" })],
    options("soak"),
  );
}
