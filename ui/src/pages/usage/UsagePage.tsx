import { useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { api, unwrap, type Schemas } from "../../api/client";
import { usePages } from "../../api/hooks";
import { FilterInput, Segmented } from "../../components/controls";
import { Icon } from "../../components/Icon";
import { Badge, Card, Page } from "../../components/layout";
import { Empty, Paged } from "../../components/states";
import { Table } from "../../components/Table";
import { Count, RuleLink, SubjectLink } from "../../components/values";
import { stringifySearch, useSetFilters } from "../../lib/filters";
import { useNow } from "../../lib/hooks";
import { DAY_MS, fromInput } from "../../lib/time";
import { SubjectFilter } from "../customers/SubjectFilter";
import { Gaps, isWhole } from "./Gaps";

type Period = Schemas["Period"];

/** How much of an RFC 3339 time names a period. */
const DIGITS: Record<Period, number> = { hour: 16, day: 10, month: 7 };

/** People name the last day that they want, and the API the first moment that they do not. */
function dayAfter(day: string) {
  const start = fromInput(day);
  return start ? new Date(Date.parse(start) + DAY_MS).toISOString().slice(0, 10) : day;
}

export function UsagePage() {
  const search = useSearch({ from: "/usage" });
  const filter = useSetFilters<typeof search>();
  const today = new Date(useNow()).toISOString().slice(0, 10);
  const { period = "day", customer, rule, through = today } = search;
  const from =
    search.from ?? { hour: today, day: `${today.slice(0, 7)}-01`, month: `${today.slice(0, 4)}-01-01` }[period];
  const query = { period, from, to: dayAfter(through), customer, rule };
  const usage = usePages(["usage", query], (cursor) =>
    unwrap(api.GET("/api/v1/usage", { params: { query: { ...query, cursor } } })),
  );
  const gaps = usage.data?.pages[0]?.gaps;

  return (
    <Page
      title="Usage"
      badges={gaps && isWhole(gaps) && <Badge tone="good">Nothing dropped</Badge>}
      lead="What each customer spent under each rule. Hours, days and months are in UTC."
      actions={
        usage.data && (
          <a className="button" href={`/api/v1/usage.csv${stringifySearch(query)}`} download>
            <Icon name="download" /> Download CSV
          </a>
        )
      }
    >
      <div className="row">
        <Segmented
          label="Period"
          value={period}
          options={[
            ["hour", "By hour"],
            ["day", "By day"],
            ["month", "By month"],
          ]}
          onChange={(period) => filter({ period })}
        />
        <DayInput label="From" value={from} onChange={(from) => filter({ from })} />
        <DayInput label="Through" value={through} onChange={(through) => filter({ through })} />
        <SubjectFilter label="Customer name" value={customer} onChange={(customer) => filter({ customer })} />
        <FilterInput label="Rule" value={rule} onChange={(rule) => filter({ rule })} />
      </div>
      {gaps && <Gaps gaps={gaps} />}
      <Card>
        <Paged
          query={usage}
          what="usage"
          empty={
            <Empty icon="bars" title="No usage on these days">
              {(customer ?? rule)
                ? "Names must be typed whole. Check them, or widen the dates."
                : "Usage is kept for requests that name a customer. Try wider dates."}
            </Empty>
          }
        >
          {(rows) => <UsageTable rows={rows} period={period} />}
        </Paged>
      </Card>
    </Page>
  );
}

function DayInput({ label, value, onChange }: { label: string; value: string; onChange: (day: string) => void }) {
  const [typed, setTyped] = useState<string>();
  return (
    <label className="row muted">
      {label}
      <input
        className="input"
        type="date"
        max="9999-12-30"
        // The address lags a keystroke behind, and must not overwrite a date that is half typed.
        value={typed ?? value}
        onBlur={() => setTyped(undefined)}
        onChange={({ target }) => {
          setTyped(target.value);
          onChange(target.value);
        }}
      />
    </label>
  );
}

function UsageTable({ rows, period }: { rows: Schemas["UsageRow"][]; period: Period }) {
  return (
    <Table
      label="Usage"
      rows={rows}
      columns={[
        { header: "Period", kind: "nowrap", cell: ({ start }) => start.slice(0, DIGITS[period]).replace("T", " ") },
        {
          header: "Customer",
          cell: ({ customer }) =>
            customer == null ? <span className="muted">All others</span> : <SubjectLink value={customer} />,
        },
        { header: "Rule", cell: ({ domain, rule }) => <RuleLink domain={domain} rule={rule} /> },
        { header: "Allowed cost", kind: "number", cell: (row) => <Count value={row.allowedCost} /> },
        { header: "Denied cost", kind: "number", cell: (row) => <Count value={row.deniedCost} /> },
        { header: "Allowed checks", kind: "number", cell: (row) => <Count value={row.allowedChecks} /> },
        { header: "Denied checks", kind: "number", cell: (row) => <Count value={row.deniedChecks} /> },
      ]}
    />
  );
}
