import { useQuery } from "@tanstack/react-query";
import { api, unwrap, type Schemas } from "../../api/client";
import { ReasonDialog } from "../../components/dialogs";
import { Notice } from "../../components/layout";
import { Loaded, Skeleton } from "../../components/states";
import { count, duration, ruleName, shortValue } from "../../lib/format";
import { customerQuery } from "../customers/queries";
import { PreviewBox } from "./Preview";
import { RolloutDialog } from "./RolloutDialog";

const CALENDAR = ["day", "week", "month"];

export function RevokeDialog({ id, version, effect, subject }: Schemas["Override"]) {
  const customer = useQuery(customerQuery(subject));
  return (
    <ReasonDialog<Schemas["Override"]>
      title="Revoke this override"
      description={`It ends now for ${shortValue(subject.value)} (${effect}). What they have used is kept.`}
      action="Revoke override"
      danger
      done={(changed) => <RolloutDialog title="Override revoked" changed={changed} />}
      send={(reason) =>
        unwrap(api.POST("/api/v1/overrides/{id}/revoke", { params: { path: { id } }, body: { version, reason } }))
      }
    >
      <PreviewBox>
        <Loaded query={customer} what="the preview" skeleton={<Skeleton rows={1} height={44} />}>
          {(detail) => <Losses id={id} {...detail} />}
        </Loaded>
      </PreviewBox>
    </ReasonDialog>
  );
}

function Losses({ id, rules, overrides }: Schemas["CustomerDetail"] & { id: string }) {
  const affected = rules.filter(({ limit }) => limit.overrideId === id);
  if (affected.length === 0) return <p className="muted">It sets none of the limits that they have met.</p>;
  return (
    <>
      {affected.map((rule) => (
        <Loss key={`${rule.domain}/${rule.rule}`} {...rule} />
      ))}
      {overrides.some((other) => other.id !== id && other.state === "active") && (
        <p className="muted small">They have another active override, which takes over wherever it applies.</p>
      )}
    </>
  );
}

function Loss({ domain, rule, mode, limit, counters }: Schemas["CustomerRule"]) {
  const { capacity, remaining, resetSeconds } = counters[0] ?? {};
  const used = (capacity ?? 0) - (remaining ?? 0);
  return (
    <>
      <div>
        <p className="strong">{ruleName(domain, rule)}</p>
        <p>
          <del>{limit.text}</del> → <ins>the rule's own {count(limit.baseLimit)}</ins>
        </p>
      </div>
      {mode === "Enforce" && CALENDAR.includes(limit.per) && used >= limit.baseLimit && (
        <Notice tone="warn">
          They have used {count(used)} this {limit.per}, so they would be denied until the quota resets in{" "}
          {duration(resetSeconds ?? 0)}.
        </Notice>
      )}
    </>
  );
}
