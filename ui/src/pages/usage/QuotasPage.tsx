import { useNavigate, useSearch } from "@tanstack/react-router";
import { api, unwrap, type Schemas } from "../../api/client";
import { usePages } from "../../api/hooks";
import { Meter, Segmented } from "../../components/controls";
import { Badge, Card, Page } from "../../components/layout";
import { Empty, Paged } from "../../components/states";
import { Table } from "../../components/Table";
import { Ago, RuleLink, SubjectLink, When } from "../../components/values";
import { count, percent } from "../../lib/format";

const PERCENTS = { half: 50, most: 80, all: 100 };

export function QuotasPage() {
  const { used = "most" } = useSearch({ from: "/quotas" });
  const navigate = useNavigate({ from: "/quotas" });
  const quotas = usePages(["quotas", used], (cursor) =>
    unwrap(api.GET("/api/v1/usage/quotas", { params: { query: { percent: PERCENTS[used], cursor } } })),
  );
  return (
    <Page title="Quotas" lead="Customers who are running out of a daily, weekly or monthly quota, the fullest first.">
      <Segmented
        label="Share used"
        value={used}
        options={[
          ["half", "Past 50%"],
          ["most", "Past 80%"],
          ["all", "Used up"],
        ]}
        onChange={(used) => void navigate({ search: { used }, replace: true })}
      />
      <Card>
        <Paged
          query={quotas}
          what="quotas"
          empty={
            <Empty icon="gauge" title={`Nobody has used ${PERCENTS[used]}% of a quota`}>
              Only rules that count by the calendar are quotas.
            </Empty>
          }
        >
          {(items) => <QuotaTable quotas={items} />}
        </Paged>
      </Card>
    </Page>
  );
}

function QuotaTable({ quotas }: { quotas: Schemas["Quota"][] }) {
  return (
    <Table
      label="Quotas"
      rows={quotas}
      columns={[
        { header: "Customer", cell: ({ customer }) => <SubjectLink value={customer} /> },
        { header: "Rule", cell: ({ domain, rule }) => <RuleLink domain={domain} rule={rule} /> },
        {
          header: "Used",
          cell: ({ used, limit }) => (
            <div className="counter">
              <div className="row">
                {count(used)} of {count(limit)}
                <span className="push">{used >= limit ? <Badge tone="bad">Used up</Badge> : percent(used, limit)}</span>
              </div>
              <Meter label="Quota used" value={used} max={limit} tone={used >= limit ? "bad" : "warn"} />
            </div>
          ),
        },
        { header: "Resets", kind: "nowrap", cell: ({ resetsAt }) => <When at={resetsAt} /> },
        { header: "As of", kind: "number", cell: ({ seenAt }) => <Ago at={seenAt} /> },
      ]}
    />
  );
}
