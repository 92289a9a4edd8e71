import type { Schemas } from "../../api/client";
import { Empty } from "../../components/states";
import { Table } from "../../components/Table";
import { Count, RuleLink, SubjectLink } from "../../components/values";

type Offender = Schemas["Offender"];

interface Props {
  label: string;
  offenders: Offender[];
  figure?: "denied" | "wouldDeny";
  /** All rows are of one rule, which the page names already. */
  oneRule?: boolean;
  /** Said when there is nobody. */
  none: string;
}

export function OffenderTable({ label, offenders, figure = "denied", oneRule, none }: Props) {
  if (offenders.length === 0) return <Empty title="Nobody">{none}</Empty>;
  return (
    <Table
      label={label}
      rows={offenders}
      columns={[
        { header: "Who", cell: (offender) => <Who {...offender} /> },
        { header: "Plan", cell: ({ plan }) => plan },
        !oneRule && { header: "Rule", cell: ({ domain, rule }) => <RuleLink domain={domain} rule={rule} /> },
        {
          header: figure === "denied" ? "Denied" : "Would have blocked",
          kind: "number",
          cell: (offender) => <Count value={offender[figure]} />,
        },
      ]}
    />
  );
}

function Who({ subject, overflow, customer }: Offender) {
  if (!subject) return <span className="muted">{overflow ? "All others, summed" : "Everyone (a shared counter)"}</span>;
  if (!customer || customer === subject.value) return <SubjectLink {...subject} />;
  return (
    <>
      <SubjectLink value={customer} />
      <p className="small">
        <SubjectLink {...subject} />
      </p>
    </>
  );
}
