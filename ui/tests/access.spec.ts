import { expect, inspect, openAs, openAsAdmin, test } from "./browser.ts";

test("a token signs in until it is revoked, and a wrong one is told so", async ({ page, browser }) => {
  await openAsAdmin(page, "/tokens");
  await expect(page, "the link's token leaves the address").toHaveURL("/tokens");
  await page.getByRole("button", { name: "New token" }).click();
  await page.getByLabel("Name", { exact: true }).fill("on-call");
  await inspect(page, "token-new");
  await page.getByRole("button", { name: "Create token" }).click();
  const secret = await page.getByRole("textbox", { name: "Token" }).inputValue();
  await page.getByRole("button", { name: "Done" }).click();

  const other = await (await browser.newContext()).newPage();
  await other.goto("/overrides");
  await other.getByLabel("Token").fill("not-a-token");
  await other.keyboard.press("Enter");
  await expect(other.getByRole("alert")).toHaveText("That token is unknown, expired or revoked.");
  await inspect(other, "sign-in");
  await other.getByLabel("Token").fill(secret);
  await other.keyboard.press("Enter");
  await expect(other.getByRole("heading", { name: "Overrides" })).toBeVisible();

  await page.getByRole("row", { name: "on-call" }).getByRole("button", { name: "Revoke" }).click();
  await page.getByRole("button", { name: "Revoke token" }).click();
  await expect(other.getByRole("heading", { name: "Sign in to Weir" })).toBeVisible();
  await other.context().close();
});

test("a viewer is offered no change, and signing out ends the session", async ({ page }) => {
  await openAs(page, "viewer", "/customer?value=umbrella");
  await expect(page.getByRole("table", { name: "Overrides" })).toContainText("moving their archive");
  await expect(page.getByRole("main").getByRole("button")).toHaveCount(0);
  await expect(page.getByRole("link", { name: "Tokens" })).toHaveCount(0);

  await page.getByRole("button", { name: "Sign out" }).click();
  await expect(page.getByRole("heading", { name: "Sign in to Weir" })).toBeVisible();
  expect((await page.request.get("/api/v1/session")).status()).toBe(401);
});

test("someone in no group with a role is told so", async ({ page }) => {
  await openAs(page, "marketing", "/");
  await expect(page.getByRole("alert")).toContainText("You are in no group that has a role in Weir.");
});
