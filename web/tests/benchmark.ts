// Measures the bundle, and how soon a run of 100,000 cases is usable and how smoothly it scrolls.
// Run it on an idle machine: npm --prefix web run benchmark
import { statSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Browser, Page } from "@playwright/test";
import { expect, needsBrowser, test } from "./browser";
import type { Lab } from "./lab";

const suites = 10;
const casesInSuite = 10_000;
const loads = 7;

needsBrowser();

const at = (share: number, values: number[]) =>
  values.toSorted((one, other) => one - other)[Math.floor(share * (values.length - 1))];
const report = (what: string, figure: string) => console.log(`${what.padEnd(52)}${figure}`);
const spread = (times: number[]) =>
  `${at(0.5, times).toFixed(0)} ms (${at(0, times).toFixed(0)} to ${at(1, times).toFixed(0)})`;

function largeRun(lab: Lab) {
  const line = (number: number) => [
    `DeviceSegmentedSort${number % 50}.KeysOnlyDescending/${number}`,
    number % 500 === 7 ? `fail wrong at ${number}` : "pass",
  ];
  const cases = Object.fromEntries(Array.from({ length: casesInSuite }, (_, number) => line(number)));
  return lab.run(
    Array.from({ length: suites }, (_, number) => lab.suite(`suite${number}`, cases)),
    { jobs: 2 },
  );
}

/** Notes when the frame is drawn that first has the failures and some cases, and the one that first has all cases. */
function watchLoad() {
  const times: Record<string, number> = {};
  const note = (name: string, selector: string) => {
    if (name in times || !document.querySelector(selector)) return;
    times[name] = 0;
    requestAnimationFrame(() => setTimeout(() => (times[name] = performance.now())));
  };
  new MutationObserver(() => {
    note("first", "main:has(.cause li) .case-row");
    note("whole", "main:has(.cause li) [aria-setsize='100000']");
  }).observe(document, { childList: true, attributeFilter: ["aria-setsize"], subtree: true });
  Object.assign(window, { times });
}

/** Each load has a new profile, and so an empty cache. A blank page of the same site starts the renderer first. */
async function timeLoads(browser: Browser, what: string, blank: string, url: string) {
  const all = [];
  for (let load = 0; load < loads; load++) {
    const page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    await page.goto(blank);
    await page.waitForTimeout(700);
    await page.addInitScript(watchLoad);
    await page.goto(url, { waitUntil: "commit" });
    await page.waitForTimeout(1000);
    await expect.poll(() => page.evaluate("window.times?.whole > 0")).toBe(true);
    all.push(await page.evaluate<Record<string, number>>("times"));
    await page.close();
  }
  report(`${what}: failures and first cases drawn`, spread(all.map((times) => times.first)));
  report(`${what}: every case loaded`, spread(all.map((times) => times.whole)));
}

async function timeScrolling(page: Page, step: number) {
  const gaps = await page.evaluate(async (pixels) => {
    const frames = [];
    scrollTo(0, 1000);
    for (let frame = 0; frame <= 300; frame++) {
      frames.push(await new Promise(requestAnimationFrame));
      scrollBy(0, pixels);
    }
    return frames.slice(1).map((time, place) => time - frames[place]);
  }, step);
  const late = gaps.filter((gap) => gap > 25).length;
  report(`scrolling ${step} px a frame`, `median frame ${at(0.5, gaps).toFixed(1)} ms, ${late} of ${gaps.length} late`);
}

async function timeChange(page: Page, what: string, query: string) {
  const times = [];
  for (let round = 0; round < 2 * loads; round++) {
    const time = await page.evaluate(
      async (search) => {
        const start = performance.now();
        history.replaceState(null, "", search);
        dispatchEvent(new Event("popstate"));
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        return performance.now() - start;
      },
      round % 2 === 0 ? query : "?",
    );
    if (round % 2 === 0) times.push(time);
  }
  report(what, spread(times));
}

test("the dashboard's speed and size", async ({ lab, browser, page, open }) => {
  test.setTimeout(600_000);
  const files = ["/", "/assets/app.js", "/assets/app.css", "/assets/icon.svg"];
  const bodies = await Promise.all(files.map(async (path) => (await fetch(lab.url + path)).arrayBuffer()));
  report(
    "bundle, with gzip",
    `${(bodies.reduce((size, body) => size + gzipSync(body).length, 0) / 1000).toFixed(1)} KB`,
  );

  const id = await largeRun(lab);
  await timeLoads(browser, "daemon", `${lab.url}/healthz`, `${lab.url}/runs/${id}?token=${lab.token}`);

  const file = join(lab.folder, "large.html");
  const start = performance.now();
  lab.call("export", String(id), "--html", file);
  report("export --html", `${(performance.now() - start).toFixed(0)} ms, ${(statSync(file).size / 1e6).toFixed(1)} MB`);
  await timeLoads(browser, "report", `file://${lab.folder}/`, `file://${file}`);

  await open(`/runs/${id}`);
  await page.locator(".case-row").first().waitFor();
  await timeChange(page, "a search", "?q=sort7 descending/12");
  await timeChange(page, "sorting by duration", "?sort=duration");
  for (const step of [100, 10_000]) await timeScrolling(page, step);
});
