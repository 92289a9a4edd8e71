import { Link } from "@tanstack/react-router";
import type { Schemas } from "../../api/client";
import { Notice } from "../../components/layout";
import { capitalised } from "../../lib/format";
import { inReadersZone } from "../../lib/time";

const RULES_SHOWN = 5;

type Props = Pick<Schemas["Override"], "findings" | "hiddenBy"> & {
  /** Beside a form, whose entries would be lost by leaving. */
  newTab?: boolean;
};

/** Why an override does less than its author meant. */
export function Findings({ findings, hiddenBy, newTab }: Props) {
  return findings.map((finding, index) => {
    const winner = hiddenBy.find((other) => other.finding === finding);
    return (
      <Notice key={index} tone="warn">
        {winner ? <Hidden {...winner} newTab={newTab} /> : `${capitalised(finding)}.`}
      </Notice>
    );
  });
}

function Hidden({ id, summary, reason, rules, newTab }: Schemas["HiddenBy"] & Pick<Props, "newTab">) {
  const more = rules.length - RULES_SHOWN;
  return (
    <p>
      Hidden on {rules.slice(0, RULES_SHOWN).join(", ")}
      {more > 0 && ` and ${more} more`} by the override{" "}
      <Link to="/overrides/$id" params={{ id }} target={newTab ? "_blank" : undefined}>
        {inReadersZone(summary)}
      </Link>{" "}
      (“{reason}”). Overrides never add up, so end one of them.
    </p>
  );
}
