import { Link } from "@tanstack/react-router";
import { Fragment } from "react";
import type { Schemas } from "../../api/client";
import { RANGE_WORDS } from "../../components/controls";
import { Card, Notice } from "../../components/layout";
import { Empty } from "../../components/states";
import { Ago } from "../../components/values";
import { plural, ruleName } from "../../lib/format";
import { isEmpty, isLow } from "./LimitCard";

type Customer = Schemas["CustomerDetail"];
type Rule = Schemas["CustomerRule"];

/** Several of the intervals at which limiters send their denials. */
const LATELY_MS = 30_000;
/** Time for a change to reach every pod. */
const ROLLOUT_MS = 2000;

/** Whether the rule denied them just before `at`. A change to the override in force puts earlier denials behind them. */
function deniedLately({ denials, overrides }: Customer, rule: Rule, at: number) {
  const changedAt = overrides.find(({ id }) => id === rule.limit.overrideId)?.updatedAt;
  const since = Math.max(at - LATELY_MS, changedAt ? Date.parse(changedAt) + ROLLOUT_MS : 0);
  const isOfRule = (denial: Schemas["Denial"]) => denial.domain === rule.domain && denial.rule === rule.rule;
  return denials.some((denial) => denial.enforced && isOfRule(denial) && Date.parse(denial.at) > since);
}

/** A busy caller's bucket refills between two looks, so "nearly empty, and denied lately" counts as limited too. */
export const limitingRules = (customer: Customer, at: number) =>
  customer.rules.filter(
    (rule) =>
      rule.mode === "Enforce" &&
      (rule.limit.limit === 0 || rule.counters.some(deniedLately(customer, rule, at) ? isLow : isEmpty)),
  );

/** The answer to the ticket, in one line. `at` is when the customer was read. */
export function Verdict({ customer, range, at }: { customer: Customer; range: Schemas["Range"]; at: number }) {
  const { rules, denials, liveError } = customer;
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
  const limiting = limitingRules(customer, at);
  if (limiting.length > 0) {
    return (
      <Notice tone="bad">
        <b>Being limited now</b> by <Rules rules={limiting} />.
        {limiting.some(({ counters }) => counters.some(({ degraded }) => degraded)) &&
          " Redis is not answering, so this may not be their doing."}
      </Notice>
    );
  }
  if (liveError) return <Notice tone="warn">What is left right now is unknown. {liveError}</Notice>;
  // One look at a counter misses a short window, a large cost, and a rule that fails closed.
  const lately = rules.filter((rule) => rule.mode === "Enforce" && deniedLately(customer, rule, at));
  if (lately.length > 0) {
    return (
      <Notice tone="warn">
        <b>Denied moments ago</b> by <Rules rules={lately} />. The latest denials, below, say why.
      </Notice>
    );
  }
  const denying = rules.filter(({ totals }) => totals.denied > 0);
  const counts = denying.map(
    ({ domain, rule, totals }) => `${ruleName(domain, rule)} denied ${plural(totals.denied, "request")}`,
  );
  const last = denials.find(({ enforced }) => enforced);
  return (
    <Notice tone="good">
      <b>Not limited right now.</b> In {RANGE_WORDS[range]}, {counts.join(" and ") || "nothing was denied"}.{" "}
      {last && (
        <>
          The last denial was <Ago at={last.at} />.
        </>
      )}
    </Notice>
  );
}

function Rules({ rules }: { rules: Rule[] }) {
  return rules.map(({ domain, rule, limit }, index) => (
    <Fragment key={`${domain}/${rule}`}>
      {index > 0 && " and "}
      <b>{ruleName(domain, rule)}</b> ({limit.text})
    </Fragment>
  ));
}
