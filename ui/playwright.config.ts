import { defineConfig } from "@playwright/test";
import { setting } from "./tests/stack.ts";

// tests/it/browser.rs starts the stack and runs these: `cargo test --test it browser`.
export default defineConfig({
  testDir: "tests",
  globalSetup: "./tests/provider.ts",
  forbidOnly: true,
  reporter: "list",
  workers: 1,
  // Only a failing test waits this long.
  timeout: 300_000,
  expect: { timeout: 60_000 },
  use: {
    baseURL: setting("CONTROL_URL"),
    launchOptions: { executablePath: setting("CHROMIUM") },
    actionTimeout: 60_000,
    viewport: { width: 1360, height: 860 },
    timezoneId: "America/New_York",
    contextOptions: { reducedMotion: "reduce" },
    screenshot: "only-on-failure",
  },
  projects: [
    { name: "fresh", testMatch: "fresh.setup.ts" },
    { name: "in use", testMatch: "*.spec.ts", dependencies: ["fresh"] },
  ],
});
