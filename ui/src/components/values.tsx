import { Link } from "@tanstack/react-router";
import type { Schemas } from "../api/client";
import { attributeName, count, ruleName, shortValue } from "../lib/format";
import { useNow } from "../lib/hooks";
import { dateTime, relative } from "../lib/time";
import { useSession } from "../session";
import { Badge, type Tone } from "./layout";

export function Ago({ at, otherwise = "Never" }: { at?: string | number | null; otherwise?: string }) {
  const now = useNow();
  if (!at) return <span className="muted">{otherwise}</span>;
  return (
    <time dateTime={new Date(at).toISOString()} title={dateTime(at)}>
      {relative(at, now)}
    </time>
  );
}

export function When({ at }: { at: string }) {
  return (
    <>
      <time dateTime={at}>{dateTime(at)}</time>
      <p className="muted small">
        <Ago at={at} />
      </p>
    </>
  );
}

/** Zero is greyed, so that the eye finds the rest. */
export function Count({ value }: { value: number }) {
  return <span className={value === 0 ? "muted" : undefined}>{count(value)}</span>;
}

/** Without an attribute, the value names a customer. */
export function SubjectLink({ attribute, value, plain }: { attribute?: string; value: string; plain?: boolean }) {
  const { customerAttribute } = useSession();
  const named = attribute !== undefined && attribute !== customerAttribute && !plain;
  return (
    <span className="name">
      {named && <span className="muted">{attributeName(attribute)} </span>}
      <Link to="/customer" search={{ attribute, value }}>
        {shortValue(value)}
      </Link>
    </span>
  );
}

export function RuleLink({ domain, rule }: { domain: string; rule: string }) {
  return (
    <Link className="name" to="/rules/$domain/$name" params={{ domain, name: rule }}>
      {ruleName(domain, rule)}
    </Link>
  );
}

const MODES: Record<Schemas["Mode"], [Tone, string]> = {
  Enforce: ["good", "Enforced"],
  Warn: ["warn", "Warns only"],
  Shadow: ["accent", "Shadow"],
  Disabled: ["neutral", "Disabled"],
};

export function ModeBadge({ mode }: { mode: Schemas["Mode"] }) {
  const [tone, words] = MODES[mode];
  return <Badge tone={tone}>{words}</Badge>;
}

export const isRolledOut = ({ ready, pods }: Schemas["Rollout"]) => pods > 0 && ready >= pods;

export function RolloutBadge({ rollout }: { rollout: Schemas["Rollout"] }) {
  if (rollout.pods === 0) return <Badge tone="warn">No pods reporting</Badge>;
  return (
    <Badge tone={isRolledOut(rollout) ? "neutral" : "warn"}>
      On {rollout.ready} of {rollout.pods} pods
    </Badge>
  );
}
