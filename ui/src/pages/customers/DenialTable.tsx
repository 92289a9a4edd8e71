import type { Schemas } from "../../api/client";
import { Badge } from "../../components/layout";
import { Table } from "../../components/Table";
import { Count, RuleLink, SubjectLink } from "../../components/values";
import { shortValue } from "../../lib/format";
import { useHeld } from "../../lib/hooks";
import { dateTime, formats } from "../../lib/time";
import { useReading } from "./useReading";

type Denial = Schemas["Denial"];

interface Props {
  denials: Denial[];
  paused?: boolean;
  /** Whether to name each caller. */
  who?: boolean;
  most?: number;
}

/** New denials wait while the table is being read, so that no row moves. */
export function DenialTable({ denials, paused = false, who, most }: Props) {
  const { reading, watch } = useReading();
  const newest = useHeld(denials, paused || reading);
  // Older rows that were asked for go below, where they move nothing.
  const last = denials.findIndex(({ id }) => id === newest.at(-1)?.id);
  const rows = last < 0 ? newest : [...newest, ...denials.slice(last + 1)];
  return (
    <div {...watch}>
      <Table
        label="Denials"
        rows={rows.slice(0, most)}
        rowKey={({ id }) => id}
        columns={[
          {
            header: "Time",
            kind: "nowrap",
            cell: ({ at }) => (
              <time dateTime={at} title={dateTime(at)}>
                {formats.second.format(new Date(at))}
              </time>
            ),
          },
          who === true && {
            header: "Who",
            cell: ({ subject }) => (subject ? <SubjectLink {...subject} /> : <span className="muted">Everyone</span>),
          },
          { header: "Rule", cell: ({ domain, rule }) => <RuleLink domain={domain} rule={rule} /> },
          { header: "Outcome", cell: (denial) => <Outcome denial={denial} /> },
          { header: "Why", kind: "wide", cell: (denial) => <Why denial={denial} /> },
          { header: "Requests", kind: "number", cell: ({ count }) => <Count value={count} /> },
        ]}
      />
    </div>
  );
}

function Outcome({ denial }: { denial: Denial }) {
  return (
    <div className="row">
      {denial.enforced ? <Badge tone="bad">Denied</Badge> : <Badge tone="warn">Would have blocked</Badge>}
      {denial.degraded && <Badge tone="warn">Without Redis</Badge>}
    </div>
  );
}

function Why({ denial }: { denial: Denial }) {
  return (
    <details>
      <summary>{denial.explanation}</summary>
      <div className="row chips">
        {Object.entries(denial.attributes).map(([name, value]) => (
          <code key={name}>
            {name}={shortValue(value)}
          </code>
        ))}
      </div>
    </details>
  );
}
