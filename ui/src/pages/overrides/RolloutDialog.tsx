import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, unwrapIfFound, type Schemas } from "../../api/client";
import { LIVE_MS } from "../../api/hooks";
import { Meter } from "../../components/controls";
import { DoneButton, Modal } from "../../components/dialogs";
import { Notice } from "../../components/layout";
import { Loaded } from "../../components/states";
import { isRolledOut } from "../../components/values";
import { plural, shortValue } from "../../lib/format";
import { dateTime } from "../../lib/time";
import { Findings } from "./Findings";

type Override = Schemas["Override"];

const ROLLING_MS = 500;

export const overrideQuery = (id: string, since?: number) =>
  queryOptions({
    queryKey: ["override", id, since],
    queryFn: () => unwrapIfFound(api.GET("/api/v1/overrides/{id}", { params: { path: { id } } })),
    refetchInterval: ({ state }) => (state.data && !isRolledOut(state.data.rollout) ? ROLLING_MS : LIVE_MS),
  });

/** Follows a change to the limiter pods, by what their heartbeats say. */
export function RolloutDialog({ title, changed }: { title: string; changed: Override }) {
  // Under a key of its own, or the version before the change would answer from the cache, rolled out long ago.
  const query = useQuery({ ...overrideQuery(changed.id, changed.version), initialData: changed });
  return (
    <Modal title={title}>
      <div className="stack">
        <Loaded query={query} what="the rollout">
          {(override) => override && <Progress {...override} />}
        </Loaded>
        <DoneButton />
      </div>
    </Modal>
  );
}

const ARRIVED: Record<Override["state"], string> = {
  active: "In force on",
  scheduled: "Delivered to",
  expired: "Ended on",
  revoked: "Ended on",
};

function Progress({ subject, effect, spec, state, rollout, findings, hiddenBy }: Override) {
  const done = isRolledOut(rollout);
  return (
    <>
      <p>
        <b>{shortValue(subject.value)}</b>: {effect}
        {state === "scheduled" && spec.startsAt && `, from ${dateTime(spec.startsAt)}`}
        {spec.expiresAt ? `, until ${dateTime(spec.expiresAt)}.` : ", with no end."}
      </p>
      <Meter label="Pods that have it" value={rollout.ready} max={rollout.pods} tone={done ? "good" : "accent"} />
      {rollout.pods === 0 ? (
        <Notice tone="warn">It is saved, but no limiter pod is reporting. It takes effect once they are back.</Notice>
      ) : (
        <Notice tone={done ? "good" : "accent"}>
          {done ? ARRIVED[state] : "Rolling out: on"} {rollout.ready} of {plural(rollout.pods, "limiter pod")}.
        </Notice>
      )}
      <Findings findings={findings} hiddenBy={hiddenBy} />
    </>
  );
}
