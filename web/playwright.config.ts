import { defineConfig } from "@playwright/test";
import { chromium } from "./tests/lab";

export default defineConfig({
  testDir: "tests",
  projects: [
    { name: "tests", testMatch: "*.test.ts", fullyParallel: true },
    { name: "benchmark", testMatch: "benchmark.ts", workers: 1 },
    { name: "screenshots", testMatch: "screenshots.ts" },
  ],
  // Each worker has its own daemon and browser. Much of a test's time is waiting, so two help even on one processor.
  workers: 2,
  forbidOnly: true,
  timeout: 120_000,
  expect: { timeout: 20_000 },
  reporter: process.env.PLAYWRIGHT_JUNIT_OUTPUT_FILE ? [["dot"], ["junit"]] : "list",
  use: {
    actionTimeout: 20_000,
    launchOptions: { executablePath: chromium, args: ["--disable-gpu", "--disable-quic"] },
  },
});
