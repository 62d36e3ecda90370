// The `test` of every browser test. It has a daemon with some history, and fails on any error in the console.
/* eslint-disable no-empty-pattern -- Playwright reads what a fixture needs from its pattern */
import { readFileSync } from "node:fs";
import { test as base, expect, type Page } from "@playwright/test";
import type { AxeResults } from "axe-core";
import { seed, type Seeded } from "./history";
import { chromium, Lab } from "./lab";

const axeSource = readFileSync(new URL(import.meta.resolve("axe-core/axe.min.js")), "utf8");

interface Each {
  /** Complaints in the console that the test brings about on purpose. */
  expected: RegExp[];
  /** Opens a page of the daemon's, signed in. */
  open: (path: string) => Promise<void>;
}

export const test = base.extend<Each, { lab: Lab; runs: Seeded; sharedPage: Page }>({
  lab: [
    async ({}, use) => {
      const lab = new Lab();
      await lab.start();
      await use(lab);
      await lab.close();
    },
    { scope: "worker" },
  ],
  runs: [async ({ lab }, use) => use(await seed(lab)), { scope: "worker" }],
  // A new page costs more than most tests do, so they share one.
  sharedPage: [async ({ browser }, use) => use(await browser.newPage()), { scope: "worker" }],
  expected: async ({}, use) => use([]),
  page: async ({ lab, sharedPage: page, expected }, use, info) => {
    const { status } = await fetch(`${lab.url}/assets/app.js`, { method: "HEAD" });
    info.skip(status === 404, "gpu-testd was built without the dashboard");
    const complaints: string[] = [];
    page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
    page.on("pageerror", (error) => complaints.push(String(error)));
    page.on("dialog", (dialog) => {
      complaints.push(`a dialog opened: ${dialog.message()}`);
      void dialog.dismiss();
    });
    await page.setViewportSize({ width: 1280, height: 800 });
    await page.emulateMedia({ colorScheme: "light" });
    await page.context().clearCookies();
    await use(page);
    await page.goto("about:blank");
    for (const event of ["console", "pageerror", "dialog", "request"]) page.removeAllListeners(event);
    expect(complaints.filter((complaint) => !expected.some((pattern) => pattern.test(complaint)))).toEqual([]);
  },
  open: async ({ lab, page }, use) => {
    await use(async (path) => {
      await page.goto(`${lab.url}${path}${path.includes("?") ? "&" : "?"}token=${lab.token}`);
    });
  },
});

/** Each file of browser tests starts with this. */
export function needsBrowser() {
  test.skip(!chromium, "no Chromium is on PATH, and CHROMIUM names none");
}

export const section = (page: Page, title: string) =>
  page.locator("section", { has: page.getByRole("heading", { name: title, exact: true, level: 2 }) });

export async function expectAccessible(page: Page) {
  // Axe is large, so each document gets it once.
  if (await page.evaluate(() => !("axe" in window))) await page.evaluate(axeSource);
  const { violations } = await page.evaluate<AxeResults>(`axe.run({ resultTypes: ["violations"], preload: false })`);
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  expect(serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`))).toEqual(
    [],
  );
}

export { expect };
