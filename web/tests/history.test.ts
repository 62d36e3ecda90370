// The views of many runs: their list, benchmarks, comparisons and health.
import { expect, needsBrowser, section, test } from "./browser";

needsBrowser();

test("runs show their source and new failures, and can be filtered", async ({ runs, page, open }) => {
  await open("/");
  await page.getByLabel("Project").selectOption("sorting");
  const rows = page.locator("tbody tr");
  await expect(rows).toHaveText([
    /Failed.*main.*3aaaaaa.*7 failing · 1 problem.*1 new.*Imitation 0/,
    /2aaaaaa.*5 new/,
    /1aaaaaa/,
  ]);
  await page.getByRole("searchbox").fill("2aa");
  await expect(rows).toHaveText([new RegExp(`#${runs.bad} `)]);
  await page.getByLabel("Status").selectOption("Passed");
  await expect(page.getByText("No run matches these filters")).toBeVisible();
});

test("a trend shows its step, and leads to the comparison of the two runs", async ({ runs, page, open }) => {
  await open("/benchmarks?project=copying");
  await expect(page.locator("tbody tr")).toContainText([/4\.1 ns/, /1\.05 µs/, /\+25\.\d%336 µs/]);
  await page.getByRole("link", { name: "copy Bytes=2^28" }).click();
  await expect(section(page, "Steps").locator("tbody tr")).toHaveText([
    /Slower17aaaaa → 18aaaaa26\d µs33\d µs\+2[45]\.\d%/,
  ]);
  await expect(section(page, "Latest result")).toContainText(`Run ${runs.slow}`);
  await expect(section(page, "Latest result")).toContainText("50 samples");
  await page.getByRole("img", { name: "in 16 runs, with 1 step" }).hover({ position: { x: 90, y: 100 } });
  await expect(page.locator(".tip")).toContainText(/268\.4 µs.*10aaaaa/);

  await section(page, "Steps").getByRole("link", { name: "Compare" }).click();
  await expect(section(page, "Base")).toContainText("Commit17aaaaa");
  await expect(section(page, "Candidate")).toContainText("Commit18aaaaa");
  await expect(section(page, "Benchmarks").locator("tbody tr").first()).toContainText(/Slower.*2\^28.*\+25\.\d%/);
});

test("a run's benchmarks are plotted against their axis", async ({ runs, page, open }) => {
  await open(`/runs/${runs.fast}`);
  await page.getByRole("navigation", { name: "Views of this run" }).getByRole("link", { name: "Benchmarks" }).click();
  await expect(page.locator("figcaption")).toHaveText([
    /Time against Bytes.*both scales are logarithmic/,
    /Bandwidth against Bytes/,
  ]);
  await expect(page.locator("tbody tr").last()).toContainText(/2\^28.*268 µs± 0\.5%1 TB\/s/);
});

test("a run is compared with the one before it", async ({ runs, page, open }) => {
  await open(`/runs/${runs.worse}`);
  await page.getByRole("main").getByRole("link", { name: "Compare" }).click();
  await expect(section(page, "Base").getByRole("link")).toHaveText(`Run ${runs.bad}`);
  await expect(section(page, "Cases").locator("tbody tr").first()).toContainText(
    /Broke.*Merge\.Stable.*Passed.*Failed/,
  );
  await page.getByRole("link", { name: "Swap sides" }).click();
  await expect(section(page, "Cases").locator("tbody tr").first()).toContainText(/Fixed.*Merge\.Stable/);
});

test("a project's first run has no base, which is no error", async ({ runs, page, open }) => {
  await open(`/compare?candidate=${runs.good}`);
  await expect(section(page, "Base")).toContainText("No earlier run");
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("health names the flakiest and slowest cases, and groups skips", async ({ runs, page, open }) => {
  await open("/health?project=sorting");
  await expect(section(page, "Flakiest cases").locator("tbody tr")).toHaveText([/Merge\.Racy.*3 of 3100%/]);
  await expect(section(page, "Slowest cases").locator("tbody")).toContainText("Merge.Slow");
  await expect(section(page, "Skips by reason").getByRole("article")).toHaveText([/needs two GPUs2 cases.*Peer\.Copy/]);
  await page.getByRole("link", { name: "Peer.Copy" }).click();
  await expect(page).toHaveURL(new RegExp(`/runs/${runs.worse}/cases/9$`));
});
