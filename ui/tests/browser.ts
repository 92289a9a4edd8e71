import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Page } from "@playwright/test";
import { setting } from "./stack.ts";

export { expect };

/** Every test also fails on a script error, a breach of the content security policy, or a request to another host. */
export const test = base.extend<{ watched: undefined }>({
  watched: [
    async ({ page }, run) => {
      const faults: string[] = [];
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => {
        if (message.text().includes("Content Security Policy")) faults.push(message.text());
      });
      page.on("request", (request) => {
        if (request.url().startsWith("http") && new URL(request.url()).hostname !== "127.0.0.1")
          faults.push(request.url());
      });
      await run(undefined);
      expect(faults).toEqual([]);
    },
    { auto: true },
  ],
});

/** Opens a page through a sign-in link with the first admin token. */
export async function openAsAdmin(page: Page, path: string) {
  await page.goto(`${path}#token=${setting("CONTROL_TOKEN")}`);
  await expect(page.getByRole("navigation")).toBeVisible();
}

/** Opens a page, and signs in through the OIDC provider. */
export async function openAs(page: Page, account: string, path: string) {
  await page.goto(path);
  await page.getByRole("link", { name: "Continue with single sign-on" }).click();
  await page.getByLabel("Account").fill(account);
  await page.getByRole("button", { name: "Log in" }).click();
}

/** Fills in the reason of the open dialog, and sends it. */
export async function confirm(page: Page, action: string, reason: string) {
  await page.getByLabel("Reason").fill(reason);
  await page.getByRole("dialog").getByRole("button", { name: action }).click();
}

/** Checks what is on screen with axe, light and dark. With SCREENSHOTS set to a folder, saves pictures there. */
export async function inspect(page: Page, name: string) {
  await expect(page.getByLabel("Loading")).toHaveCount(0);
  for (const colorScheme of ["dark", "light"] as const) {
    await page.emulateMedia({ colorScheme });
    // The pages have no frames, and the other mode opens a second tab for each run.
    const axe = new AxeBuilder({ page }).setLegacyMode();
    const { violations } = await (colorScheme === "dark" ? axe.withRules("color-contrast") : axe).analyze();
    const found = violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
    expect.soft(found, `${name}, ${colorScheme}`).toEqual([]);
    if (process.env.SCREENSHOTS)
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${colorScheme}.png`, fullPage: true });
  }
}
