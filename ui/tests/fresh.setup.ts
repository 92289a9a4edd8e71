import type { Schemas } from "../src/api/client.ts";
import { expect, inspect, openAsAdmin, test } from "./browser.ts";
import { admin, check, grant, inHours, keyOf, kubectl } from "./stack.ts";

test("each page of a fresh installation says why it is empty", async ({ page }) => {
  await openAsAdmin(page, "/");
  for (const [name, words] of Object.entries({
    Customers: "Nobody has been limited lately",
    Denials: "No denials to show",
    Overrides: "No active overrides",
    Overview: "No checks yet",
    Rules: "No rules yet",
    Usage: "No usage on these days",
    Quotas: "Nobody has used 80% of a quota",
  })) {
    await page.getByRole("navigation").getByRole("link", { name }).click();
    await expect(page.getByText(words)).toBeVisible();
    await inspect(page, `empty-${name}`);
  }
  for (const [name, path, words] of [
    ["Customer", "/customer?value=nobody", "No request of theirs has met a rule"],
    ["Audit", "/audit?kind=rule", "No changes to show"],
    ["Override", "/overrides/unknown", "There is no such override"],
    ["Rule", "/rules/default/unknown", "There is no such rule"],
    ["Unknown", "/nowhere", "Nothing is at this address"],
  ] as const) {
    await page.goto(path);
    await expect(page.getByText(words)).toBeVisible();
    await inspect(page, `empty-${name}`);
  }
  await page.goto("/explain");
  await page.getByRole("button", { name: "Explain" }).click();
  await expect(page.getByText("This domain has no rules")).toBeVisible();
});

test("rules from kubectl and traffic through a limiter reach the admin API", async () => {
  kubectl("apply", "-f", "tests/rules.yaml");
  kubectl("wait", "-f", "tests/rules.yaml", "--for=condition=Ready", "--timeout=60s");
  await expect
    .poll(async () => (await admin<Schemas["Limiters"]>("/limiters")).pods.filter((pod) => pod.current).length)
    .toBe(2);

  await grant("umbrella", { reason: "Ticket 4102: moving their archive" });
  await grant("soylent", { startsAt: inHours(48), expiresAt: inHours(96), reason: "Ticket 4177: spring sale" });
  for (const [customer, plan, route, times] of [
    ["globex", "pro", "GET /search", 429],
    // Alone, since a quota is listed as of the check that ended last.
    ["globex", "pro", "GET /search", 1],
    ["initech", "pro", "POST /orders", 560],
    ["umbrella", "free", "GET /orders", 15],
    ["vandelay", "free", "GET /orders", 45],
  ] as const) {
    await check({ customer, plan, route, api_key: keyOf(customer), client_ip: "192.0.2.7" }, times);
  }
  await expect
    .poll(async () => (await admin<Schemas["Overview"]>("/overview")).totals)
    .toMatchObject({ allowed: 965, denied: 85 });
});
