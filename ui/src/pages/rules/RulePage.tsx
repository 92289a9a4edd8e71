import { useQuery } from "@tanstack/react-query";
import { Link, useNavigate, useParams, useSearch } from "@tanstack/react-router";
import { api, unwrapIfFound, type Schemas } from "../../api/client";
import { LIVE_MS } from "../../api/hooks";
import { TrafficChart } from "../../components/Chart";
import { CopyButton, RANGE_WORDS, RangePicker } from "../../components/controls";
import { Card, Facts, Page } from "../../components/layout";
import { Empty, Loaded, Skeleton } from "../../components/states";
import { Ago, RolloutBadge } from "../../components/values";
import { resourceName, ruleName } from "../../lib/format";
import { AuditTable, Missing } from "../AuditTable";
import { OffenderTable } from "../overview/OffenderTable";
import { RuleBadges } from "./RuleBadges";
import { ShadowButton, ShadowNotice } from "./shadow";

const WITHOUT_REDIS: Record<Schemas["FailMode"], string> = {
  Local: "Each pod enforces the limit alone",
  Open: "Every request is allowed",
  Closed: "Every request is denied",
};

function regionWords({ strategy, shares = {}, home }: Schemas["Regions"]) {
  const split = Object.entries(shares).map(([region, share]) => `${region} ${share}%`);
  return {
    Independent: "Each region counts alone",
    Share: `Each region has a share: ${split.join(", ")}`,
    Home: `All are counted in ${home ?? "one region"}`,
    Synced: "Each region decides alone, and they exchange usage",
  }[strategy];
}

export function RulePage() {
  const path = useParams({ from: "/rules/$domain/$name" });
  const { range = "1h" } = useSearch({ from: "/rules/$domain/$name" });
  const navigate = useNavigate({ from: "/rules/$domain/$name" });
  const query = useQuery({
    queryKey: ["rule", path, range],
    queryFn: () => unwrapIfFound(api.GET("/api/v1/rules/{domain}/{name}", { params: { path, query: { range } } })),
    refetchInterval: LIVE_MS,
  });
  const rule = query.data?.rule;
  return (
    <Page
      kind={
        <Link to="/rules" activeOptions={{ exact: true }}>
          Rules
        </Link>
      }
      title={ruleName(path.domain, path.name)}
      badges={rule && <RuleBadges rule={rule} />}
      lead={rule?.summary ?? "\u00a0"}
      actions={
        <>
          <RangePicker value={range} onChange={(range) => void navigate({ search: { range }, replace: true })} />
          {rule && <ShadowButton rule={rule} />}
        </>
      }
    >
      <Loaded query={query} what="this rule" skeleton={<Skeleton rows={3} height={220} />}>
        {(detail) =>
          detail ? (
            <Sections detail={detail} period={RANGE_WORDS[range]} />
          ) : (
            <Missing kind="rule" object={`${path.domain}/${path.name}`} />
          )
        }
      </Loaded>
    </Page>
  );
}

function Sections({ detail, period }: { detail: Schemas["RuleDetail"]; period: string }) {
  const { rule, series, yaml, topDenied, wouldBlock, history } = detail;
  const { spec } = rule;
  const watching = rule.mode === "Shadow" || rule.mode === "Warn";
  return (
    <>
      <ShadowNotice rule={rule} />
      <Card
        title="Traffic"
        aside={
          <Link to="/denials" search={{ domain: rule.domain, rule: rule.name }}>
            See its denials
          </Link>
        }
      >
        <TrafficChart points={series} />
      </Card>
      {(watching || wouldBlock.length > 0) && (
        <Card title="Whom it would have blocked">
          <OffenderTable
            label="Would have been blocked"
            offenders={wouldBlock}
            oneRule
            figure="wouldDeny"
            none={`Enforcing it would have changed nothing in ${period}.`}
          />
        </Card>
      )}
      {(!watching || topDenied.length > 0) && (
        <Card title="Denied most">
          <OffenderTable label="Denied most" offenders={topDenied} oneRule none={`It denied nothing in ${period}.`} />
        </Card>
      )}
      <div className="columns">
        <Card title="About">
          <Facts
            facts={{
              Description: spec.description,
              Algorithm: spec.algorithm,
              Accuracy: spec.accuracy ?? "Exact",
              "Without Redis": WITHOUT_REDIS[spec.failMode ?? "Local"],
              Adaptive: spec.adaptive && (
                <>
                  Shrinks, to no less than {spec.adaptive.minPercent ?? 10}%, while <code>{spec.adaptive.query}</code>{" "}
                  is above {spec.adaptive.target}
                </>
              ),
              Regions: spec.regions && regionWords(spec.regions),
              Resource: rule.resource && <code>RateLimitRule {resourceName(rule.resource)}</code>,
              "Last changed": <Ago at={rule.updatedAt} />,
              Rollout: <RolloutBadge rollout={rule.rollout} />,
            }}
          />
        </Card>
        <Card title="Manifest" aside={<CopyButton text={yaml} what="YAML" />}>
          <pre>{yaml}</pre>
        </Card>
      </div>
      <Card title="History">
        {history.length > 0 ? <AuditTable entries={history} /> : <Empty title="No changes are on record" />}
      </Card>
    </>
  );
}
