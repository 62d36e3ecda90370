// The views of one run and one case.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, needsBrowser, section, test } from "./browser";
import { commit, markup } from "./history";

needsBrowser();

/** An action that waits until the test makes the file. */
const until = (file: string) => `shell until test -e ${file}%3b do sleep 0.02%3b done`;

test("a submitted run is watched to its end, and its failed case is run again", async ({ lab, page, open }) => {
  const suite = lab.suite("live", { "Live.First": "pass", "Live.Held": until("go"), "Live.Last": "fail too late" });
  const id = await lab.submit([suite], { project: "live" });
  await open(`/runs/${id}`);
  const status = page.locator(".title").getByRole("status");
  await expect(section(page, "Cases").getByRole("link")).toHaveText(["Live.First"]);
  await expect(status).toHaveText("Running");
  await expect(page.getByText("2 to go")).toBeVisible();

  writeFileSync(join(lab.folder, "go"), "");
  await expect(status).toHaveText("Failed");
  await expect(section(page, "Cases").getByRole("link")).toHaveText(["Live.First", "Live.Held", "Live.Last"]);
  await expect(section(page, "Failures")).toContainText("too late");

  await page.getByRole("button", { name: "Rerun failed cases" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Run ${id + 1}`);
  await expect(section(page, "Cases").getByRole("link")).toHaveText(["Live.Last"]);
});

test("the queue shows each GPU and a running run, which can be cancelled", async ({ lab, page, open }) => {
  const id = await lab.submit([lab.suite("stuck", { "Stuck.Forever": "gpu hold 50;hang", "Stuck.Later": "pass" })], {
    project: "live",
  });
  await open("/queue");
  await expect(section(page, "GPUs").getByRole("heading", { level: 3 })).toHaveText([
    "GPU 0 Imitation 0",
    "GPU 1 Imitation 1",
  ]);
  await expect(section(page, "GPUs")).toContainText(/Busy.*4 GiB of 8 GiB/);
  const row = page.getByRole("row", { name: `#${id}` });
  await expect(row).toContainText("Running");
  await row.getByRole("button", { name: "Cancel" }).click();
  await expect(page.getByText("Nothing is running or waiting")).toBeVisible();
  await open(`/runs/${id}`);
  await expect(page.locator(".title")).toContainText("Cancelled");
  await expect(section(page, "Cases").getByRole("listitem")).toContainText([
    "Not runStuck.Forever",
    "Not runStuck.Later",
  ]);
});

test("failures are grouped by cause and marked, beneath the problems", async ({ runs, page, open }) => {
  await open(`/runs/${runs.worse}`);
  await expect(page.getByRole("heading", { level: 2 })).toHaveText(["Problems", "Failures", "Cases"]);
  const problem = section(page, "Problems");
  await problem.getByText("Log", { exact: true }).click();
  await expect(problem).toContainText(/scan_tests.*pool not empty/s);

  const cards = section(page, "Failures").getByRole("article");
  await expect(cards.locator("header .controls")).toHaveText(["1 caseNew", "5 casesRecurring", "1 caseFlaky"]);
  await expect(cards.nth(0)).toContainText(/41 is not 42.*Merge\.Stable.*last good 2aaaaaa/s);
  await expect(cards.nth(1)).toContainText(
    /Illegal address in .*real_device\.cu:17.*Scatter\.Size1.*first bad 2aaaaaa.*last good 1aaaaaa/s,
  );
  await cards.nth(1).getByRole("button", { name: "Show 2 more" }).click();
  await expect(cards.nth(1).getByRole("listitem")).toHaveCount(5);
});

test("search, status and order are kept in the URL, and work from the keyboard", async ({ runs, page, open }) => {
  await open(`/runs/${runs.worse}`);
  const names = section(page, "Cases").getByRole("link");
  await expect(names).toHaveCount(12);
  await page.getByRole("button", { name: "2 skipped" }).click();
  await expect(names).toHaveText(["Peer.Copy", "Peer.Access"]);
  await page.keyboard.press("Enter");
  await page.keyboard.press("/");
  await page.keyboard.type("MERGE sort_");
  await expect(names).toHaveText(["Merge.Stable", "Merge.Racy", "Merge.Slow"]);
  await page.getByLabel("Order").selectOption("Slowest first");
  await page.reload();
  await expect(names).toHaveCount(3);
  await expect(names.first()).toHaveText("Merge.Slow");

  await page.getByRole("searchbox").fill("not 42");
  await expect(names).toHaveText(["Merge.Stable"]);
  await page.getByRole("searchbox").blur();
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Merge.Stable");
  await page.goBack();
  await expect(page.getByRole("searchbox")).toHaveValue("not 42");
});

test("a failure opens with its place, coloured log, command and past", async ({ runs, page, open }) => {
  await open(`/runs/${runs.worse}`);
  await section(page, "Failures").getByRole("link", { name: "Merge.Stable" }).click();
  await expect(section(page, "What went wrong")).toContainText(/scripted_gtest\.cpp:\d+.*41 is not 42/s);
  await expect(section(page, "Reproduce it")).toContainText(/gpu-testd run .*Merge\.Stable/);
  await expect(page.locator(".log pre")).toContainText(/plain red\n100%/);
  await expect(page.locator(".log").getByText("red", { exact: true })).toHaveCSS("color", "rgb(255, 133, 130)");

  const past = section(page, "History");
  await expect(past.getByRole("img", { name: "duration" }).locator("canvas")).toBeVisible();
  await expect(past.getByRole("link")).toHaveCount(3);
  await past.getByRole("link", { name: `Passed in run ${runs.bad}, main, ${commit(2).slice(0, 7)}` }).click();
  await expect(page.locator(".standing")).toContainText("Passed");
});

test("a fault shows its kernel and thread, a flaky case every attempt, and a skip its reason", async ({
  runs,
  page,
  open,
}) => {
  await open(`/runs/${runs.worse}/cases/1`);
  await expect(section(page, "What went wrong")).toContainText(
    /cudaErrorIllegalAddress.*Kernelstore.*real_device\.cu:17Block\(3, 1, 0\)Thread\(7, 0, 0\)Address0x10/s,
  );
  await open(`/runs/${runs.worse}/cases/5`);
  await expect(section(page, "What went wrong")).toContainText(
    /Scatter\.Size1 faulted in the same way.*real_device\.cu:17/,
  );
  await open(`/runs/${runs.worse}/cases/7`);
  await expect(page.locator(".attempt summary")).toContainText([/Failed.*First attempt/, /Passed.*Retry/]);
  await open(`/runs/${runs.worse}/cases/9`);
  await expect(section(page, "Why it did not run")).toContainText("needs two GPUs");
});

test("the timeline has a bar for each child, which leads to its case", async ({ lab, runs, page, open }) => {
  await open(`/runs/${runs.worse}/timeline`);
  const { items } = await lab.api(`runs/${runs.worse}/timeline`);
  await expect(section(page, "Children")).toContainText(`${items.length} in all`);
  await expect(page.getByRole("heading", { level: 3 }).first()).toContainText("GPU 0");
  await expect(section(page, "Time by suite").locator("td.main")).toHaveText(["sort_tests", "scan_tests"]);
  await page
    .getByRole("link", { name: /faulted/ })
    .first()
    .press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toContainText("Scatter.Size");
});

test("a long list holds few rows, reaches its last, and keeps its place", async ({ lab, page, open }) => {
  const cases = Object.fromEntries(Array.from({ length: 10_500 }, (_, number) => [`Many.Case${number}`, "pass"]));
  await open(`/runs/${await lab.run([lab.suite("many", cases)], { project: "many" })}`);
  await expect(page.getByRole("listitem").first()).toHaveAttribute("aria-setsize", "10500");
  await page.keyboard.press("End");
  const last = page.getByRole("link", { name: "Many.Case10499" });
  await expect(last).toBeInViewport();
  expect(await page.getByRole("listitem").count()).toBeLessThan(60);
  await last.click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Many.Case10499");
  await page.goBack();
  await expect(last).toBeInViewport();
});

test("a long log shows its end, and the rest when asked", async ({ lab, page, open }) => {
  const suite = lab.suite("loud", { "Loud.Case": `print opening%0a${"filler line%0a".repeat(8000)}closing` });
  await open(`/runs/${await lab.run([suite], { project: "loud" })}/cases/0`);
  const log = page.locator(".log pre");
  await expect(log).toHaveText(/^filler line\n.*closing$/s);
  await page.getByRole("button", { name: "Show the first" }).click();
  await expect(log).toHaveText(/^opening/);
});

for (const where of ["the daemon", "a report"]) {
  test(`names, messages and logs that are HTML stay text in ${where}`, async ({ lab, runs, page, open }) => {
    if (where === "a report") {
      lab.call("export", String(runs.hostile), "--html", "hostile.html");
      await page.goto(`file://${lab.folder}/hostile.html`);
    } else {
      await open(`/runs/${runs.hostile}`);
    }
    const injected = page.locator("main :is(img, script, u, s)");
    await expect(page.locator(".facts")).toContainText(/<i>hostile.*<u>branch.*<s>tag/);
    await expect(section(page, "Failures")).toContainText(markup);
    await expect(injected).toHaveCount(0);
    await section(page, "Cases").getByRole("link").first().click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Evil.${markup}`);
    await expect(page.locator(".log pre")).toContainText(markup);
    await expect(page).toHaveTitle(`Evil.${markup} · gpu-testd`);
    await expect(injected).toHaveCount(0);
  });
}

test("a case shows its stack, properties, pictures and files, and runs none of them", async ({ lab, page, open }) => {
  const suite = lab.suite("kept", { "A.a": "artifact plot.png;artifact page.svg;property <b>bold</b>" });
  const run = await lab.run([suite, lab.suite("lost", { "A.b": "segv" })], { project: "kept" });
  await open(`/runs/${run}/cases/0`);
  const files = page.getByRole("list", { name: "Artifacts" });
  await expect(files.getByRole("link")).toHaveText(["page.svg", "plot.png"]);
  await expect(files.getByRole("img")).toHaveAttribute("src", /^data:image\/png;base64,/);
  await expect(section(page, "Properties")).toContainText("note<b>bold</b>");
  const saving = page.waitForEvent("download");
  await files.getByRole("link", { name: "page.svg" }).click();
  expect((await saving).suggestedFilename()).toBe("page.svg");
  await open(`/runs/${run}/cases/1`);
  await expect(page.getByLabel("Stack")).toContainText(/script\.cpp:\d+/);
});
