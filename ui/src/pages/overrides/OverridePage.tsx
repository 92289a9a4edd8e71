import { useQuery } from "@tanstack/react-query";
import { Link, useParams } from "@tanstack/react-router";
import type { Schemas } from "../../api/client";
import { Card, Facts, Notice, Page } from "../../components/layout";
import { Loaded, Skeleton } from "../../components/states";
import { Ago, RolloutBadge, RuleLink, SubjectLink } from "../../components/values";
import { resourceName, shortValue } from "../../lib/format";
import { dateTime } from "../../lib/time";
import { History, Missing } from "../AuditTable";
import { Findings } from "./Findings";
import { OverrideActions } from "./OverrideActions";
import { StateBadge } from "./OverrideTable";
import { overrideQuery } from "./RolloutDialog";

export function OverridePage() {
  const { id } = useParams({ from: "/overrides/$id" });
  const query = useQuery(overrideQuery(id));
  const override = query.data;
  return (
    <Page
      kind={
        <Link to="/overrides" activeOptions={{ exact: true }}>
          Overrides
        </Link>
      }
      title={override ? `${shortValue(override.subject.value)}: ${override.effect}` : "Override"}
      badges={override && <StateBadge state={override.state} />}
      actions={override && <OverrideActions override={override} />}
    >
      <Loaded query={query} what="this override" skeleton={<Skeleton rows={2} height={190} />}>
        {(override) => (override ? <Details override={override} /> : <Missing kind="override" object={id} />)}
      </Loaded>
    </Page>
  );
}

function Details({ override }: { override: Schemas["Override"] }) {
  const { spec, resource, state } = override;
  const { domain = "default", rules = [] } = spec;
  return (
    <>
      {resource && (
        <Notice tone="neutral">
          Read-only here. It comes from the Kubernetes resource <code>CustomerOverride {resourceName(resource)}</code>,
          so change it there.
        </Notice>
      )}
      <Findings {...override} />
      <Card>
        <Facts
          facts={{
            For: <SubjectLink {...override.subject} />,
            Rules:
              rules.length > 0 ? (
                <div className="row">
                  {rules.map((rule) => (
                    <RuleLink key={rule} domain={domain} rule={rule} />
                  ))}
                </div>
              ) : (
                `Every rule of the domain ${domain} that allows overrides`
              ),
            Reason: spec.reason,
            Starts: spec.startsAt && dateTime(spec.startsAt),
            Ends:
              state === "revoked"
                ? `Revoked ${dateTime(override.updatedAt)}`
                : spec.expiresAt
                  ? dateTime(spec.expiresAt)
                  : "Never",
            Granted: `${dateTime(override.createdAt)} by ${override.createdBy}`,
            "Last used": <Ago at={override.lastUsedAt} otherwise="Not used" />,
            Rollout: <RolloutBadge rollout={override.rollout} />,
          }}
        />
      </Card>
      <History kind="override" object={override.id} />
    </>
  );
}
