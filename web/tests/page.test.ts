// What every view shares: signing in, its states, themes and accessibility.
import { expect, expectAccessible, needsBrowser, test } from "./browser";
import { Lab } from "./lab";

needsBrowser();

test("the token leaves the address bar for a cookie that no script can read", async ({ lab, runs, page, open }) => {
  await open(`/runs/${runs.good}?q=Merge`);
  await expect(page).toHaveURL(`${lab.url}/runs/${runs.good}?q=Merge`);
  expect(await page.context().cookies()).toMatchObject([
    { httpOnly: true, sameSite: expect.stringMatching(/Strict|Lax/) },
  ]);
  const policy = (await page.reload())?.headers()["content-security-policy"];
  expect(policy).toMatch(/default-src 'none'.*script-src 'self'/);
  expect(policy).not.toContain("unsafe");
});

test("a reader signs in where they are, may do what their token may, and signs out", async ({
  lab,
  runs,
  page,
  expected,
}) => {
  expected.push(/status of 401/);
  await page.goto(`${lab.url}/runs/${runs.worse}`);
  const token = page.getByLabel("Token");
  await token.fill("wrong");
  await token.press("Enter");
  await expect(page.getByRole("alert")).toHaveText("The daemon does not know this token.");
  await expectAccessible(page);

  await token.fill(` ${lab.call("token", "create", "reader", "--scope", "read").trim()} `);
  await token.press("Enter");
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Run ${runs.worse}`);
  const signOut = page.getByRole("button", { name: "Sign out" });
  await expect(signOut).toHaveAttribute("title", /reader/);
  await expect(page.getByRole("button", { name: "Rerun" })).toHaveCount(0);

  const copies = await page.context().cookies();
  await signOut.click();
  await expect(token).toBeVisible();
  await page.context().addCookies(copies);
  await page.reload();
  await expect(token).toBeVisible();
});

test("a new daemon says what to do, and one that stops is waited for", async ({ page, expected }) => {
  expected.push(/status of 404/, /net::ERR_/);
  const lab = new Lab();
  try {
    await lab.start();
    await page.goto(`${lab.url}/runs/7?token=${lab.token}`);
    await expect(page.getByRole("alert")).toContainText("There is no run 7");
    for (const [name, words] of [
      ["Benchmarks", "No benchmark has run yet"],
      ["Compare", "There is nothing to compare yet"],
      ["Health", "There is no run to judge by"],
      ["Runs", "No runs yet"],
    ]) {
      await page.getByRole("link", { name }).click();
      await expect(page.getByText(words)).toBeVisible();
    }
    await lab.stop();
    await expect(page.getByRole("alert")).toContainText("The daemon does not answer");
    await lab.start();
    await lab.run([lab.suite("first", { "A.First": "pass" })]);
    await expect(page.locator("tbody tr")).toHaveText([/Passed#1/]);
    await expect(page.getByRole("alert")).toHaveCount(0);
  } finally {
    await lab.close();
  }
});

test("the theme follows the system until it is chosen", async ({ page, open }) => {
  await page.emulateMedia({ colorScheme: "dark" });
  await open("/queue");
  await expect(page.locator("html")).toHaveCSS("background-color", "rgb(14, 17, 22)");
  await page.getByRole("button", { name: "Use the light theme" }).click();
  await page.reload();
  await expect(page.locator("html")).toHaveCSS("background-color", "rgb(246, 247, 249)");
  await page.getByRole("button", { name: "Use the dark theme" }).click();
  await page.emulateMedia({ colorScheme: "light" });
  await expect(page.locator("html")).toHaveCSS("background-color", "rgb(246, 247, 249)");
});

test("every view fits a phone, and has no serious axe finding in either theme", async ({ runs, page, open }) => {
  const views = [
    ["/?project=sorting", "tbody tr"],
    ["/queue", ".device"],
    [`/runs/${runs.worse}`, ".cause li"],
    [`/runs/${runs.worse}/timeline`, "a.bar"],
    [`/runs/${runs.worse}/cases/6`, "canvas"],
    [`/runs/${runs.slow}/benchmarks`, "canvas"],
    ["/benchmarks", ".sparkline"],
    ["/benchmarks/trend?project=copying&name=copy Bytes%3D2^28", ".distribution"],
    [`/compare?base=${runs.fast}&candidate=${runs.slow}`, ".interval"],
    ["/health?project=sorting", ".cause"],
  ];
  for (const [path, content] of views) {
    await test.step(path, async () => {
      await page.emulateMedia({ colorScheme: "light" });
      await page.setViewportSize({ width: 1280, height: 800 });
      await open(path);
      await expect(page.locator(content).first()).toBeVisible();
      await expect(page.locator(".loading")).toHaveCount(0);
      await expectAccessible(page);

      await page.emulateMedia({ colorScheme: "dark" });
      await page.setViewportSize({ width: 375, height: 700 });
      const overflowing = () =>
        [...document.querySelectorAll("html, .table")].filter((box) => box.scrollWidth > box.clientWidth).length;
      await expect.poll(() => page.evaluate(overflowing)).toBe(0);
      for (const cell of await page.locator(".run-table td.main").all()) await expect(cell).toBeVisible();
      await expectAccessible(page);
    });
  }
});
