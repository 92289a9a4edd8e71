import { readFile } from "node:fs/promises";
import type { Schemas } from "../src/api/client.ts";
import { confirm, expect, inspect, openAsAdmin, test } from "./browser.ts";
import { admin, callApi, check } from "./stack.ts";

const SINCE = "from=2020-01-01";

/** Each page, and words that only its data puts there. */
const PAGES = [
  ["Customers", "/", "vandelay"],
  ["Customer", "/customer?value=globex", "70 of 500 left"],
  ["Denials", "/denials", "Rule search-tighter would have denied it"],
  ["Overrides", "/overrides", "Agreed in their contract"],
  ["Overview", "/overview", "POST /orders"],
  ["Rules", "/rules", "What the pro plan includes"],
  ["ShadowRule", "/rules/default/search-tighter", "330"],
  ["Usage", `/usage?${SINCE}`, "vandelay"],
  ["Quotas", "/quotas", "430 of 500"],
  ["Audit", "/audit", "spring sale"],
  ["Tokens", "/tokens", "Active"],
] as const;

test("every page shows its data, and passes axe", async ({ page }) => {
  await openAsAdmin(page, "/explain");
  await page.getByLabel("Attributes").fill("plan = free\n\napi_key=k1\ncustomer=hooli");
  await page.getByRole("button", { name: "Explain" }).click();
  await expect(page.getByRole("row", { name: /^plan-free/ })).toContainText("60 a day");
  await inspect(page, "full-Explain");

  for (const [name, path, words] of PAGES) {
    await page.goto(path);
    await expect(page.getByRole("main").getByText(words).first()).toBeVisible();
    await inspect(page, `full-${name}`);
  }
});

test("in a narrow window, no page or table scrolls sideways", async ({ page }) => {
  await page.setViewportSize({ width: 400, height: 800 });
  await openAsAdmin(page, "/");
  for (const [name, path, words] of PAGES) {
    await page.goto(path);
    await expect(page.getByRole("main").getByText(words).first()).toBeVisible();
    const tooWide = (boxes: Element[]) => boxes.filter((box) => box.scrollWidth > box.clientWidth).length;
    await expect.poll(() => page.locator("html, nav, .table").evaluateAll(tooWide), name).toBe(0);
    if (name === "Customer" || process.env.SCREENSHOTS) await inspect(page, `narrow-${name}`);
  }
});

test("every page says what failed when the network drops, and recovers", async ({ page }) => {
  await openAsAdmin(page, "/");
  await page.route(/\/api\/v1\/(?!session)/, (route) => route.abort());
  for (const [name, path] of PAGES) {
    await page.goto(path);
    await expect(page.getByRole("alert").first()).toContainText(/Could not load .*did not answer/);
    // They all fail through one component, so one look by axe does for all.
    if (name === "Overview" || process.env.SCREENSHOTS) await inspect(page, `failing-${name}`);
  }
  await page.unrouteAll();
  await page.goto("/overrides");
  await expect(page.getByText("Agreed in their contract")).toBeVisible();

  await page.route(/\/api\/v1\/overrides/, (route) => route.abort());
  await expect(page.getByText("Could not refresh overrides")).toContainText("Last updated");
  await expect(page.getByText("Agreed in their contract"), "stale data stays").toBeVisible();
  await inspect(page, "failing-stale");
  await page.unrouteAll();
  await expect(page.getByText("Could not refresh overrides")).toBeHidden();
});

test("usage is filtered through the address, and downloads as the same CSV", async ({ page }) => {
  await openAsAdmin(page, `/usage?${SINCE}`);
  await page.getByRole("radio", { name: "By month" }).click();
  await page.getByLabel("Customer name").fill("initech");
  await expect(page).toHaveURL(/customer=initech/);
  await page.reload();
  await expect(page.getByRole("cell")).toHaveText([
    /^\d{4}-\d\d$/,
    "initech",
    "monthly-quota",
    "500",
    "60",
    "500",
    "60",
  ]);
  await expect(page.getByText("Nothing dropped")).toBeVisible();

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Download CSV" }).click(),
  ]);
  const [, ...rows] = (await readFile(await download.path(), "utf8")).trim().split("\n");
  expect(rows).toEqual([expect.stringMatching(/initech.*monthly-quota.*500.*60/)]);
});

test("the paused log holds its rows while new denials arrive", async ({ page }) => {
  await openAsAdmin(page, "/denials");
  await expect(page.getByRole("link", { name: "vandelay" }).first()).toBeVisible();
  await page.getByRole("button", { name: "Pause" }).click();
  await callApi("tyrell", "trial", 3);
  await page.waitForResponse(
    async (response) => response.url().includes("/api/v1/denials") && (await response.text()).includes("tyrell"),
    { timeout: 60_000 },
  );
  await page.evaluate(() => new Promise(requestAnimationFrame).then(() => new Promise(requestAnimationFrame)));
  expect(await page.getByRole("link", { name: "tyrell" }).count()).toBe(0);
  await page.getByRole("button", { name: "Resume" }).click();
  await expect(page.getByRole("link", { name: "tyrell" }).first()).toBeVisible();
});

test("markup in a name, a route or a reason stays text", async ({ page }) => {
  const customer = `<b data-markup>R&D</b> "1e3"`;
  const reason = `<img data-markup src="/favicon.svg"><script data-markup></script> &amp;`;
  await check({ customer, plan: "pro", route: "GET /<i data-markup>" }, 510);
  await expect
    .poll(async () => (await admin<Schemas["CustomerMatches"]>("/customers/search", { query: "<b" })).items.length)
    .toBe(1);

  await openAsAdmin(page, "/");
  await page.getByRole("link", { name: customer }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(customer);
  await page.getByRole("button", { name: "Grant an override" }).click();
  await confirm(page, "Grant override", reason);
  await page.getByRole("button", { name: "Done" }).click();
  await expect(page.locator("blockquote")).toHaveText(reason);
  await expect(page.locator("[data-markup]")).toHaveCount(0);

  for (const [path, words] of [
    ["/overrides", reason],
    ["/audit", reason],
    ["/denials", customer],
    ["/overview", "<i"],
    [`/usage?${SINCE}`, customer],
  ] as const) {
    await page.goto(path);
    await expect(page.getByText(words).first()).toBeVisible();
    await expect(page.locator("[data-markup]")).toHaveCount(0);
  }
});

test("the audit log says what a new rule is", async ({ page }) => {
  await openAsAdmin(page, "/audit?kind=rule");
  for (const name of [
    "plan-free: 20 a day for each api_key, when plan is free",
    "search-tighter: 100 a day for each customer, when route is GET /search (mode Shadow)",
  ])
    await expect(page.getByRole("row", { name })).toContainText("Created");
});

test("Explain names what is wrong, recovers from a failure, and links to the override", async ({ page }) => {
  await openAsAdmin(page, "/explain");
  const explain = async (attributes: string, domain = "default") => {
    await page.getByLabel("Attributes").fill(attributes);
    await page.getByLabel("Domain").fill(domain);
    await page.getByRole("button", { name: "Explain" }).click();
  };
  await explain("plan=free\n\nhooli");
  await expect(page.getByRole("alert")).toContainText("Line 3 needs a name");
  await explain("plan=free\nplan=pro");
  await expect(page.getByRole("alert")).toContainText("Line 2 gives plan a second value");
  await explain("plan=free", "shop");
  await expect(page.getByRole("alert")).toContainText("no rule has this domain");
  await expect(page.getByText("Domains that have rules: default.")).toBeVisible();

  await page.route(/\/api\/v1\/explain/, (route) => route.abort());
  await explain("plan=free\napi_key=k1\ncustomer=hooli");
  await expect(page.getByRole("alert")).toContainText(/Could not explain this request.*did not answer/);
  await page.unrouteAll();
  await page.getByRole("button", { name: "Try again" }).click();
  await page.getByRole("link", { name: "permanent override" }).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText("hooli: ×3");
});
