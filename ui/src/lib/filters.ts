import { useNavigate } from "@tanstack/react-router";

/** Filters live in the address, as plain text: the router's own JSON would turn the customer `1e3` into 1000. */
export const parseSearch = (search: string): Record<string, string> => Object.fromEntries(new URLSearchParams(search));

export function stringifySearch(search: Record<string, string | undefined>) {
  const given = Object.entries(search).filter((entry): entry is [string, string] => Boolean(entry[1]));
  return given.length > 0 ? `?${new URLSearchParams(given).toString()}` : "";
}

export const text = "text";

type Shape = Record<string, typeof text | readonly string[]>;
type Filters<S extends Shape> = { [K in keyof S]?: S[K] extends readonly string[] ? S[K][number] : string };

/** A page's filters: each is free text or one of a list. Any other value counts as not given. */
export function filters<const S extends Shape>(shape: S) {
  return (search: Record<string, unknown>) =>
    Object.fromEntries(
      Object.entries(shape).map(([name, allowed]) => {
        const value = search[name];
        const valid = typeof value === "string" && value !== "" && (allowed === text || allowed.includes(value));
        return [name, valid ? value : undefined];
      }),
    ) as Filters<S>;
}

/** Changes some of the open page's filters, and keeps the rest. */
export function useSetFilters<Search>() {
  const navigate = useNavigate();
  return (change: Search) => void navigate({ to: ".", search: (old) => ({ ...old, ...change }), replace: true });
}
