import { useQuery } from "@tanstack/react-query";
import { Link, Navigate, useNavigate, useSearch } from "@tanstack/react-router";
import type { Schemas } from "../../api/client";
import { Button, RangePicker } from "../../components/controls";
import { useDialog } from "../../components/dialogs";
import { Icon } from "../../components/Icon";
import { Badge, Card, Page } from "../../components/layout";
import { Empty, Loaded, Skeleton } from "../../components/states";
import { Ago, SubjectLink } from "../../components/values";
import { attributeName, shortValue } from "../../lib/format";
import { useSession } from "../../session";
import { GrantDialog } from "../overrides/GrantDialog";
import { OverrideTable } from "../overrides/OverrideTable";
import { DenialTable } from "./DenialTable";
import { LimitCard } from "./LimitCard";
import { customerQuery } from "./queries";
import { limitingRules, Verdict } from "./Verdict";

type Customer = Schemas["CustomerDetail"];
type Range = Schemas["Range"];

const DENIALS_SHOWN = 8;

export function CustomerPage() {
  const { customerAttribute } = useSession();
  const { attribute = customerAttribute, value, range = "1h" } = useSearch({ from: "/customer" });
  return value ? <CustomerView subject={{ attribute, value }} range={range} /> : <Navigate to="/" replace />;
}

function CustomerView({ subject, range }: { subject: Schemas["Subject"]; range: Range }) {
  const { canChange } = useSession();
  const show = useDialog();
  const navigate = useNavigate();
  const detail = useQuery(customerQuery(subject, range));
  const customer = detail.data;
  const domain = customer?.rules.find((rule) => rule.overridable)?.domain;

  return (
    <Page
      kind={attributeName(subject.attribute)}
      title={shortValue(subject.value)}
      badges={
        customer && (
          <>
            {customer.plan && <Badge>Plan: {customer.plan}</Badge>}
            {customer.paying && <Badge tone="accent">Paying</Badge>}
          </>
        )
      }
      lead={customer ? <LastSeen customer={customer} /> : "\u00a0"}
      actions={
        <>
          <RangePicker
            value={range}
            onChange={(range) => void navigate({ to: "/customer", search: { ...subject, range }, replace: true })}
          />
          {canChange && (
            <Button
              look="primary"
              disabled={!customer}
              onClick={() => show(<GrantDialog subject={subject} domain={domain} />)}
            >
              <Icon name="plus" /> Grant an override
            </Button>
          )}
        </>
      }
    >
      <Loaded query={detail} what="this customer" skeleton={<Skeleton rows={3} height={190} />}>
        {(customer) => <Sections customer={customer} range={range} at={detail.dataUpdatedAt} />}
      </Loaded>
    </Page>
  );
}

function LastSeen({ customer: { subject, customer, lastSeenAt } }: { customer: Customer }) {
  return (
    <>
      {lastSeenAt ? (
        <>
          Last seen <Ago at={lastSeenAt} />
        </>
      ) : (
        "Never seen"
      )}
      {customer && customer !== subject.value && (
        <>
          {" "}
          · Belongs to <SubjectLink value={customer} />
        </>
      )}
      {customer && (
        <>
          {" "}
          ·{" "}
          <Link to="/usage" search={{ customer }}>
            Usage
          </Link>
        </>
      )}
    </>
  );
}

function Sections({ customer, range, at }: { customer: Customer; range: Range; at: number }) {
  const limiting = limitingRules(customer, at);
  return (
    <>
      <Verdict customer={customer} range={range} at={at} />
      {[...new Set([...limiting, ...customer.rules])].map((rule) => (
        <LimitCard
          key={`${rule.domain}/${rule.rule}`}
          subject={customer.subject}
          rule={rule}
          limiting={limiting.includes(rule)}
        />
      ))}
      {!customer.exact && customer.rules.length > 0 && (
        <p className="muted small">
          Only a customer's totals are exact. These charts come from the busiest keys, and may count too little.
        </p>
      )}
      {customer.overrides.length > 0 && (
        <Card title="Overrides">
          <OverrideTable overrides={customer.overrides} of={customer} />
        </Card>
      )}
      <Card
        title="Latest denials"
        aside={
          <Link to="/denials" search={customer.subject}>
            See all
          </Link>
        }
      >
        {customer.denials.length > 0 ? (
          <DenialTable denials={customer.denials} most={DENIALS_SHOWN} />
        ) : (
          <Empty title="No recent denials">
            If they still see 429s, those may come from something other than Weir.
          </Empty>
        )}
      </Card>
    </>
  );
}
