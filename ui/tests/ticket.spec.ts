import type { Schemas } from "../src/api/client.ts";
import { confirm, expect, inspect, openAs, test } from "./browser.ts";
import { admin, callApi, check, keyOf } from "./stack.ts";

test("support takes a ticket from the 429s to the 200s", async ({ page }) => {
  expect(await callApi("acme", "free", 23)).toEqual([...Array<number>(20).fill(200), 429, 429, 429]);

  await openAs(page, "support", "/");
  await expect(page.getByLabel("Search customers")).toBeFocused();
  await page.keyboard.type("acm");
  await expect(page.getByRole("link", { name: "acme", exact: true })).toBeVisible();
  await page.keyboard.press("Enter");

  await expect(page.getByRole("alert")).toHaveText("Being limited now by plan-free (20 a day).");
  await expect(page.getByText("0 of 20 left", { exact: true })).toBeVisible();
  await expect(page.getByRole("table", { name: "Denials" })).toContainText("20 a day");
  await inspect(page, "ticket-1-limited");

  await page.getByRole("button", { name: "Grant an override" }).click();
  await expect(page.getByRole("radio", { name: /Exempt|Block|Never/ })).toHaveCount(0);
  await page.getByRole("radio", { name: "Other ×" }).click();
  await page.getByLabel("Multiplier").fill("50");
  await expect(page.getByLabel("Before and after")).toContainText("Only an admin may grant more than 10 times");
  await expect(page.getByRole("button", { name: "Grant override" })).toBeDisabled();

  await page.getByRole("radio", { name: "×10" }).click();
  await page.getByRole("radio", { name: "Friday" }).click();
  await expect(page.getByLabel("Before and after")).toContainText("20 a day → 200 a day");
  await inspect(page, "ticket-2-grant");
  expect(await callApi("acme", "free"), "a preview changes nothing").toEqual([429]);

  await confirm(page, "Grant override", "Ticket 4211: they launch tomorrow");
  await expect(page.getByText("In force on 2 of 2 limiter pods.")).toBeVisible();
  // At once, with no polling: the page has just said that every pod has it.
  expect(await callApi("acme", "free", 30)).toEqual(Array<number>(30).fill(200));
  await inspect(page, "ticket-3-rollout");

  await page.getByRole("button", { name: "Done" }).click();
  await expect(page.getByText("Not limited right now.")).toBeVisible();
  await expect(page.getByText(/20 a day from rule plan-free × 10, override until Fri, .* 23:59 E[SD]T/)).toBeVisible();
  await expect(page.getByText("150 of 200 left")).toBeVisible();
  await inspect(page, "ticket-4-solved");

  const { items } = await admin<Schemas["OverridePage"]>("/overrides?customer=acme");
  expect(items).toMatchObject([
    { createdBy: "support@example.com", spec: { multiplier: 10, reason: "Ticket 4211: they launch tomorrow" } },
  ]);
});

test("a pasted API key finds its counter, which can be reset, and is in no address", async ({ page }) => {
  const addresses: string[] = [];
  page.on("request", (request) => addresses.push(request.url()));
  page.on("framenavigated", (frame) => addresses.push(frame.url()));
  expect(await callApi("stark", "trial", 3)).toEqual([200, 200, 429]);

  await openAs(page, "support", "/rules");
  await expect(page.getByRole("heading", { name: "Rules" })).toBeVisible();
  await expect(page.getByRole("table")).toBeVisible();
  await page.keyboard.press("/");
  await expect(page.getByLabel("Search customers")).toBeFocused();
  await page.keyboard.insertText(` ${keyOf("stark")} `);
  await expect(page.getByRole("row", { name: /^sha256:.*stark/ })).toBeVisible();
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Enter");

  await page.getByRole("button", { name: /^Reset API key/ }).click();
  await confirm(page, "Reset the counter", "Their retry loop is fixed");
  await expect(page.getByText("2 of 2 left")).toBeVisible();
  await expect.poll(() => callApi("stark", "trial")).toEqual([200]);

  await page.goto("/denials?attribute=api_key");
  await page.getByLabel("API key").fill(keyOf("stark"));
  await expect(page).toHaveURL(/value=sha256/);
  await expect(page.getByRole("table", { name: "Denials" })).toContainText("stark");
  expect(addresses.filter((address) => address.includes(keyOf("stark")))).toEqual([]);
});

test("a customer who has some left, but too little for their requests, is not said to be well", async ({ page }) => {
  const attributes = { customer: "nakatomi", plan: "free", api_key: keyOf("nakatomi") };
  await check(attributes, 1, 12);
  await openAs(page, "support", "/customer?value=nakatomi");
  await expect(page.getByText("8 of 20 left")).toBeVisible();
  await expect(async () => {
    await check(attributes, 1, 12);
    expect(await page.getByRole("main").getByRole("status").allTextContents()).toEqual([
      expect.stringContaining("Denied moments ago by plan-free (20 a day)."),
    ]);
  }).toPass({ timeout: 60_000 });
  await inspect(page, "ticket-denied-lately");
});
