import { api, unwrap, type Schemas } from "../../api/client";
import { Button } from "../../components/controls";
import { ReasonDialog, useDialog } from "../../components/dialogs";
import { after, grantPresets, useEnd, type Preset } from "../../components/EndPicker";
import { shortValue } from "../../lib/format";
import { dateTime, DAY_MS } from "../../lib/time";
import { useSession } from "../../session";

type Override = Schemas["Override"];

export function OverrideActions({ override, small }: { override: Override; small?: boolean }) {
  const { canChange, isAdmin } = useSession();
  const show = useDialog();
  const needsAdmin = Boolean(override.spec.action ?? override.spec.permanent);
  if (!(needsAdmin ? isAdmin : canChange) || override.source === "kubernetes" || override.state === "revoked")
    return null;
  const { id, version, effect, subject } = override;
  const revoke = (
    <ReasonDialog
      title="Revoke this override"
      description={`It ends now for ${shortValue(subject.value)} (${effect}). What they have used is kept.`}
      action="Revoke override"
      danger
      done="The override was revoked."
      send={(reason) =>
        unwrap(api.POST("/api/v1/overrides/{id}/revoke", { params: { path: { id } }, body: { version, reason } }))
      }
    />
  );
  return (
    <div className="row end">
      {override.spec.expiresAt && (
        <Button small={small} onClick={() => show(<ExtendDialog override={override} />)}>
          Extend
        </Button>
      )}
      {override.state !== "expired" && (
        <Button small={small} onClick={() => show(revoke)}>
          Revoke
        </Button>
      )}
    </div>
  );
}

function ExtendDialog({ override: { id, version, spec, state, effect, subject } }: { override: Override }) {
  const { caps } = useSession();
  const ends = new Date(spec.expiresAt ?? 0);
  const further: Preset[] = [
    ["+1 day", after(ends, DAY_MS)],
    ["+3 days", after(ends, 3 * DAY_MS)],
    ["+1 week", after(ends, 7 * DAY_MS)],
  ];
  const end = useEnd({
    presets: state === "expired" ? grantPresets : () => further,
    initial: "Tomorrow",
    maxSeconds: caps?.maxDurationSeconds,
  });
  return (
    <ReasonDialog
      title="Extend this override"
      description={`${shortValue(subject.value)}: ${effect}. It ${state === "expired" ? "ended" : "ends"} ${dateTime(ends)}.`}
      action="Extend override"
      done="The override was extended."
      send={(reason) =>
        unwrap(
          api.POST("/api/v1/overrides/{id}/extend", {
            params: { path: { id } },
            body: { version, reason, expiresAt: end.at ?? "" },
          }),
        )
      }
    >
      {end.picker}
    </ReasonDialog>
  );
}
