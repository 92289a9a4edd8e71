import type { Schemas } from "../src/api/client.ts";
import { confirm, expect, inspect, openAsAdmin, test } from "./browser.ts";
import { admin, callApi, check, grant, inHours, kubectl } from "./stack.ts";

test("an override is extended, revoked and brought back, and a stale edit is a conflict", async ({ page }) => {
  const { id, version } = await grant("wonka");
  await openAsAdmin(page, `/overrides/${id}`);
  await page.getByRole("button", { name: "Extend" }).click();
  await expect(page.getByLabel("Before and after")).toContainText("20 a day → 40 a day");
  await inspect(page, "override-extend");

  await admin(`/overrides/${id}/extend`, { version, expiresAt: inHours(100), reason: "Someone else was first" });
  // The page behind the dialog has the new version by now. The dialog must not borrow it.
  await expect(page.getByText("Someone else was first")).toBeAttached();
  await confirm(page, "Extend override", "One more day");
  await expect(page.getByRole("alert")).toContainText("has changed it meanwhile");
  await page.keyboard.press("Escape");
  await expect(page.getByRole("button", { name: "Extend" })).toBeFocused();

  await page.keyboard.press("Enter");
  await confirm(page, "Extend override", "One more day");
  await expect(page.getByText("In force on 2 of 2 limiter pods.")).toBeVisible();
  await page.getByRole("button", { name: "Done" }).click();
  await expect(page.getByRole("row", { name: "One more day" })).toContainText(/×2 for wonka until \w{3}, .* E[SD]T/);

  await page.getByRole("button", { name: "Revoke" }).click();
  await confirm(page, "Revoke override", "Granted by mistake");
  await expect(page.getByText("Ended on 2 of 2 limiter pods.")).toBeVisible();
  await page.getByRole("button", { name: "Done" }).click();
  await page.getByRole("row", { name: "Granted by mistake" }).getByRole("button", { name: "Revert" }).click();
  await confirm(page, "Revert change", "It was no mistake");
  await expect(page.getByRole("row", { name: "It was no mistake" })).toBeVisible();
  await expect(page.getByText("Active", { exact: true })).toBeVisible();
  await inspect(page, "full-Override");
});

test("an override from Kubernetes is read-only, and names its resource", async ({ page }) => {
  await openAsAdmin(page, "/overrides?customer=hoo");
  await page.getByRole("link", { name: "×3" }).click();
  await expect(page.getByText("Read-only here.")).toContainText("CustomerOverride default/hooli-contract");
  await expect(page.getByRole("button", { name: /Extend|Revoke|Revert/ })).toHaveCount(0);
});

test("the preview says what happens to a calendar quota when the override ends", async ({ page }) => {
  await openAsAdmin(page, "/overrides");
  await page.getByRole("button", { name: "Grant an override" }).click();
  await page.getByLabel("Name or value").fill("initech");
  await page.getByRole("radio", { name: "Exact limit" }).click();
  await page.getByLabel("New limit").fill("2000");
  await page.getByLabel("Applies to").selectOption("monthly-quota");
  await expect(page.getByLabel("Before and after")).toContainText("500 a calendar month → 2,000 a calendar month");
  await expect(page.getByLabel("Before and after")).toContainText("what has been used stays counted");
  await expect(page.getByLabel("Before and after")).toContainText(/resets on \w{3}, .* (19:00 EST|20:00 EDT)/);
  await inspect(page, "override-quota");
});

test("revoking warns of a quota that the customer has outgrown", async ({ page }) => {
  const { id } = await grant("oscorp");
  await expect.poll(async () => (await admin<Schemas["Override"]>(`/overrides/${id}`)).rollout.ready).toBe(2);
  await check({ customer: "oscorp", plan: "pro" }, 1, 600);
  await openAsAdmin(page, `/overrides/${id}`);
  await page.getByRole("button", { name: "Revoke" }).click();
  await expect(page.getByLabel("Before and after")).toContainText(
    "They have used 600 this month, so they would be denied",
  );
  await inspect(page, "override-revoke");
});

test("the end of a scheduled override counts from its start", async ({ page }) => {
  await openAsAdmin(page, "/overrides");
  await page.getByRole("button", { name: "Grant an override" }).click();
  await page.getByRole("radio", { name: "Later" }).click();
  await page.getByLabel("Start date and time").fill("2099-06-01T09:00");
  await page.getByRole("radio", { name: "Friday" }).click();
  await expect(page.getByRole("dialog")).toContainText("Fri, Jun 5, 2099, 23:59 EDT");
  await expect(page.getByRole("radio", { name: "Tomorrow" })).toHaveCount(0);
});

test("an admin puts a bad rule in Shadow, which its resource shows, and takes it out", async ({ page }) => {
  expect(await callApi("cyberdyne", "trial", 3)).toEqual([200, 200, 429]);
  await openAsAdmin(page, "/rules/default/plan-trial");
  await page.getByRole("button", { name: "Put in Shadow" }).click();
  await confirm(page, "Put in Shadow", "Far too tight");
  await expect(page.getByText("This rule denies nobody until")).toBeVisible();
  await expect.poll(() => callApi("cyberdyne", "trial", 2)).toEqual([200, 200]);
  await expect
    .poll(() => kubectl("get", "ratelimitrule", "plan-trial", "-o", "jsonpath={.status}"))
    .toContain("Shadow");
  await expect(page.getByRole("table", { name: "Would have been blocked" })).toContainText("cyberdyne");
  await inspect(page, "full-Rule");

  await page.getByRole("button", { name: "End Shadow now" }).click();
  await confirm(page, "End Shadow", "It was right after all");
  await expect.poll(() => callApi("cyberdyne", "trial", 2)).toEqual([429, 429]);
});

test("a hidden override links to the one that hides it", async ({ page }) => {
  const winner = await grant("gringotts", { multiplier: 5, rules: ["plan-free"], reason: "Ticket 4300" });
  await openAsAdmin(page, "/customer?value=gringotts");
  await page.getByRole("button", { name: "Grant an override" }).click();
  const link = page.getByRole("link", { name: /^×5 for gringotts until \w{3}, .* E[SD]T$/ });
  await expect(page.getByLabel("Before and after").locator(link), "the form is kept").toHaveAttribute(
    "target",
    "_blank",
  );

  await confirm(page, "Grant override", "Ticket 4301");
  await page.getByRole("dialog", { name: "Override granted" }).locator(link).click();
  await expect(page).toHaveURL(`/overrides/${winner.id}`);
  await expect(page.getByRole("dialog")).toHaveCount(0);

  await page.goto("/overrides?customer=gringotts");
  await page.getByRole("link", { name: "×2" }).click();
  await expect(page.getByText("Hidden on")).toHaveText(/^Hidden on plan-free by the override ×5 .*“Ticket 4300”/);
  await inspect(page, "override-hidden");
  await link.click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("gringotts: ×5");
});

test("what is deleted in Kubernetes is said to be gone, and keeps its history", async ({ page }) => {
  kubectl("apply", "-f", "tests/short-lived.yaml");
  kubectl("wait", "-f", "tests/short-lived.yaml", "--for=condition=Ready", "--timeout=60s");
  await openAsAdmin(page, "/overrides?customer=pied");
  await page.getByRole("link", { name: "×4" }).click();
  await expect(page.getByText("Read-only here.")).toBeVisible();

  kubectl("delete", "-f", "tests/short-lived.yaml");
  await expect(page.getByText("There is no such override")).toBeVisible();
  await expect(page.getByText("Active", { exact: true })).toHaveCount(0);
  await expect(page.getByRole("row", { name: "Deleted" })).toContainText("×4 for pied-piper");

  await page.goto("/rules/default/plan-legacy");
  await expect(page.getByText("There is no such rule")).toBeVisible();
  await expect(page.getByRole("row", { name: "Deleted" })).toContainText("7 a day for each customer");

  await page.route(/\/api\/v1\/overrides/, (route) => route.fulfill({ status: 404, body: "No backend" }));
  await page.goto("/overrides/any");
  await expect(page.getByRole("alert"), "a proxy's 404 is a failure").toContainText("Could not load this override");
});

test("a grant that would take the place of a higher one says so", async ({ page }) => {
  await grant("monarch", { multiplier: 5 });
  await openAsAdmin(page, "/customer?value=monarch");
  await page.getByRole("button", { name: "Grant an override" }).click();
  await page.getByLabel("Applies to").selectOption("plan-free");
  const preview = page.getByLabel("Before and after");
  await expect(preview).toContainText(/This gives them less.*100 a day → 40 a day/);
  await page.getByRole("radio", { name: "×10" }).click();
  await expect(preview).toContainText("100 a day → 200 a day");
  await expect(preview).not.toContainText("This gives them less");
});
