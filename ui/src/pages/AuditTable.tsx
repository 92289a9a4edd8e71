import { Link } from "@tanstack/react-router";
import { api, unwrap, type Schemas } from "../api/client";
import { LIVE_MS, usePages } from "../api/hooks";
import type { operations } from "../../generated/api";
import { Button } from "../components/controls";
import { Modal, ReasonDialog, useDialog } from "../components/dialogs";
import { Badge, Card } from "../components/layout";
import { Empty, Paged } from "../components/states";
import { Table } from "../components/Table";
import { RuleLink, When } from "../components/values";
import { capitalised } from "../lib/format";
import { dateTime, inReadersZone } from "../lib/time";
import { useSession } from "../session";

type Entry = Schemas["AuditEntry"];

export const SOURCES: Record<Schemas["Source"], string> = {
  admin: "Admin UI or API",
  kubernetes: "Kubernetes",
  system: "Weir itself",
};

export const useAudit = (query: operations["list_audit"]["parameters"]["query"]) =>
  usePages(
    ["audit", query],
    (cursor) => unwrap(api.GET("/api/v1/audit", { params: { query: { ...query, cursor } } })),
    LIVE_MS,
  );

/** The changes to one thing, which outlast it. */
export function History(of: Pick<Entry, "kind" | "object">) {
  const history = useAudit(of);
  return (
    <Card title="History">
      <Paged query={history} what="its history" empty={<Empty title="No changes are on record" />}>
        {(entries) => <AuditTable entries={entries} />}
      </Paged>
    </Card>
  );
}

/** In place of a rule or an override that does not exist. */
export function Missing({ kind, object }: Pick<Entry, "kind" | "object">) {
  return (
    <>
      <Card>
        <Empty icon="question" title={`There is no such ${kind}`}>
          It was deleted, or the link is cut short. <Link to="/">Search for a customer</Link> to see what applies to
          them now.
        </Empty>
      </Card>
      <History kind={kind} object={object} />
    </>
  );
}

export function AuditTable({ entries, linked }: { entries: Entry[]; linked?: boolean }) {
  return (
    <Table
      label="Changes"
      rows={entries}
      rowKey={({ id }) => id}
      columns={[
        { header: "When", kind: "nowrap", cell: ({ at }) => <When at={at} /> },
        {
          header: "Who",
          cell: ({ actor, source }) => (
            <>
              <p className="actor">{actor}</p>
              <p className="muted small nowrap">{SOURCES[source]}</p>
            </>
          ),
        },
        { header: "Action", cell: ({ action }) => <Badge>{capitalised(action)}</Badge> },
        linked === true && { header: "Object", cell: (entry) => <ObjectLink entry={entry} /> },
        {
          header: "What and why",
          kind: "wide",
          cell: ({ summary, reason }) => (
            <>
              {inReadersZone(summary)}
              <p className="muted small">{reason}</p>
            </>
          ),
        },
        { header: "Actions", kind: "actions", cell: (entry) => <EntryActions entry={entry} /> },
      ]}
    />
  );
}

function ObjectLink({ entry: { kind, object } }: { entry: Entry }) {
  if (kind === "token" || kind === "epoch") return capitalised(kind);
  if (kind === "override")
    return (
      <Link to="/overrides/$id" params={{ id: object }}>
        Override
      </Link>
    );
  const slash = object.lastIndexOf("/");
  return <RuleLink domain={object.slice(0, slash)} rule={object.slice(slash + 1)} />;
}

function EntryActions({ entry }: { entry: Entry }) {
  const { canChange, isAdmin } = useSession();
  const show = useDialog();
  const details = (
    <Modal
      title={`${capitalised(entry.kind)} ${entry.action}`}
      description={`By ${entry.actor}, ${dateTime(entry.at)}.`}
    >
      <Difference entry={entry} />
    </Modal>
  );
  const revert = (
    <ReasonDialog
      title="Revert this change"
      description={`This undoes what ${entry.actor} did on ${dateTime(entry.at)}: ${inReadersZone(entry.summary)}`}
      action="Revert change"
      danger
      done="The change was reverted."
      send={(reason) =>
        unwrap(api.POST("/api/v1/audit/{id}/revert", { params: { path: { id: String(entry.id) } }, body: { reason } }))
      }
    />
  );
  return (
    <div className="row end">
      {entry.revertible && (entry.kind === "override" ? canChange : isAdmin) && (
        <Button small onClick={() => show(revert)}>
          Revert
        </Button>
      )}
      {changedFields(entry).length > 0 && (
        <Button small look="quiet" onClick={() => show(details)}>
          Details
        </Button>
      )}
    </div>
  );
}

function changedFields({ before, after }: Entry) {
  const show = (value: unknown) => (value == null ? "" : typeof value === "string" ? value : JSON.stringify(value));
  return Object.keys({ ...before, ...after })
    .map((field) => ({ field, before: show(before?.[field]), after: show(after?.[field]) }))
    .filter((change) => change.before !== change.after);
}

function Difference({ entry }: { entry: Entry }) {
  const shown = (field: string, value: string) => (/(At|Until)$/.test(field) && value ? dateTime(value) : value);
  return (
    <div className="card">
      <Table
        label="Changed fields"
        rows={changedFields(entry)}
        columns={[
          { header: "Field", kind: "nowrap", cell: ({ field }) => <code>{field}</code> },
          { header: "Before", cell: ({ field, before }) => <del>{shown(field, before)}</del> },
          { header: "After", cell: ({ field, after }) => <ins>{shown(field, after)}</ins> },
        ]}
      />
    </div>
  );
}
