import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap, type Schemas } from "../../api/client";
import { Button, TextField } from "../../components/controls";
import { Refusal } from "../../components/dialogs";
import { Badge, Card, Page } from "../../components/layout";
import { Empty, Skeleton } from "../../components/states";
import { Table } from "../../components/Table";
import { ModeBadge, RuleLink } from "../../components/values";
import { capitalised } from "../../lib/format";

function parseAttributes(text: string) {
  const lines = text.split("\n").map((line) => line.trim());
  const pairs = lines.filter(Boolean).map((line) => {
    const equals = line.indexOf("=");
    if (equals < 1) throw new Error(`Line ${lines.indexOf(line) + 1} needs a name, "=" and a value, like plan=free.`);
    return [line.slice(0, equals).trim(), line.slice(equals + 1).trim()] as const;
  });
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
      </form>
      {explain.error && <Refusal error={explain.error} />}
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
          cell: ({ limit }) =>
            limit && (
              <>
                <b>{limit.text}</b>
                <p className="muted small">{limit.origin}</p>
              </>
            ),
        },
      ]}
    />
  );
}
