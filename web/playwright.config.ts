import { defineConfig } from "@playwright/test";
import { chromium } from "./tests/lab";

export default defineConfig({
  testDir: "tests",
  projects: [
    { name: "tests", testMatch: "*.test.ts" },
    { name: "benchmark", testMatch: "benchmark.ts" },
    { name: "screenshots", testMatch: "screenshots.ts" },
  ],
  workers: 1,
  forbidOnly: true,
  timeout: 120_000,
  expect: { timeout: 20_000 },
  reporter: process.env.PLAYWRIGHT_JUNIT_OUTPUT_FILE ? [["dot"], ["junit"]] : "list",
  use: {
    actionTimeout: 20_000,
    launchOptions: { executablePath: chromium, args: ["--disable-gpu", "--disable-quic"] },
  },
});
