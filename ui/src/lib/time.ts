import { duration } from "./format";

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;

export const timeZone = Intl.DateTimeFormat().resolvedOptions().timeZone;

const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const day = { weekday: "short", month: "short", day: "numeric" } as const;
const thisYear = new Intl.DateTimeFormat("en", { ...day, ...clock, timeZoneName: "short" });
const otherYear = new Intl.DateTimeFormat("en", { ...day, ...clock, timeZoneName: "short", year: "numeric" });

export const formats = {
  second: new Intl.DateTimeFormat("en", { month: "short", day: "numeric", ...clock, second: "2-digit" }),
  clock: new Intl.DateTimeFormat("en", clock),
  day: new Intl.DateTimeFormat("en", { month: "short", day: "numeric" }),
  utcDay: new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" }),
};

/** In the reader's time zone, which it names, so that it can be pasted into a ticket. */
export function dateTime(at: string | number | Date) {
  const date = new Date(at);
  return (date.getFullYear() === new Date().getFullYear() ? thisYear : otherYear).format(date);
}

/** The API's sentences give times in UTC, as in "8 Jan 2027, 23:59 UTC". */
export const inReadersZone = (sentence: string) =>
  sentence.replace(/\b\d\d? [A-Z][a-z]{2} \d{4}, \d\d:\d\d UTC/g, (at) => (Date.parse(at) ? dateTime(at) : at));

export function relative(at: string | number, now: number) {
  const seconds = (new Date(at).getTime() - now) / 1000;
  if (Math.abs(seconds) < 5) return "just now";
  return seconds < 0 ? `${duration(-seconds)} ago` : `in ${duration(seconds)}`;
}

export const after = (from: Date, ms: number) => new Date(from.getTime() + ms);

/** The same time on the reader's clock. Counted on the calendar, since a day may have 23 or 25 hours. */
export const daysAfter = (from: Date, days: number) => new Date(new Date(from).setDate(from.getDate() + days));

export const endOfDay = (from: Date, days: number) => new Date(daysAfter(from, days).setHours(23, 59, 0, 0));

/** The value of a `datetime-local` input. */
export const localInput = (date: Date) =>
  new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

/** RFC 3339, or nothing while the input is incomplete. */
export const fromInput = (value: string) => (new Date(value).toJSON() as string | null) ?? undefined;
