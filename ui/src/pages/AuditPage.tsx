import { useSearch } from "@tanstack/react-router";
import { FilterInput, Segmented, Select } from "../components/controls";
import { Card, Page } from "../components/layout";
import { Empty, Paged } from "../components/states";
import { useSetFilters } from "../lib/filters";
import { AuditTable, SOURCES, useAudit } from "./AuditTable";

export function AuditPage() {
  const search = useSearch({ from: "/audit" });
  const filter = useSetFilters<typeof search>();
  const entries = useAudit(search);
  return (
    <Page
      title="Audit"
      lead="Who changed what, when and why. A change made here can be reverted while it is the latest."
    >
      <div className="row">
        <Segmented
          label="Kind"
          value={search.kind ?? "all"}
          options={[
            ["all", "All"],
            ["override", "Overrides"],
            ["rule", "Rules"],
            ["counter", "Counters"],
            ["token", "Tokens"],
          ]}
          onChange={(kind) => filter({ kind: kind === "all" ? undefined : kind })}
        />
        <Select
          label="Source"
          value={search.source ?? "all"}
          options={[
            ["all", "Every source"],
            ["admin", SOURCES.admin],
            ["kubernetes", SOURCES.kubernetes],
            ["system", SOURCES.system],
          ]}
          onChange={(source) => filter({ source: source === "all" ? undefined : source })}
        />
        <FilterInput label="Who" value={search.actor} onChange={(actor) => filter({ actor })} />
      </div>
      <Card>
        <Paged
          query={entries}
          what="the audit log"
          empty={
            <Empty icon="clock" title="No changes to show">
              {Object.values(search).some(Boolean)
                ? "None match these filters. A name must be typed whole."
                : "Every change appears here, from kubectl as from these pages."}
            </Empty>
          }
        >
          {(items) => <AuditTable entries={items} linked />}
        </Paged>
      </Card>
    </Page>
  );
}
