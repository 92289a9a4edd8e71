import { useQuery } from "@tanstack/react-query";
import { Link, Navigate, useNavigate, useSearch } from "@tanstack/react-router";
import { Fragment } from "react";
import { api, unwrap, type Schemas } from "../../api/client";
import { LIVE_MS } from "../../api/hooks";
import { Button, RANGE_WORDS, RangePicker } from "../../components/controls";
import { useDialog } from "../../components/dialogs";
import { Icon } from "../../components/Icon";
import { Badge, Card, Notice, Page } from "../../components/layout";
import { Empty, Loaded, Skeleton } from "../../components/states";
import { Ago, SubjectLink } from "../../components/values";
import { attributeName, plural, ruleName, shortValue } from "../../lib/format";
import { useSession } from "../../session";
import { GrantDialog } from "../overrides/GrantDialog";
import { OverrideTable } from "../overrides/OverrideTable";
import { DenialTable } from "./DenialTable";
import { isLimiting, LimitCard } from "./LimitCard";

type Customer = Schemas["CustomerDetail"];
type Range = Schemas["Range"];

export function CustomerPage() {
  const { customerAttribute } = useSession();
  const { attribute = customerAttribute, value, range = "1h" } = useSearch({ from: "/customer" });
  return value ? <CustomerView subject={{ attribute, value }} range={range} /> : <Navigate to="/" replace />;
}

function CustomerView({ subject, range }: { subject: Schemas["Subject"]; range: Range }) {
  const { canChange } = useSession();
  const show = useDialog();
  const navigate = useNavigate();
  const detail = useQuery({
    queryKey: ["customer", subject, range],
    queryFn: () => unwrap(api.GET("/api/v1/customers/detail", { params: { query: { ...subject, range } } })),
    refetchInterval: LIVE_MS,
  });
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
        {(customer) => <Sections customer={customer} range={range} />}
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

function Sections({ customer, range }: { customer: Customer; range: Range }) {
  return (
    <>
      <Verdict customer={customer} range={range} />
      {customer.rules.map((rule) => (
        <LimitCard key={`${rule.domain}/${rule.rule}`} subject={customer.subject} rule={rule} />
      ))}
      {!customer.exact && customer.rules.length > 0 && (
        <p className="muted small">
          Only a customer's totals are exact. These charts come from the busiest keys, and may count too little.
        </p>
      )}
      <Card title="Overrides">
        {customer.overrides.length > 0 ? (
          <OverrideTable overrides={customer.overrides} of={customer.subject} />
        ) : (
          <Empty title="No overrides">The rules apply as they are written.</Empty>
        )}
      </Card>
      <Card
        title="Latest denials"
        aside={
          <Link to="/denials" search={customer.subject}>
            See all
          </Link>
        }
      >
        {customer.denials.length > 0 ? (
          <DenialTable denials={customer.denials} />
        ) : (
          <Empty title="No recent denials">
            If they still see 429s, those may come from something other than Weir.
          </Empty>
        )}
      </Card>
    </>
  );
}

/** The answer to the ticket, in one line. */
function Verdict({ customer: { rules, liveError }, range }: { customer: Customer; range: Range }) {
  if (rules.length === 0) {
    return (
      <Card>
        <Empty icon="search" title="No request of theirs has met a rule">
          Check the spelling, or <Link to="/">search</Link> for one of their API keys. An override can be granted before
          their first request.
        </Empty>
      </Card>
    );
  }
  if (liveError) return <Notice tone="warn">What is left right now is unknown. {liveError}</Notice>;
  const limiting = rules.filter(isLimiting);
  if (limiting.length > 0) {
    return (
      <Notice tone="bad">
        <b>Being limited now</b> by{" "}
        {limiting.map(({ domain, rule, limit }, index) => (
          <Fragment key={`${domain}/${rule}`}>
            {index > 0 && " and "}
            <b>{ruleName(domain, rule)}</b> ({limit.text})
          </Fragment>
        ))}
        .
      </Notice>
    );
  }
  const denied = rules.reduce((sum, rule) => sum + rule.totals.denied, 0);
  return (
    <Notice tone="good">
      <b>Not limited right now.</b> {denied > 0 ? plural(denied, "request") : "Nothing"} {denied > 1 ? "were" : "was"}{" "}
      denied in {RANGE_WORDS[range]}.
    </Notice>
  );
}
