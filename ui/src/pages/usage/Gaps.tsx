import type { Schemas } from "../../api/client";
import { Notice } from "../../components/layout";
import { count, plural } from "../../lib/format";

export const isWhole = (gaps: Schemas["UsageGaps"]) => Object.values(gaps).every((gap) => gap === 0);

/** What the figures on a page leave out. */
export function Gaps({ gaps }: { gaps: Schemas["UsageGaps"] }) {
  if (isWhole(gaps)) return null;
  const { droppedChecks, missingBatches, overflowChecks } = gaps;
  return (
    <Notice tone="warn">
      <b>These figures are not whole.</b>
      {droppedChecks > 0 && (
        <p>The usage of {plural(droppedChecks, "check")} was dropped while limiters could not reach NATS.</p>
      )}
      {missingBatches > 0 && <p>Batches of usage that have not arrived: {count(missingBatches)}.</p>}
      {overflowChecks > 0 && (
        <p>There were more customers than the cap, so “All others” sums {plural(overflowChecks, "check")}.</p>
      )}
    </Notice>
  );
}
