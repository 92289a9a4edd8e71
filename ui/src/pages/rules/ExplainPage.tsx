import { useMutation, useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, ApiError, isRefusal, unwrap, type Schemas } from "../../api/client";
import { Button, TextField } from "../../components/controls";
import { Refusal } from "../../components/dialogs";
import { Badge, Card, Page } from "../../components/layout";
import { Empty, Failed, Skeleton } from "../../components/states";
import { Table } from "../../components/Table";
import { ModeBadge, RuleLink } from "../../components/values";
import { capitalised } from "../../lib/format";
import { Origin } from "../customers/Origin";

function parseAttributes(text: string) {
  const pairs = new Map<string, string>();
  for (const [index, line] of text.split("\n").entries()) {
    if (!line.trim()) continue;
    const equals = line.indexOf("=");
    const name = line.slice(0, Math.max(equals, 0)).trim();
    if (!name) throw new Error(`Line ${index + 1} needs a name, "=" and a value, like plan=free.`);
    if (pairs.has(name)) throw new Error(`Line ${index + 1} gives ${name} a second value. Keep one of them.`);
    pairs.set(name, line.slice(equals + 1).trim());
  }
  return Object.fromEntries(pairs);
}

/** The attributes stay out of the address: one may be an API key. */
export function ExplainPage() {
  const [text, setText] = useState("");
  const [domain, setDomain] = useState("default");
  const explain = useMutation({
    mutationFn: async () =>
      unwrap(api.POST("/api/v1/explain", { body: { attributes: parseAttributes(text), domain: domain.trim() } })),
  });
  const { data: domains = [] } = useQuery({
    queryKey: ["domains"],
    queryFn: async () => (await unwrap(api.GET("/api/v1/rules", { params: { query: { limit: 1 } } }))).domains,
  });
  const { error } = explain;
  return (
    <Page title="Explain a request" lead="Which rules would apply, and why the others would not. Nothing is counted.">
      <form
        className="card padded stack"
        onSubmit={(event) => {
          event.preventDefault();
          explain.mutate();
        }}
      >
        <TextField
          label="Attributes"
          hint="One name=value on each line."
          render={<textarea rows={4} />}
          placeholder={"plan=free\ncustomer=acme\nroute=POST /login"}
          spellCheck={false}
          value={text}
          onChange={setText}
        />
        <div className="row bottom">
          <TextField label="Domain" required value={domain} onChange={setDomain} />
          <Button type="submit" look="primary" aria-busy={explain.isPending}>
            Explain
          </Button>
        </div>
        {domains.length > 0 && <p className="muted small">Domains that have rules: {domains.join(", ")}.</p>}
      </form>
      {error instanceof ApiError && !isRefusal(error) ? (
        <Failed title="Could not explain this request" error={error} retry={() => explain.mutate()} />
      ) : (
        error && <Refusal error={error} />
      )}
      {explain.isPending && <Skeleton />}
      {explain.data && (
        <Card>
          {explain.data.rules.length > 0 ? (
            <Verdicts {...explain.data} />
          ) : (
            <Empty icon="list" title="This domain has no rules">
              Every request to it is allowed.
            </Empty>
          )}
        </Card>
      )}
    </Page>
  );
}

function Verdicts({ rules }: Schemas["Explanation"]) {
  return (
    <Table
      label="Rules for this request"
      rows={rules}
      columns={[
        { header: "Rule", cell: ({ domain, rule }) => <RuleLink domain={domain} rule={rule} /> },
        {
          header: "Applies",
          cell: ({ applies, mode }) => (applies ? <ModeBadge mode={mode} /> : <Badge>Does not apply</Badge>),
        },
        { header: "Why", cell: ({ reason }) => capitalised(reason) },
        {
          header: "Limit",
          cell: ({ rule, limit }) =>
            limit && (
              <>
                <b>{limit.text}</b>
                <p className="muted small">
                  <Origin rule={rule} limit={limit} />
                </p>
              </>
            ),
        },
      ]}
    />
  );
}
