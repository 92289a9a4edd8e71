import { useState } from "react";
import { api, unwrap, type Schemas } from "../api/client";
import { useChange, usePages } from "../api/hooks";
import { Button, CopyButton, Segmented, TextField } from "../components/controls";
import { DialogForm, DoneButton, Modal, useDialog } from "../components/dialogs";
import { useEnd } from "../components/EndPicker";
import { Icon } from "../components/Icon";
import { Badge, Card, Page } from "../components/layout";
import { Empty, Paged } from "../components/states";
import { Table } from "../components/Table";
import { toast } from "../components/Toasts";
import { Ago, SubjectLink } from "../components/values";
import { capitalised } from "../lib/format";
import { useNow } from "../lib/hooks";
import { daysAfter } from "../lib/time";
import { useSession } from "../session";

type Token = Schemas["Token"];

const ROLES: Record<Schemas["Role"], string> = {
  viewer: "Reads everything, and changes nothing.",
  support: "Also grants capped overrides and resets counters.",
  admin: "Does everything, tokens included.",
  customer: "Reads one customer's usage and remaining quota, by API only.",
};

export function TokensPage() {
  const { isAdmin } = useSession();
  const show = useDialog();
  return (
    <Page
      title="Tokens"
      lead="For programs, and for people without single sign-on. Weir keeps only a hash of each."
      actions={
        isAdmin && (
          <Button look="primary" onClick={() => show(<NewTokenDialog />)}>
            <Icon name="plus" /> New token
          </Button>
        )
      }
    >
      <Card>
        {isAdmin ? (
          <TokenList />
        ) : (
          <Empty icon="key" title="Only admins manage tokens">
            Ask one to make or revoke a token for you.
          </Empty>
        )}
      </Card>
    </Page>
  );
}

function TokenList() {
  const show = useDialog();
  const now = useNow();
  const tokens = usePages(["tokens"], (cursor) => unwrap(api.GET("/api/v1/tokens", { params: { query: { cursor } } })));
  const state = ({ revokedAt, expiresAt }: Token) =>
    revokedAt ? "Revoked" : expiresAt && Date.parse(expiresAt) <= now ? "Expired" : "Active";
  return (
    <Paged
      query={tokens}
      what="tokens"
      empty={
        <Empty icon="key" title="No tokens yet">
          Make one for the command line, or for a customer's dashboard.
        </Empty>
      }
    >
      {(items) => (
        <Table
          label="Tokens"
          rows={items}
          rowKey={({ id }) => id}
          columns={[
            { header: "Name", cell: ({ name }) => <b>{name}</b> },
            {
              header: "Role",
              cell: ({ role, customer }) => (
                <>
                  {capitalised(role)} {customer && <SubjectLink value={customer} />}
                </>
              ),
            },
            {
              header: "State",
              cell: (token) => <Badge tone={state(token) === "Active" ? "good" : "neutral"}>{state(token)}</Badge>,
            },
            {
              header: "Created",
              cell: ({ createdAt, createdBy }) => (
                <>
                  <Ago at={createdAt} />
                  <p className="muted small">{createdBy}</p>
                </>
              ),
            },
            { header: "Expires", kind: "nowrap", cell: ({ expiresAt }) => <Ago at={expiresAt} /> },
            { header: "Last used", kind: "nowrap", cell: ({ lastUsedAt }) => <Ago at={lastUsedAt} /> },
            {
              header: "Actions",
              kind: "actions",
              cell: (token) =>
                state(token) === "Active" && (
                  <Button small onClick={() => show(<RevokeTokenDialog token={token} />)}>
                    Revoke
                  </Button>
                ),
            },
          ]}
        />
      )}
    </Paged>
  );
}

function NewTokenDialog() {
  const [name, setName] = useState("");
  const [role, setRole] = useState<Schemas["Role"]>("viewer");
  const [customer, setCustomer] = useState("");
  const end = useEnd({
    presets: (now) => [30, 90, 365].map((days) => [`${days} days`, daysAfter(now, days)]),
    initial: "90 days",
    offerNever: true,
  });
  const create = useChange((body: Schemas["NewToken"]) => unwrap(api.POST("/api/v1/tokens", { body })));

  if (create.data) {
    return (
      <Modal title="Copy your new token" description="It is shown only this once.">
        <div className="stack">
          <TextField
            label="Token"
            readOnly
            value={create.data.secret}
            onChange={() => undefined}
            onFocus={(event) => event.currentTarget.select()}
          />
          <div className="row">
            <CopyButton text={create.data.secret} what="token" />
          </div>
          <DoneButton />
        </div>
      </Modal>
    );
  }
  const submit = () =>
    create.mutate({ name, role, customer: role === "customer" ? customer.trim() : undefined, expiresAt: end.at });
  return (
    <Modal title="New token">
      <DialogForm action="Create token" change={create} onSubmit={submit}>
        <TextField
          label="Name"
          required
          value={name}
          onChange={setName}
          hint="Who or what uses it. The audit log shows this name."
        />
        <div className="field">
          <Segmented
            label="Role"
            labelled
            value={role}
            options={(Object.keys(ROLES) as Schemas["Role"][]).map((one) => [one, capitalised(one)] as const)}
            onChange={setRole}
          />
          <p className="muted small">{ROLES[role]}</p>
        </div>
        {role === "customer" && <TextField label="Customer name" required value={customer} onChange={setCustomer} />}
        {end.picker}
      </DialogForm>
    </Modal>
  );
}

function RevokeTokenDialog({ token: { id, name } }: { token: Token }) {
  const show = useDialog();
  const revoke = useChange(() => unwrap(api.DELETE("/api/v1/tokens/{id}", { params: { path: { id: String(id) } } })));
  const onSuccess = () => {
    show(null);
    toast("The token was revoked.");
  };
  return (
    <Modal title={`Revoke ${name}`}>
      <DialogForm action="Revoke token" danger change={revoke} onSubmit={() => revoke.mutate(undefined, { onSuccess })}>
        <p>It stops working at once, and anyone who signed in with it is signed out. This cannot be undone.</p>
      </DialogForm>
    </Modal>
  );
}
