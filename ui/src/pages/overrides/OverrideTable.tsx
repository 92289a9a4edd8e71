import { Link } from "@tanstack/react-router";
import type { Schemas } from "../../api/client";
import { Badge, type Tone } from "../../components/layout";
import { Table } from "../../components/Table";
import { Ago, isRolledOut, RolloutBadge, SubjectLink, When } from "../../components/values";
import { capitalised, resourceName, ruleName } from "../../lib/format";
import { OverrideActions } from "./OverrideActions";

type Override = Schemas["Override"];

const TONES: Record<Override["state"], Tone> = {
  active: "good",
  scheduled: "accent",
  expired: "neutral",
  revoked: "neutral",
};

export function StateBadge({ state }: { state: Override["state"] }) {
  return <Badge tone={TONES[state]}>{capitalised(state)}</Badge>;
}

function scopeOf({ rules, domain = "default" }: Override["spec"]) {
  if (rules?.length) return rules.map((rule) => ruleName(domain, rule)).join(", ");
  return domain === "default" ? "Overridable rules" : `Overridable rules in ${domain}`;
}

/** With `of`, the table is about one subject, and names another only where it differs. */
export function OverrideTable({ overrides, of }: { overrides: Override[]; of?: Schemas["CustomerDetail"] }) {
  const isIdle = (id: string) => Boolean(of?.rules.length) && !of?.rules.some(({ limit }) => limit.overrideId === id);
  return (
    <Table
      label="Overrides"
      rows={overrides}
      rowKey={({ id }) => id}
      columns={[
        overrides.some(({ subject }) => subject.value !== of?.subject.value) && {
          header: "For",
          cell: ({ subject }) => <SubjectLink {...subject} />,
        },
        {
          header: "Change",
          kind: "nowrap",
          cell: ({ id, effect, spec }) => (
            <>
              <Link to="/overrides/$id" params={{ id }}>
                {effect}
              </Link>
              <p className="muted small name">{scopeOf(spec)}</p>
            </>
          ),
        },
        {
          header: "State",
          cell: ({ id, state, rollout, spec }) => (
            <>
              <StateBadge state={state} />
              {state === "scheduled" && (
                <p className="muted small nowrap">
                  starts <Ago at={spec.startsAt} />
                </p>
              )}
              {state === "active" && isIdle(id) && <p className="muted small nowrap">sets no limit above</p>}
              {state === "active" && !isRolledOut(rollout) && <RolloutBadge rollout={rollout} />}
            </>
          ),
        },
        {
          header: "Reason",
          kind: "wide",
          cell: ({ spec, resource, createdBy }) => (
            <>
              {spec.reason}
              <p className="muted small">{resource ? `CustomerOverride ${resourceName(resource)}` : createdBy}</p>
            </>
          ),
        },
        {
          header: "Ends",
          kind: "nowrap",
          cell: ({ spec, state, updatedAt }) =>
            state === "revoked" ? <When at={updatedAt} /> : spec.expiresAt ? <When at={spec.expiresAt} /> : "Never",
        },
        { header: "Last used", kind: "nowrap", cell: ({ lastUsedAt }) => <Ago at={lastUsedAt} otherwise="Not used" /> },
        {
          header: "Actions",
          kind: "actions",
          cell: (override) =>
            override.resource ? <Badge>Kubernetes, read-only</Badge> : <OverrideActions override={override} small />,
        },
      ]}
    />
  );
}
