// A real daemon on loopback, in a folder and with a store of its own, and scripted suites for it to run.
import { spawn, spawnSync, type ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";

const root = resolve(import.meta.dirname, "../..");
const build = resolve(root, process.env.GPU_TESTD_BUILD ?? "build");
const binary = process.env.GPU_TESTD_BINARY ?? join(build, "driver/gpu-testd");
const fixture = (name: string) => join(build, "tests/fixtures", name);

const onPath = (name: string) => (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name));

export const chromium =
  process.env.CHROMIUM ?? ["chromium", "chromium-browser", "google-chrome"].flatMap(onPath).find(existsSync);

/** Text as a script spells it. tests/fixtures/script.hpp describes scripts. */
export const escape = (text: string) => encodeURIComponent(text);

export class Lab {
  readonly folder = mkdtempSync(join(tmpdir(), "gpu-testd-web-"));
  readonly token = randomUUID();
  url = "";
  private daemon?: ChildProcess;
  private readonly env = {
    PATH: process.env.PATH,
    XDG_STATE_HOME: join(this.folder, "state"),
    GPU_TESTD_LOCKS: this.folder,
    GPU_TESTD_TOKEN: this.token,
    LD_LIBRARY_PATH: this.folder,
    FAKE_CUDA: fixture("libcuda.so.1"),
    FAKE_GPUS: "2",
    FAKE_GPU_STATE: join(this.folder, "contexts"),
    GPU_TESTD_SANITIZER: join(root, "tests/fixtures/fake_sanitizer.py"),
  };

  constructor() {
    for (const name of ["libnvidia-ml.so.1", "libcuda.so.1"]) symlinkSync(fixture(name), join(this.folder, name));
    mkdirSync(this.env.FAKE_GPU_STATE);
  }

  /** A second start takes the address of the first. */
  async start() {
    const listen = this.url ? new URL(this.url).host : "127.0.0.1:0";
    const daemon = spawn(binary, ["serve", "--listen", listen], {
      cwd: this.folder,
      env: this.env,
      stdio: ["ignore", "pipe", "inherit"],
    });
    this.daemon = daemon;
    for await (const line of createInterface(daemon.stdout)) {
      this.url = /http:\S+/.exec(line)?.[0] ?? "";
      return;
    }
    throw new Error("the daemon did not start");
  }

  async stop() {
    if (this.daemon?.kill("SIGKILL")) await once(this.daemon, "exit");
  }

  signal(name: NodeJS.Signals) {
    this.daemon?.kill(name);
  }

  /** Starts a host that joins the run of that key. The caller ends it. */
  join(key: string, target: string) {
    const words = ["run", "--join", key, "--server", this.url, "--project", "joined", target];
    return spawn(binary, words, { cwd: this.folder, env: this.env, stdio: "ignore" });
  }

  async close() {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  /** `cases` maps names to actions. */
  suite(name: string, cases: Record<string, string>, kind = "gtest") {
    const path = join(this.folder, name);
    if (!existsSync(path)) symlinkSync(fixture(`scripted_${kind}`), path);
    const lines = Object.entries(cases).map(
      ([key, actions]) => `${key.includes("@") ? key : escape(key)}\t${actions}\n`,
    );
    writeFileSync(`${path}.script`, lines.join(""));
    return path;
  }

  /** Runs a command of gpu-testd's, and returns its output. A run that fails is no error. */
  call(...words: string[]) {
    const { status, stdout, stderr } = spawnSync(binary, words, {
      cwd: this.folder,
      env: this.env,
      encoding: "utf8",
      maxBuffer: 1 << 28,
    });
    if (status !== 0 && status !== 1) throw new Error(`gpu-testd ${words.join(" ")} gave ${status}: ${stderr}`);
    return stdout;
  }

  async api(path: string, body?: object, method = body ? "POST" : "GET") {
    const headers = { Authorization: `Bearer ${this.token}` };
    const response = await fetch(`${this.url}/api/v1/${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    if (!response.ok) throw new Error(`${path}: ${await response.text()}`);
    return response.json();
  }

  /** Returns the run's number. */
  async submit(targets: string[], options: object = {}): Promise<number> {
    return (await this.api("runs", { targets, jobs: 1, diagnose: false, ...options })).id;
  }

  async run(targets: string[], options: object = {}) {
    const id = await this.submit(targets, options);
    while (["queued", "running"].includes((await this.api(`runs/${id}/end`)).status));
    return id;
  }
}
