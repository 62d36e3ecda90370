// The HTML report, opened from disk.
import { expect, expectAccessible, needsBrowser, section, test } from "./browser";

needsBrowser();

test("`run --html` writes the run's view as one file that asks for nothing", async ({ lab, page }) => {
  const suite = lab.suite("local", { "A.Quiet": "pass", "A.Loud": "print hello there", "A.Wild": "gpu wild" });
  lab.call("run", "--project", "local", "--html", "local.html", suite);
  const requests: string[] = [];
  page.on("request", (request) => requests.push(request.url()));
  await page.goto(`file://${lab.folder}/local.html`);

  await expect(section(page, "Failures")).toContainText(/Illegal address.*New.*A\.Wild/s);
  await expect(page.getByRole("button", { name: "Rerun" })).toHaveCount(0);
  await expectAccessible(page);
  for (const [name, words] of [
    ["A.Quiet", "wrote nothing"],
    ["A.Loud", "hello there"],
    ["A.Wild", "cudaErrorIllegalAddress"],
  ]) {
    await section(page, "Cases").getByRole("link", { name }).click();
    await expect(page.getByRole("main")).toContainText(words);
    await page.goBack();
  }
  await page.getByRole("link", { name: "Timeline" }).click();
  await page.reload();
  await expect(page.getByRole("link", { name: /faulted/ }).first()).toBeVisible();
  expect(requests.filter((url) => !url.startsWith(`file://${lab.folder}/local.html`))).toEqual([]);
});

test("an exported report plots its benchmarks", async ({ lab, runs, page }) => {
  lab.call("export", String(runs.slow), "--html", "bench.html");
  await page.goto(`file://${lab.folder}/bench.html`);
  await page.getByRole("link", { name: "Benchmarks" }).click();
  await expect(page.getByRole("img", { name: "Time against Bytes" }).locator("canvas")).toBeVisible();
  await page.getByRole("link", { name: "copy Bytes=2^28" }).click();
  await expect(section(page, "Measurements")).toContainText("50 samples");
});
