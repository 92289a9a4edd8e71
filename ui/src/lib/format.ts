import type { Schemas } from "../api/client";

// English digits, to match the sentences that the API writes.
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const precise = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });

export const count = (value: number) => whole.format(value);
export const compact = (value: number) => short.format(value);
export const rate = (value: number) => (value < 10 ? precise.format(value) : whole.format(value));
export const milliseconds = (value: number) => `${rate(value)} ms`;
export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const capitalised = (words: string) => words.charAt(0).toUpperCase() + words.slice(1);

/** Rounded down, so that 100% means all of it. */
export function percent(part: number, total: number) {
  const share = total > 0 ? Math.floor((part * 1000) / total) / 10 : 0;
  return part > 0 && share === 0 ? "<0.1%" : `${share}%`;
}

export const bytes = (value: number) =>
  value >= 2 ** 30 ? `${(value / 2 ** 30).toFixed(1)} GiB` : `${(value / 2 ** 20).toFixed(1)} MiB`;

export function duration(seconds: number) {
  if (seconds < 60) return `${Math.round(seconds)} s`;
  if (seconds < 3570) return `${Math.round(seconds / 60)} min`;
  if (seconds < 48 * 3600) return `${Math.round(seconds / 3600)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

/** A digest is too long to read, and its start tells keys apart. */
export const shortValue = (value: string) => (/^sha256:[0-9a-f]{16,}$/.test(value) ? `${value.slice(0, 15)}…` : value);

const ATTRIBUTE_NAMES = new Map([
  ["api_key", "API key"],
  ["client_ip", "Address"],
  ["customer", "Customer"],
  ["user", "User"],
  ["user_id", "User"],
]);

export const attributeName = (attribute: string) => ATTRIBUTE_NAMES.get(attribute) ?? attribute;
export const ruleName = (domain: string, name: string) => (domain === "default" ? name : `${domain}/${name}`);
export const resourceName = ({ namespace, name, cluster }: Schemas["Resource"]) =>
  `${namespace}/${name}${cluster === "default" ? "" : ` in cluster ${cluster}`}`;
