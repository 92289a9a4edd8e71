import { useState } from "react";
import { after, dateTime, DAY_MS, endOfDay, fromInput, HOUR_MS, localInput, timeZone } from "../lib/time";
import { Segmented, TextField } from "./controls";

export type Preset = readonly [label: string, at: Date];

const FRIDAY = 5;

/** Ends that suit a grant that starts at `from`, on the agent's own calendar. */
export function grantPresets(now: Date, from = now): Preset[] {
  // Down to the hour, so that a fast clock does not carry "30 days" past a cap of 30 days.
  const days = (count: number) => new Date(after(from, count * DAY_MS - 5 * 60_000).setMinutes(0, 0, 0));
  const presets: Preset[] = [
    ["1 hour", after(from, HOUR_MS)],
    ["Today", endOfDay(now, 0)],
    ["Tomorrow", endOfDay(now, 1)],
    ["Friday", endOfDay(from, (FRIDAY - from.getDay() + 7) % 7 || 7)],
    ["7 days", days(7)],
    ["30 days", days(30)],
  ];
  return presets.filter(([, at]) => at > from);
}

interface EndOptions {
  presets: (now: Date) => Preset[];
  initial: string;
  /** Presets further ahead than this are not offered. */
  maxSeconds?: number;
  offerNever?: boolean;
}

/** When something ends: the choice, and the control that makes it. */
export function useEnd({ presets, initial, maxSeconds = Infinity, offerNever }: EndOptions) {
  const [now] = useState(() => new Date());
  const offered = presets(now).filter(([, at]) => at > now && at.getTime() - now.getTime() <= maxSeconds * 1000);
  const first = offered.find(([label]) => label === initial) ?? offered[0];
  const labels = [...offered.map(([label]) => label), "Custom", ...(offerNever ? ["Never"] : [])];
  const [chosen, setChoice] = useState("");
  const choice = labels.includes(chosen) ? chosen : (first?.[0] ?? "Custom");
  const [custom, setCustom] = useState(localInput(first?.[1] ?? after(now, HOUR_MS)));
  const at = choice === "Custom" ? fromInput(custom) : offered.find(([label]) => label === choice)?.[1].toISOString();

  const picker = (
    <div className="field">
      <Segmented
        label="Ends"
        labelled
        value={choice}
        options={labels.map((label) => [label, label])}
        onChange={setChoice}
      />
      {choice === "Custom" && (
        <TextField label="End date and time" type="datetime-local" required value={custom} onChange={setCustom} />
      )}
      <p className="muted small">
        {choice === "Never"
          ? "It lasts until someone revokes it."
          : at && `${dateTime(at)}, in your time zone (${timeZone}).`}
      </p>
    </div>
  );
  return { at, never: choice === "Never", picker };
}
