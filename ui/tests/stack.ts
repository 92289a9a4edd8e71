import { execFileSync } from "node:child_process";
import type { Schemas } from "../src/api/client.ts";

export function setting(name: string) {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Run these tests with: cargo test --test it browser`);
  return value;
}

export const kubectl = (...args: string[]) => execFileSync(setting("KUBECTL"), args, { encoding: "utf8" });

/** The admin API, with the first admin token. */
export async function admin<T>(path: string, body?: object) {
  const response = await fetch(`${setting("CONTROL_URL")}/api/v1${path}`, {
    method: body ? "POST" : "GET",
    headers: { authorization: `Bearer ${setting("CONTROL_TOKEN")}`, "content-type": "application/json" },
    body: body && JSON.stringify(body),
  });
  if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
  return (await response.json()) as T;
}

export const inHours = (hours: number) => new Date(Date.now() + hours * 3_600_000).toISOString();

export const grant = (customer: string, spec: Partial<Schemas["OverrideSpec"]> = {}) =>
  admin<Schemas["Override"]>("/overrides", {
    customer,
    multiplier: 2,
    expiresAt: inHours(24),
    reason: "Data import",
    ...spec,
  });

export const keyOf = (customer: string) => `key-of-${customer}`;

/** The statuses of requests through Envoy, one after another. */
export async function callApi(customer: string, plan: string, times = 1) {
  const statuses = [];
  for (let call = 0; call < times; call++) {
    const headers = { "x-customer": customer, "x-plan": plan, "x-api-key": keyOf(customer) };
    const response = await fetch(`${setting("GATEWAY_URL")}/orders`, { headers });
    await response.arrayBuffer();
    statuses.push(response.status);
  }
  return statuses;
}

/** Many checks at once, straight to a limiter. */
export async function check(attributes: Record<string, string>, times: number, cost = 1) {
  const response = await fetch(`${setting("LIMITER_URL")}/v1/check/batch`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify(Array.from({ length: times }, () => ({ attributes, cost }))),
  });
  const answer = await response.text();
  if (!response.ok) throw new Error(`The limiter answered ${response.status}: ${answer}`);
}
