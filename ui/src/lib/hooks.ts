import { useEffect, useState, useSyncExternalStore } from "react";

let now = Date.now();
const tick = new EventTarget();
setInterval(() => {
  now = Date.now();
  tick.dispatchEvent(new Event("change"));
}, 1000);

const changesOf = (target: EventTarget) => (notify: () => void) => {
  target.addEventListener("change", notify);
  return () => target.removeEventListener("change", notify);
};

const ticks = changesOf(tick);
export const useNow = () => useSyncExternalStore(ticks, () => now);

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
const schemeChanges = changesOf(darkScheme);
export const useDarkScheme = () => useSyncExternalStore(schemeChanges, () => darkScheme.matches);

export function useDebounced(value: string, delayMs = 200) {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), delayMs);
    return () => clearTimeout(timer);
  }, [value, delayMs]);
  return settled;
}

/** The value as it was when `hold` became true. */
export function useHeld<T>(value: T, hold: boolean) {
  const [held, setHeld] = useState<{ value: T }>();
  if (hold && !held) setHeld({ value });
  if (!hold && held) setHeld(undefined);
  return hold && held ? held.value : value;
}
