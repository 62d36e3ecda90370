// Where a page could mislead: what it groups, cuts or leaves out, and what a click does.
import { randomUUID } from "node:crypto";
import type { Page } from "@playwright/test";
import { expect, expectAccessible, needsBrowser, section, test } from "./browser";
import { commit, measured, report } from "./history";
import { escape, type Lab } from "./lab";

needsBrowser();

const outcome = (name: string, status: string, attempt: object = {}) => ({
  suite: "s",
  name,
  status,
  attempts: [{ status, ...attempt }],
});
const hanging = (lab: Lab) => lab.suite("hanging", { "A.Fails": "fail no", "A.Hangs": "hang", "A.Later": "pass" });
const statusOf = async (lab: Lab, id: number) => (await lab.api(`runs/${id}`)).status;
const cancel = (lab: Lab, id: number) => lab.api(`runs/${id}/cancel`, undefined, "POST");

test("failures at one helper have a card for each cause, and are found as the card names them", async ({
  lab,
  page,
  open,
}) => {
  const suite = lab.suite("helper", {
    "A.a": "fail x;segv",
    "A.b": "fail y",
    "A.c": "gpu wild",
    "A.d": "skip needs peers",
  });
  await open(`/runs/${await lab.run([suite], { project: "helper" })}`);
  const cards = section(page, "Failures").getByRole("article");
  await expect(cards.getByRole("heading")).toHaveText(["The process crashed", "Failed at", "Illegal address"]);
  const rows = section(page, "Cases").getByRole("listitem");
  await page.getByRole("searchbox").fill(/\w+\.cpp:\d+/.exec(await cards.nth(1).innerText())?.[0] ?? "nothing");
  await expect(rows.getByRole("link")).toHaveText(["A.b", "A.c"]);
  await page.getByRole("searchbox").fill("peers");
  await expect(rows).toContainText([/Skipped.*A\.d.*needs peers/]);
});

test("the timeline has the time outside cases, and a child that hung is not well", async ({ lab, page, open }) => {
  const slow = lab.suite("slow_start", { "@setup": "sleep 1200", "A.a": "pass" });
  const child = { suite: "s", ready_s: 1, first_case_s: 1, last_case_s: 2, exiting_s: 2, ended_s: 9, end: "timed_out" };
  await open(`/runs/${await lab.run([slow], { project: "time" })}/timeline`);
  await expect(section(page, "Where the time went")).toContainText(/Set-up1\.\d+ s.*went to set-up/);
  const children = ["one", "two"].map((host, number) => ({ ...child, host, child: number, device: 0 }));
  await open(`/runs/${await report(lab, { project: "time", children }, 0, [outcome("a", "passed")])}/timeline`);
  await expect(page.getByRole("heading", { level: 3 })).toContainText(["one, GPU 0", "two, GPU 0"]);
  await expect(page.getByRole("link", { name: /timed out.*Exiting 7 s/s })).toHaveCount(2);
});

test("a child's exit code counts against it only if its suite has a problem", async ({ lab, page, open }) => {
  const closing = { purpose: "closing", ended_s: 1, end: "exited", exit_code: 1 };
  const children = ["sound", "spoilt"].map((suite, child) => ({ ...closing, suite, child }));
  const problems = [{ suite: "spoilt", kind: "teardown" }];
  const request = { directory: "/src/sorting", targets: ["."] };
  await open(`/runs/${await report(lab, { project: "time", children, problems, request }, 0, [])}/timeline`);
  await expect(page.getByRole("link", { name: /^sound, end of the session: passed.*Teardown 1 s/s })).toBeVisible();
  await expect(page.getByRole("link", { name: /^spoilt, end of the session: failed/ })).toBeVisible();
  await expect(page.locator(".heading .note")).toHaveText("sorting");
});

test("a long queue is all there, and a double click cancels one run", async ({ lab, page, open }) => {
  const [suite, ids] = [hanging(lab), [] as number[]];
  for (let number = 0; number < 130; number++) ids.push(await lab.submit([suite], { project: "queue" }));
  try {
    await open("/queue");
    await page.getByRole("button", { name: "Show 30 more" }).click();
    await expect(page.getByRole("row", { name: `#${ids[129]} ` })).toBeVisible();
    await page
      .getByRole("row", { name: `#${ids[20]} ` })
      .getByRole("button")
      .dblclick({ delay: 120 });
    await expect(page.getByRole("row", { name: `#${ids[20]} ` })).toHaveCount(0);
    await expect(page.getByRole("row", { name: `#${ids[21]} ` }).getByRole("button")).toBeEnabled();
    expect([await statusOf(lab, ids[20]), await statusOf(lab, ids[21])]).toEqual(["cancelled", "queued"]);
  } finally {
    for (const id of ids.toReversed()) await cancel(lab, id);
  }
});

test("after a cancel, the second click reruns nothing, and a rerun takes only what failed", async ({
  lab,
  page,
  open,
}) => {
  const id = await lab.submit([hanging(lab)], { project: "again" });
  await open(`/runs/${id}`);
  await expect(section(page, "Failures")).toContainText("A.Fails");
  await page.getByRole("button", { name: "Cancel" }).dblclick({ delay: 150 });
  await expect(page.getByRole("button", { name: "Rerun 3 cases that did not pass" })).toBeEnabled();
  expect((await lab.api("runs?limit=1")).items[0].id).toBe(id);
  await page.getByRole("button", { name: "Rerun failed cases" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Run ${id + 1}`);
  await expect(section(page, "Cases").getByRole("link")).toHaveText(["A.Fails"]);
});

test("a problem can be run again, and a run with secrets has a command to copy", async ({ lab, page, open }) => {
  await open(`/runs/${await lab.run([lab.suite("ends", { "A.a": "pass", "@exit": "abort" })], { project: "again" })}`);
  await expect(page.getByRole("button", { name: "Rerun all cases" })).toBeVisible();
  await open(
    `/runs/${await lab.run([lab.suite("secret", { "A.a": "fail no" })], { project: "again", env: ["KEY=hidden"] })}`,
  );
  await expect(page.locator(".by-hand code")).toContainText(/gpu-testd .*KEY/);
  await expect(page.getByRole("button", { name: "Rerun" })).toHaveCount(0);
});

test("a daemon that stalls is warned of, and followed again at once", async ({ lab, page, open }) => {
  await open("/?project=stalled");
  await expect(page.getByText("No run matches")).toBeVisible();
  lab.signal("SIGSTOP");
  try {
    await expect(page.getByRole("alert")).toContainText("does not answer");
  } finally {
    lab.signal("SIGCONT");
  }
  await report(lab, { project: "stalled" }, 0, [outcome("a", "passed")]);
  await expect(page.locator("tbody tr")).toHaveCount(1, { timeout: 10_000 });
  await expect(page.getByRole("alert")).toHaveCount(0);
});

test("every branch, a new project and an old run's neighbours can be chosen", async ({ lab, page, open }) => {
  await open("/");
  const send = (project: string, branch: string) => report(lab, { project, branch }, 0, [outcome("a", "passed")]);
  const first = await send("wide", "main");
  for (let number = 0; number < 205; number++) await send("wide", `topic-${number}`);
  await page.getByLabel("Project").selectOption("wide");
  await page.getByLabel("Branch").selectOption("main");
  await expect(page.locator("tbody tr")).toContainText([`#${first} `]);
  await open(`/compare?candidate=${first + 1}`);
  await page.getByLabel("Base run").selectOption(String(first + 2));
  await page.getByLabel("Number of the base").fill(String(first + 80));
  await page.keyboard.press("Enter");
  await expect(section(page, "Base").getByRole("link")).toHaveText(`Run ${first + 80}`);
  await open(`/runs/${first + 50}/cases/0`);
  await expect(section(page, "History")).toContainText("around this one");
  await expect(section(page, "History").locator("[aria-current=true]")).toHaveCount(1);
});

test("the axes of a chart keep their size on a dense screen", async ({ lab, runs, browser }) => {
  const page = await browser.newPage({ deviceScaleFactor: 2 });
  await page.addInitScript(() => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    CanvasRenderingContext2D.prototype.fillText = function (...given) {
      document.body.dataset.sizes += ` ${parseFloat(this.font)}`;
      fillText.apply(this, given);
    };
  });
  await page.goto(`${lab.url}/runs/${runs.slow}/benchmarks?token=${lab.token}`);
  await expect(page.locator("body")).toHaveAttribute("data-sizes", /^undefined( 24)+$/);
  await page.close();
});

const isWhole = (page: Page, selector: string) =>
  page.locator(selector).evaluateAll((all) => all.every((box) => box.scrollWidth <= box.clientWidth));

test("long names and branches can be told apart", async ({ lab, page, open }) => {
  const names = ["int", "float"].map(
    (type) => `Sort<${"cub::detail::Policy, ".repeat(8)}${type}, ${"Tile, ".repeat(8)}>`,
  );
  const branch = "users/somebody/a-very-long-name-for-a-branch-that-ends-in-two";
  const id = await report(
    lab,
    { project: "long", branch },
    0,
    names.map((name) => outcome(name, "failed")),
  );
  await open(`/runs/${id}`);
  await expect(section(page, "Cases").getByRole("link")).toHaveText([/^Sort<.*….{0,20}int,/, /^Sort<.*….{0,20}float,/]);
  expect(await isWhole(page, ".cause .case-link")).toBe(true);
  await open("/?project=long");
  await expect(page.locator(".branch")).toContainText(branch);
  expect(await isWhole(page, ".branch")).toBe(true);
});

test("a log opens at the failure, is readable, and drops other escapes", async ({ lab, page, open }) => {
  const filler = "filler line%0a".repeat(5000);
  const marks = escape("\x1b[42;30mgreen\x1b(B\x1b[m \x1b]0;title\x07plain\n");
  const suite = lab.suite("long_log", { "A.a": `print ${filler}${marks};fail the sums differ;print ${filler}` });
  await open(`/runs/${await lab.run([suite], { project: "loud" })}/cases/0`);
  const log = page.locator(".log pre");
  await log.scrollIntoViewIfNeeded();
  await expect(log.getByText("green", { exact: true })).toBeInViewport();
  await expect(log.getByText("green", { exact: true })).toHaveCSS("color", "rgb(10, 12, 16)");
  await expect(log).toContainText("green plain");
});

test("the round that failed comes first", async ({ lab, page, open }) => {
  const attempts = Array.from({ length: 30 }, (_, round) => ({ status: round === 24 ? "failed" : "passed" }));
  const id = await report(lab, { project: "rounds" }, 0, [
    { ...outcome("a", "flaky"), attempts, deciding_attempt: 24 },
  ]);
  await open(`/runs/${id}/cases/0`);
  await expect(page.locator(".attempt summary").first()).toContainText(/Failed.*Execution 25/);
});

test("benchmarks have each named time, sizes in order, and the states that failed", async ({ lab, page, open }) => {
  const states = [1024, 64, 8].map((size) => measured(`copy Input Size=${size}`, size, size * 1e-6, []));
  const times = Object.entries({ "radix sort": 1, sort: 2 }).map(([name, value]) => ({
    name,
    value,
    unit: "s",
    headline: true,
  }));
  const failed = { ...outcome("copy Input Size=256", "failed"), suite: "copy_bench" };
  const id = await report(lab, { project: "named" }, 0, [
    ...states,
    failed,
    outcome("both", "passed", { measurements: times }),
  ]);
  await open(`/runs/${id}/benchmarks`);
  await expect(page.locator("figcaption").first()).toContainText("Time against Input Size");
  await expect(page.locator("tbody tr")).toContainText([
    /=8/,
    /=64/,
    /=256.*Failed/,
    /=1024/,
    /both \/ radix sort1 s/,
    /both \/ sort2 s/,
  ]);
  await open("/benchmarks/trend?project=named&name=both / sort");
  await expect(section(page, "Latest result")).toContainText("2.000 s");
  await expect(section(page, "Steps")).toContainText("Too few runs");
});

test("a state that failed is a gap in its line", async ({ lab, page, open }) => {
  /** Whether the first plot has a line's colour in its middle columns of pixels. */
  const crossesMiddle = (canvas: HTMLCanvasElement) => {
    const pixels = canvas.getContext("2d")?.getImageData(canvas.width / 2, 0, 12, canvas.height).data ?? [];
    return pixels.some((red, at) => at % 4 === 0 && pixels[at + 2] - red > 100);
  };
  for (const status of ["passed", "failed"]) {
    const states = [1, 2, 3, 4, 5].map((size) => measured(`copy Size=${size}`, size, size, []));
    const middle = status === "passed" ? states[2] : { ...outcome("copy Size=3", status), suite: "copy_bench" };
    await open(`/runs/${await report(lab, { project: "gap" }, 0, [...states.toSpliced(2, 1), middle])}/benchmarks`);
    const canvas = page.locator("canvas").first();
    await expect
      .poll(() => canvas.evaluate((each: HTMLCanvasElement) => each.toDataURL().length))
      .toBeGreaterThan(5000);
    expect(await canvas.evaluate(crossesMiddle)).toBe(status === "passed");
  }
});

test("the list of benchmarks is the main branch's until another is chosen", async ({ lab, page, open }) => {
  for (const [branch, value] of Object.entries({ main: 1, topic: 2 }))
    await report(lab, { project: "forked", branch }, 0, [measured("copy", 1, value, [])]);
  await open("/benchmarks?project=forked");
  await expect(page.locator("tbody tr")).toContainText([/–1 s$/]);
  await page.getByLabel("Branch").selectOption("topic");
  await expect(page.locator("tbody tr")).toContainText([/–2 s$/]);
});

test("a range has its command, a pruned run no link, and a cached case its run", async ({ lab, page, open }) => {
  const commits = [3, 2, 1].map((number) => ({
    id: commit(number),
    time: "2030-01-01T00:00:00Z",
    parents: [commit(number - 1)],
  }));
  const source = (from: number) => ({
    project: "range",
    commit: commits[from].id,
    commits: commits.slice(from),
    request: { directory: "/src", targets: ["s"] },
  });
  const uid = randomUUID();
  await report(lab, source(2), 24 * 400, [outcome("a", "passed")]);
  const voucher = await report(lab, { ...source(1), uid }, 0, [outcome("b", "passed")]);
  const cached = { suite: "s", name: "b", status: "passed", cached_from_uid: uid };
  const id = await report(lab, source(0), 0, [outcome("a", "failed"), cached]);
  lab.call("prune", "--older-than", "1y");
  await open(`/runs/${id}`);
  await expect(page.locator(".cause .since")).toHaveText("last good 1aaaaaa1 commit between not run");
  await expect(page.locator(".cause .since a")).toHaveCount(0);
  await page.getByText("Find the commit").click();
  await expect(page.locator(".cause .command")).toContainText(`gpu-testd run --report-to ${lab.url} --project range`);
  await page.getByRole("button", { name: "1 of them cached" }).click();
  await expect(section(page, "Cases").getByRole("listitem")).toContainText([`Cachedbpassed in run ${voucher}`]);
  await expectAccessible(page);
  await section(page, "Cases").getByRole("link").click();
  await section(page, "Why it did not run").getByRole("link").click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Run ${voucher}`);
});

test("a joined run shows its hosts", async ({ lab, page, open }) => {
  const host = lab.join("web-key", lab.suite("joined", { "A.a": "pass", "A.b": "hang" }));
  try {
    await open("/queue");
    await expect(page.locator(".host")).toContainText([/Imitation 0.*Working.*1 verdict/]);
    await page.getByRole("button", { name: "Cancel" }).click();
    await expect(page.getByText("Nothing is running or waiting")).toBeVisible();
  } finally {
    host.kill("SIGKILL");
  }
});

test("a cancel that fails, a wrong token and a wrong address each get their words", async ({
  lab,
  page,
  open,
  expected,
}) => {
  expected.push(/net::ERR_/, /status of 40[14]/);
  await page.goto(`${lab.url}/?token=wrong`);
  await expect(page.getByRole("alert")).toContainText("does not know the token");
  await open("/");
  await page.goto(`${lab.url}/nope`);
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("Not found");

  const id = await lab.submit([hanging(lab)], { project: "offline" });
  await open("/queue");
  await page.route("**/cancel", (route) => route.abort(), { times: 1 });
  await page.getByRole("button", { name: "Cancel" }).click();
  const alert = page.getByRole("alert");
  await expect(alert).toHaveText("The daemon does not answer.");
  expect((await alert.boundingBox())?.height).toBeLessThan(50);
  await expect(alert).toHaveCount(0);
  await cancel(lab, id);
});
