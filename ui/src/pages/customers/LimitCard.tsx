import { useState } from "react";
import { api, unwrap, type Schemas } from "../../api/client";
import { TrafficChart } from "../../components/Chart";
import { Button, Meter } from "../../components/controls";
import { ReasonDialog, useDialog } from "../../components/dialogs";
import { Badge, Card } from "../../components/layout";
import { ModeBadge, RuleLink } from "../../components/values";
import { attributeName, count, duration, ruleName, shortValue } from "../../lib/format";
import { useSession } from "../../session";
import { GrantDialog } from "../overrides/GrantDialog";
import { Origin } from "./Origin";

type Rule = Schemas["CustomerRule"];
type Counter = Schemas["Counter"];

const COUNTERS_SHOWN = 3;
const NEARLY_EMPTY = 0.1;

const shareLeft = ({ remaining, capacity }: Counter) => (remaining == null ? 1 : capacity ? remaining / capacity : 0);
export const isEmpty = (counter: Counter) => shareLeft(counter) <= 0;
export const isLow = (counter: Counter) => shareLeft(counter) <= NEARLY_EMPTY;

export function LimitCard({ subject, rule, limiting }: { subject: Schemas["Subject"]; rule: Rule; limiting: boolean }) {
  const { canChange } = useSession();
  const show = useDialog();
  const [all, setAll] = useState(false);
  const { limit, counters } = rule;
  return (
    <Card
      title={
        <>
          <RuleLink domain={rule.domain} rule={rule.rule} />
          {limiting && <Badge tone="bad">Limiting</Badge>}
          {rule.mode !== "Enforce" && <ModeBadge mode={rule.mode} />}
          {limit.overrideId && <Badge tone="accent">Overridden</Badge>}
        </>
      }
      aside={
        rule.overridable ? (
          canChange && (
            <Button small onClick={() => show(<GrantDialog subject={subject} domain={rule.domain} rule={rule.rule} />)}>
              Change this limit
            </Button>
          )
        ) : (
          <span className="muted small">No override can raise this limit</span>
        )
      }
    >
      <div className="limit">
        <div className="stack">
          <div>
            <p className="figure">{limit.text}</p>
            <p>
              <Origin rule={rule.rule} limit={limit} />
            </p>
            {limit.overrideReason && <blockquote>{limit.overrideReason}</blockquote>}
          </div>
          {(all ? counters : counters.slice(0, COUNTERS_SHOWN)).map((counter) => (
            <CounterRow key={JSON.stringify(counter.key)} rule={rule} counter={counter} />
          ))}
          {counters.length > COUNTERS_SHOWN && (
            <Button small look="quiet" onClick={() => setAll(!all)}>
              {all ? "Show the emptiest only" : `Show all ${counters.length} counters`}
            </Button>
          )}
        </div>
        <TrafficChart points={rule.series} height={140} />
      </div>
      <p className="card-foot">
        {rule.description && <b>{rule.description} · </b>}
        {rule.summary}
      </p>
    </Card>
  );
}

function CounterRow({ rule, counter }: { rule: Rule; counter: Counter }) {
  const { canChange, isAdmin } = useSession();
  const show = useDialog();
  const { key, attributes, remaining, capacity, resetSeconds } = counter;
  const shared = key.length === 0;
  const name = shared
    ? "Shared by all callers"
    : key.map(({ attribute, value }) => `${attributeName(attribute)} ${shortValue(value)}`).join(", ");
  if (remaining == null || capacity == null) {
    return (
      <p className="muted small">
        {name}: {rule.limit.limit == null ? "not counted while exempt" : "no reading"}
      </p>
    );
  }
  const reset = (
    <ReasonDialog
      title="Reset this counter"
      description={`${name}: back to ${count(capacity)} left under ${ruleName(rule.domain, rule.rule)}. Usage for billing is kept. This cannot be undone.`}
      action="Reset the counter"
      done="The counter was reset."
      send={(reason) =>
        unwrap(
          api.POST("/api/v1/customers/reset", { body: { domain: rule.domain, rule: rule.rule, attributes, reason } }),
        )
      }
    />
  );
  return (
    <div className="counter">
      <div className="row">
        <span>
          <b>{count(remaining)}</b> of {count(capacity)} left
        </span>
        {counter.degraded && <Badge tone="warn">Without Redis</Badge>}
        {remaining < capacity && Boolean(resetSeconds) && (
          <span className="muted small push">
            {remaining > 0 ? "full again" : "room again"} in {duration(resetSeconds ?? 0)}
          </span>
        )}
      </div>
      <Meter label={`Left for ${name}`} value={remaining} max={capacity} tone={isLow(counter) ? "bad" : "accent"} />
      <div className="row">
        <span className="muted small">{name}</span>
        {(shared ? isAdmin : canChange) && (
          <button type="button" className="link small push" aria-label={`Reset ${name}`} onClick={() => show(reset)}>
            Reset
          </button>
        )}
      </div>
    </div>
  );
}
