import { useQuery } from "@tanstack/react-query";
import { useNavigate, useSearch } from "@tanstack/react-router";
import type { ReactNode } from "react";
import { api, unwrap, type Schemas } from "../../api/client";
import { LIVE_MS, SLOW_MS } from "../../api/hooks";
import { Chart, TrafficChart, type Series } from "../../components/Chart";
import { Meter, RANGE_WORDS, RangePicker } from "../../components/controls";
import { Card, Notice, Page, Stat } from "../../components/layout";
import { Empty, Loaded, Skeleton } from "../../components/states";
import { RuleLink } from "../../components/values";
import { count, milliseconds, percent, plural, rate } from "../../lib/format";
import { Gaps } from "../usage/Gaps";
import { Limiters } from "./Limiters";
import { OffenderTable } from "./OffenderTable";

type Overview = Schemas["Overview"];

export function OverviewPage() {
  const { range = "1h" } = useSearch({ from: "/overview" });
  const navigate = useNavigate({ from: "/overview" });
  const query = useQuery({
    queryKey: ["overview", range],
    queryFn: () => unwrap(api.GET("/api/v1/overview", { params: { query: { range } } })),
    refetchInterval: range === "1h" ? LIVE_MS : SLOW_MS,
  });
  return (
    <Page
      title="Overview"
      lead={`All limiters together, over ${RANGE_WORDS[range]}.`}
      actions={<RangePicker value={range} onChange={(range) => void navigate({ search: { range }, replace: true })} />}
    >
      <Loaded query={query} what="the overview" skeleton={<Skeleton rows={3} height={200} />}>
        {(overview) => <Sections overview={overview} period={RANGE_WORDS[range]} />}
      </Loaded>
      <Limiters />
    </Page>
  );
}

function Sections({ overview, period }: { overview: Overview; period: string }) {
  const { totals, latency, degraded } = overview;
  const checks = totals.allowed + totals.denied;
  const latencies: Series<Schemas["OverviewPoint"]>[] = [
    { label: "Median", colour: "--chart-allowed", value: (point) => point.latency?.p50Ms ?? null },
    { label: "p99", colour: "--chart-shadow", value: (point) => point.latency?.p99Ms ?? null },
  ];
  const named = (rows: Schemas["NamedDenials"][]) =>
    rows.map(({ name, denied }) => [name ?? <span className="muted">None or other</span>, denied] as const);
  return (
    <>
      {degraded > 0 && (
        <Notice tone="warn">
          <b>{plural(degraded, "check")} had to be decided without Redis</b> in {period}, each by its rule's fail mode.
        </Notice>
      )}
      <Gaps gaps={overview.gaps} />
      <div className="stats">
        <Stat label="Checks a second" value={rate(overview.checksPerSecond)}>
          {count(checks)} in {period}
        </Stat>
        <Stat label="Denied" value={percent(totals.denied, checks)}>
          {plural(totals.denied, "check")}
        </Stat>
        <Stat label="Latency, p99" value={latency ? milliseconds(latency.p99Ms) : "–"}>
          {latency ? `Median ${milliseconds(latency.p50Ms)}` : "No checks yet"}
        </Stat>
        <Stat label="Degraded decisions" value={count(degraded)}>
          Made without Redis
        </Stat>
      </div>
      <div className="columns wide-first">
        <Card title="Checks">
          <TrafficChart points={overview.series} />
        </Card>
        <Card title="Latency in milliseconds">
          <Chart
            label="Time to decide a check"
            kind="lines"
            points={overview.series}
            series={latencies}
            format={milliseconds}
          />
        </Card>
      </div>
      <div className="columns">
        <Card title="Paying customers being limited">
          <OffenderTable
            label="Paying customers being limited"
            offenders={overview.payingLimited}
            none={`No paying customer was denied in ${period}.`}
          />
        </Card>
        <Card title="Top offenders">
          <OffenderTable
            label="Top offenders"
            offenders={overview.topOffenders}
            none={`No request was denied in ${period}.`}
          />
        </Card>
      </div>
      <div className="columns three">
        <Ranking
          title="Denials by rule"
          rows={overview.denialsByRule.map(({ domain, rule, denied }) => [
            <RuleLink domain={domain} rule={rule} />,
            denied,
          ])}
        />
        <Ranking title="Denials by plan" rows={named(overview.denialsByPlan)} />
        <Ranking title="Denials by route" rows={named(overview.denialsByRoute)} />
      </div>
    </>
  );
}

function Ranking({ title, rows }: { title: string; rows: (readonly [name: ReactNode, denied: number])[] }) {
  const total = rows.reduce((sum, [, denied]) => sum + denied, 0);
  return (
    <Card title={title}>
      {rows.length === 0 ? (
        <Empty title="No denials" />
      ) : (
        <ol className="ranking">
          {rows.map(([name, denied], place) => (
            <li key={place}>
              <div className="row">
                <span className="name">{name}</span>
                <span className="push">{count(denied)}</span>
              </div>
              <Meter label="Share of denials" value={denied} max={total} />
            </li>
          ))}
        </ol>
      )}
    </Card>
  );
}
