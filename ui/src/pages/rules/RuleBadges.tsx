import type { Schemas } from "../../api/client";
import { Badge } from "../../components/layout";
import { isRolledOut, ModeBadge, RolloutBadge } from "../../components/values";
import { useNow } from "../../lib/hooks";

export function RuleBadges({ rule: { mode, spec, shadow, rollout } }: { rule: Schemas["RuleSummary"] }) {
  const now = useNow();
  if (spec.expiresAt && Date.parse(spec.expiresAt) <= now) return <Badge>Expired</Badge>;
  if (spec.startsAt && Date.parse(spec.startsAt) > now) return <Badge tone="accent">Scheduled</Badge>;
  const share = spec.enforcePercent ?? 100;
  return (
    <>
      {shadow ? <Badge tone="warn">Held in Shadow</Badge> : <ModeBadge mode={mode} />}
      {mode === "Enforce" && share < 100 && <Badge>For {share}% of keys</Badge>}
      {spec.adaptive && <Badge>Adaptive</Badge>}
      {!isRolledOut(rollout) && <RolloutBadge rollout={rollout} />}
    </>
  );
}
