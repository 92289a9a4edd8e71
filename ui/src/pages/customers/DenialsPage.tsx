import { useSearch } from "@tanstack/react-router";
import { useState } from "react";
import { api, unwrap } from "../../api/client";
import { LIVE_MS, usePages } from "../../api/hooks";
import { Button, FilterInput, Segmented } from "../../components/controls";
import { Badge, Card, Page } from "../../components/layout";
import { Empty, Paged } from "../../components/states";
import { useSetFilters } from "../../lib/filters";
import { attributeName } from "../../lib/format";
import { useSession } from "../../session";
import { DenialTable } from "./DenialTable";
import { SubjectFilter } from "./SubjectFilter";

export function DenialsPage() {
  const { customerAttribute } = useSession();
  const search = useSearch({ from: "/denials" });
  const filter = useSetFilters<typeof search>();
  const [paused, setPaused] = useState(false);
  const { outcome, ...rest } = search;
  const query = { ...rest, attribute: rest.value && rest.attribute, enforced: outcome && outcome === "denied" };
  const denials = usePages(
    ["denials", query],
    (cursor) => unwrap(api.GET("/api/v1/denials", { params: { query: { ...query, cursor } } })),
    LIVE_MS,
  );
  const live = !paused && denials.isSuccess && denials.data.pages.length === 1;

  return (
    <Page
      title="Denials"
      badges={
        denials.data && <Badge tone={live ? "good" : "neutral"}>{live ? "Live" : paused ? "Paused" : "Not live"}</Badge>
      }
      lead="A sample of recent denials, newest first. Rows hold still while you point at them."
      actions={<Button onClick={() => setPaused(!paused)}>{paused ? "Resume" : "Pause"}</Button>}
    >
      <div className="row">
        <Segmented
          label="Outcome"
          value={outcome ?? "all"}
          options={[
            ["all", "All"],
            ["denied", "Denied"],
            ["shadow", "Would have blocked"],
          ]}
          onChange={(chosen) => filter({ outcome: chosen === "all" ? undefined : chosen })}
        />
        <SubjectFilter
          attribute={search.attribute}
          label={attributeName(search.attribute ?? customerAttribute)}
          value={search.value}
          onChange={(value) => filter({ value })}
        />
        <FilterInput label="Rule" value={search.rule} onChange={(rule) => filter({ rule, domain: undefined })} />
      </div>
      <Card>
        <Paged
          query={denials}
          what="denials"
          empty={
            <Empty icon="check" title="No denials to show">
              {Object.values(search).some(Boolean)
                ? "None match these filters. Names must be typed whole."
                : "They appear here within seconds of a limiter turning a request away."}
            </Empty>
          }
        >
          {(items) => <DenialTable key={JSON.stringify(query)} denials={items} paused={paused} who />}
        </Paged>
      </Card>
    </Page>
  );
}
