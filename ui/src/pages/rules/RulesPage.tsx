import { useSearch } from "@tanstack/react-router";
import { api, unwrap, type Schemas } from "../../api/client";
import { usePages } from "../../api/hooks";
import { FilterInput, RangePicker, Select } from "../../components/controls";
import { Card, Page } from "../../components/layout";
import { Empty, Paged } from "../../components/states";
import { Table } from "../../components/Table";
import { Count, RuleLink } from "../../components/values";
import { useSetFilters } from "../../lib/filters";
import { RuleBadges } from "./RuleBadges";

export function RulesPage() {
  const search = useSearch({ from: "/rules" });
  const filter = useSetFilters<typeof search>();
  const rules = usePages(["rules", search], (cursor) =>
    unwrap(api.GET("/api/v1/rules", { params: { query: { ...search, cursor } } })),
  );
  const domains = rules.data?.pages[0]?.domains ?? [];
  return (
    <Page
      title="Rules"
      lead="Every rule that matches a request applies to it. Rules are written in Kubernetes."
      actions={<RangePicker value={search.range ?? "1h"} onChange={(range) => filter({ range })} />}
    >
      <div className="row">
        <FilterInput label="Name or description" value={search.q} onChange={(q) => filter({ q })} />
        {(domains.length > 1 || search.domain) && (
          <Select
            label="Domain"
            value={search.domain ?? ""}
            options={[["", "Every domain"], ...domains.map((name) => [name, name] as const)]}
            onChange={(domain) => filter({ domain })}
          />
        )}
      </div>
      <Card>
        <Paged
          query={rules}
          what="rules"
          empty={
            (search.q ?? search.domain) ? (
              <Empty icon="search" title="No rule matches">
                Try fewer letters, or another domain.
              </Empty>
            ) : (
              <Empty icon="list" title="No rules yet">
                Nothing is limited until a RateLimitRule exists. Start with{" "}
                <code>kubectl apply -f examples/rules.yaml</code>.
              </Empty>
            )
          }
        >
          {(items) => <RuleTable rules={items} />}
        </Paged>
      </Card>
    </Page>
  );
}

function RuleTable({ rules }: { rules: Schemas["RuleSummary"][] }) {
  return (
    <Table
      label="Rules"
      rows={rules}
      rowKey={({ domain, name }) => `${domain}/${name}`}
      columns={[
        { header: "Rule", cell: ({ domain, name }) => <RuleLink domain={domain} rule={name} /> },
        {
          header: "In plain words",
          kind: "wide",
          cell: ({ summary, spec }) => (
            <>
              {summary}
              <p className="muted small">{spec.description}</p>
            </>
          ),
        },
        {
          header: "State",
          cell: (rule) => (
            <div className="row">
              <RuleBadges rule={rule} />
            </div>
          ),
        },
        { header: "Allowed", kind: "number", cell: ({ totals }) => <Count value={totals.allowed} /> },
        { header: "Denied", kind: "number", cell: ({ totals }) => <Count value={totals.denied} /> },
        { header: "Would block", kind: "number", cell: ({ totals }) => <Count value={totals.wouldDeny} /> },
      ]}
    />
  );
}
