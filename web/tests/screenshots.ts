// Takes a picture of every view, in both themes and two widths, into test-results/, and renews docs/dashboard.png.
// It reads the daemon that GPU_TESTD_SERVER and GPU_TESTD_TOKEN name, or else one with a made-up history.
import { resolve } from "node:path";
import type { Page } from "@playwright/test";
import { expect, needsBrowser, test } from "./browser";
import { showcase } from "./showcase";

needsBrowser();

/** The views of the latest runs that have something to show. */
async function views(page: Page, url: string): Promise<Record<string, string>> {
  const get = async (path: string) => (await page.request.get(`${url}/api/v1/${path}`)).json();
  const [run] = (await get("runs?status=failed&limit=1")).items;
  if (!run) throw new Error("the pictures need a failed run");
  const failed: { status: string; index: number }[] = (await get(`runs/${run.id}/failures`)).items;
  const all: Record<string, string> = {
    runs: "/",
    queue: "/queue",
    run: `/runs/${run.id}`,
    timeline: `/runs/${run.id}/timeline`,
    ...Object.fromEntries(failed.map(({ status, index }) => [`case-${status}`, `/runs/${run.id}/cases/${index}`])),
    "compare-cases": `/compare?candidate=${run.id}`,
    health: `/health?${new URLSearchParams({ project: run.project })}`,
    benchmarks: "/benchmarks",
  };
  const drift = ({ value, recent }: { value: number; recent: number[] }) => Math.abs(value / recent[0] - 1);
  const [series] = (await get("benchmarks")).items.sort((one: never, other: never) => drift(other) - drift(one));
  if (!series) return all;
  const key = new URLSearchParams({ project: series.project, suite: series.suite, name: series.name, gpu: series.gpu });
  return {
    ...all,
    trend: `/benchmarks/trend?${key}`,
    "run-benchmarks": `/runs/${series.run}/benchmarks`,
    "case-benchmark": `/runs/${series.run}/cases/${series.index}`,
    "compare-benchmarks": `/compare?base=${(await get(`series?${key}`)).points[0].run}&candidate=${series.run}`,
  };
}

async function show(page: Page, url: string) {
  await page.goto(url, { waitUntil: "networkidle" });
  await expect(page.getByRole("heading", { level: 1 })).toBeVisible();
  await expect(page.locator(".loading")).toHaveCount(0);
}

test("every view", async ({ lab, page }) => {
  test.setTimeout(600_000);
  const { GPU_TESTD_SERVER: server, GPU_TESTD_TOKEN: token = "" } = process.env;
  if (!server) await showcase(lab);
  const url = server ?? lab.url;
  await page.goto(`${url}/?${new URLSearchParams({ token: server ? token : lab.token })}`);
  const all = await views(page, url);

  for (const [name, path] of Object.entries(all)) {
    for (const width of [1280, 390]) {
      await page.setViewportSize({ width, height: 1400 });
      await show(page, url + path);
      for (const colorScheme of ["dark", "light"] as const) {
        await page.emulateMedia({ colorScheme });
        const height = await page.evaluate(() => document.body.scrollHeight);
        const file = resolve(import.meta.dirname, `../test-results/${name}-${colorScheme}-${width}.png`);
        await page.screenshot({ path: file, clip: { x: 0, y: 0, width, height } });
      }
    }
  }
  await page.setViewportSize({ width: 1120, height: 850 });
  await show(page, url + all.run);
  await page.screenshot({ path: resolve(import.meta.dirname, "../../docs/dashboard.png") });
});
