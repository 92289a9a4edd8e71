import { api, unwrap, type Schemas } from "../../api/client";
import { Button } from "../../components/controls";
import { ReasonDialog, useDialog } from "../../components/dialogs";
import { useEnd, type Preset } from "../../components/EndPicker";
import { Notice } from "../../components/layout";
import { after, dateTime, DAY_MS, HOUR_MS } from "../../lib/time";
import { useSession } from "../../session";

interface Props {
  rule: Schemas["RuleSummary"];
}

const presets = (now: Date): Preset[] => [
  ["15 minutes", after(now, HOUR_MS / 4)],
  ["1 hour", after(now, HOUR_MS)],
  ["4 hours", after(now, 4 * HOUR_MS)],
  ["1 day", after(now, DAY_MS)],
  ["7 days", after(now, 7 * DAY_MS)],
];

export function ShadowButton({ rule }: Props) {
  const { isAdmin } = useSession();
  const show = useDialog();
  if (!isAdmin || rule.mode === "Shadow" || rule.mode === "Disabled") return null;
  return <Button onClick={() => show(<ShadowDialog rule={rule} />)}>Put in Shadow</Button>;
}

function ShadowDialog({ rule: { domain, name } }: Props) {
  const end = useEnd({ presets, initial: "1 hour" });
  return (
    <ReasonDialog
      title={`Put ${name} in Shadow`}
      description="It stops denying anyone at once, and records whom it would have blocked. Its own mode returns at the end."
      action="Put in Shadow"
      danger
      done="The rule is in Shadow."
      send={(reason) =>
        unwrap(
          api.POST("/api/v1/rules/{domain}/{name}/shadow", {
            params: { path: { domain, name } },
            body: { until: end.at ?? "", reason },
          }),
        )
      }
    >
      {end.picker}
    </ReasonDialog>
  );
}

export function ShadowNotice({ rule: { domain, name, shadow, spec } }: Props) {
  const { isAdmin } = useSession();
  const show = useDialog();
  if (!shadow) return null;
  const restore = (
    <ReasonDialog
      title={`End Shadow for ${name}`}
      description={`Its own mode, ${spec.mode ?? "Enforce"}, returns at once.`}
      action="End Shadow"
      done="The rule has its own mode again."
      send={(reason) =>
        unwrap(
          api.POST("/api/v1/rules/{domain}/{name}/unshadow", { params: { path: { domain, name } }, body: { reason } }),
        )
      }
    />
  );
  return (
    <Notice
      tone="warn"
      action={
        isAdmin && (
          <Button small onClick={() => show(restore)}>
            End Shadow now
          </Button>
        )
      }
    >
      <b>This rule denies nobody until {dateTime(shadow.until)}.</b> {shadow.by} put it in Shadow: {shadow.reason}
    </Notice>
  );
}
