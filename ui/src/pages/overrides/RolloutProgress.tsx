import { queryOptions, useQuery } from "@tanstack/react-query";
import { api, unwrap, type Schemas } from "../../api/client";
import { LIVE_MS } from "../../api/hooks";
import { Meter } from "../../components/controls";
import { DoneButton } from "../../components/dialogs";
import { Notice } from "../../components/layout";
import { Loaded } from "../../components/states";
import { isRolledOut } from "../../components/values";
import { plural, shortValue } from "../../lib/format";
import { dateTime } from "../../lib/time";
import { Findings } from "./Preview";

const ROLLING_MS = 500;

export const overrideQuery = (id: string) =>
  queryOptions({
    queryKey: ["override", id],
    queryFn: () => unwrap(api.GET("/api/v1/overrides/{id}", { params: { path: { id } } })),
    refetchInterval: ({ state }) => (state.data && !isRolledOut(state.data.rollout) ? ROLLING_MS : LIVE_MS),
  });

/** Follows a new override to the limiter pods, by what their heartbeats say. */
export function RolloutProgress({ created }: { created: Schemas["Override"] }) {
  const query = useQuery({ ...overrideQuery(created.id), initialData: created });
  return (
    <div className="stack">
      <Loaded query={query} what="the rollout">
        {({ subject, effect, spec, state, rollout, findings }) => (
          <>
            <p>
              <b>{shortValue(subject.value)}</b>: {effect}
              {state === "scheduled" && spec.startsAt && `, from ${dateTime(spec.startsAt)}`}
              {spec.expiresAt ? `, until ${dateTime(spec.expiresAt)}.` : ", with no end."}
            </p>
            <Meter
              label="Pods that have it"
              value={rollout.ready}
              max={rollout.pods}
              tone={isRolledOut(rollout) ? "good" : "accent"}
            />
            {rollout.pods === 0 ? (
              <Notice tone="warn">
                It is saved, but no limiter pod is reporting. It takes effect once they are back.
              </Notice>
            ) : (
              <Notice tone={isRolledOut(rollout) ? "good" : "accent"}>
                {!isRolledOut(rollout) ? "Rolling out: on" : state === "active" ? "In force on" : "Delivered to"}{" "}
                {rollout.ready} of {plural(rollout.pods, "limiter pod")}.
              </Notice>
            )}
            <Findings findings={findings} />
          </>
        )}
      </Loaded>
      <DoneButton />
    </div>
  );
}
