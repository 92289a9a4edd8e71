import { api, unwrap, type Schemas } from "../../api/client";
import { ReasonDialog } from "../../components/dialogs";
import { grantPresets, useEnd, type Preset } from "../../components/EndPicker";
import { Notice } from "../../components/layout";
import { shortValue } from "../../lib/format";
import { dateTime, daysAfter } from "../../lib/time";
import { useSession } from "../../session";
import { Preview, usePreview } from "./Preview";
import { RolloutDialog } from "./RolloutDialog";

export function ExtendDialog({ id, version, spec, state, effect, subject }: Schemas["Override"]) {
  const { caps } = useSession();
  const ends = new Date(spec.expiresAt ?? 0);
  const further: Preset[] = [
    ["+1 day", daysAfter(ends, 1)],
    ["+3 days", daysAfter(ends, 3)],
    ["+1 week", daysAfter(ends, 7)],
  ];
  const end = useEnd({
    presets: state === "expired" ? grantPresets : () => further,
    initial: "Tomorrow",
    maxSeconds: caps?.maxDurationSeconds,
  });
  const isLater = end.at !== undefined && new Date(end.at) > ends;
  // What changes is the time that is added, so that is what is previewed.
  const preview = usePreview(isLater ? { ...spec, startsAt: spec.expiresAt, expiresAt: end.at } : undefined);
  return (
    <ReasonDialog<Schemas["Override"]>
      title="Extend this override"
      description={`${shortValue(subject.value)}: ${effect}. It ${state === "expired" ? "ended" : "ends"} ${dateTime(ends)}.`}
      action="Extend override"
      disabled={!isLater || Boolean(preview.data?.refusal)}
      done={(changed) => <RolloutDialog title="Override extended" changed={changed} />}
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
      <Preview query={preview} missing={isLater ? undefined : "Choose a later end"} />
      {isLater && preview.data?.rules.some(({ before }) => before.overrideId) && (
        <Notice tone="warn">Another override is in force by then. They never add up, so it may hide this one.</Notice>
      )}
    </ReasonDialog>
  );
}
