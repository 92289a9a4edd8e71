import { Field } from "@base-ui/react/field";
import { Meter as BaseMeter } from "@base-ui/react/meter";
import { Radio } from "@base-ui/react/radio";
import { RadioGroup } from "@base-ui/react/radio-group";
import { useEffect, useEffectEvent, useId, useState, type ComponentProps, type ReactNode } from "react";
import type { Schemas } from "../api/client";
import { useDebounced } from "../lib/hooks";
import type { Tone } from "./layout";
import { toast } from "./Toasts";

type ButtonProps = ComponentProps<"button"> & { look?: "plain" | "primary" | "danger" | "quiet"; small?: boolean };

export function Button({ look = "plain", small, ...props }: ButtonProps) {
  return <button type="button" className={`button ${look}${small ? " small" : ""}`} {...props} />;
}

export function CopyButton({ text, what }: { text: string; what: string }) {
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!isSecureContext) return null;
  const copy = () =>
    navigator.clipboard.writeText(text).then(
      () => toast(`Copied the ${what}.`),
      () => toast(`The browser refused to copy. Select the ${what} and copy it by hand.`, "alert"),
    );
  return (
    <Button small onClick={() => void copy()}>
      Copy {what}
    </Button>
  );
}

type TextFieldProps = Omit<Field.Control.Props, "value" | "onChange"> & {
  label: string;
  hint?: ReactNode;
  value: string;
  onChange: (value: string) => void;
};

export function TextField({ label, hint, onChange, ...props }: TextFieldProps) {
  return (
    <Field.Root className="field">
      <Field.Label>{label}</Field.Label>
      <Field.Control className="input" autoComplete="off" onValueChange={(value) => onChange(value)} {...props} />
      {hint && <Field.Description className="muted small">{hint}</Field.Description>}
    </Field.Root>
  );
}

/** A text filter that reaches the address once typing pauses, and follows the address when that changes. */
export function FilterInput({
  label,
  value = "",
  onChange,
}: {
  label: string;
  value?: string;
  onChange: (value: string) => void;
}) {
  const [typed, setTyped] = useState(value);
  const [followed, setFollowed] = useState(value);
  const settled = useDebounced(typed).trim();
  if (value !== followed) {
    setFollowed(value);
    if (value !== settled) setTyped(value);
  }
  const report = useEffectEvent((text: string) => {
    if (text !== value) onChange(text);
  });
  useEffect(() => report(settled), [settled]);
  return (
    <input
      className="input filter"
      type="search"
      aria-label={label}
      placeholder={label}
      value={typed}
      onChange={(event) => setTyped(event.target.value)}
    />
  );
}

interface ChoiceProps<T extends string> {
  label: string;
  /** Whether the label is seen as well as spoken. */
  labelled?: boolean;
  value: T;
  options: readonly (readonly [value: T, label: string])[];
  onChange: (value: T) => void;
}

export function Segmented<T extends string>({ label, labelled, value, options, onChange }: ChoiceProps<T>) {
  const id = useId();
  return (
    <div className="field">
      <span id={id} hidden={!labelled}>
        {label}
      </span>
      <RadioGroup className="segmented" aria-labelledby={id} value={value} onValueChange={(chosen) => onChange(chosen)}>
        {options.map(([option, words]) => (
          <Radio.Root key={option} value={option}>
            {words}
          </Radio.Root>
        ))}
      </RadioGroup>
    </div>
  );
}

export function Select<T extends string>({ label, labelled, value, options, onChange }: ChoiceProps<T>) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id} className={labelled ? undefined : "unseen"}>
        {label}
      </label>
      <select id={id} className="input" value={value} onChange={(event) => onChange(event.target.value as T)}>
        {options.map(([option, words]) => (
          <option key={option} value={option}>
            {words}
          </option>
        ))}
      </select>
    </div>
  );
}

type Range = Schemas["Range"];

export const RANGE_WORDS: Record<Range, string> = {
  "1h": "the last hour",
  "24h": "the last 24 hours",
  "7d": "the last 7 days",
  "30d": "the last 30 days",
};

export function RangePicker({ value, onChange }: { value: Range; onChange: (range: Range) => void }) {
  const options = (Object.keys(RANGE_WORDS) as Range[]).map((range) => [range, range] as const);
  return <Segmented label="Time range" value={value} options={options} onChange={onChange} />;
}

export function Meter({
  label,
  value,
  max,
  tone = "accent",
}: {
  label: string;
  value: number;
  max: number;
  tone?: Tone;
}) {
  return (
    <BaseMeter.Root aria-label={label} value={Math.min(value, max)} max={Math.max(max, 1)}>
      <BaseMeter.Track className={`meter ${tone}`}>
        <BaseMeter.Indicator />
      </BaseMeter.Track>
    </BaseMeter.Root>
  );
}
