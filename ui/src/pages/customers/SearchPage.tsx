import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { useRef, useState } from "react";
import { queryClient, type Schemas } from "../../api/client";
import { LIVE_MS } from "../../api/hooks";
import { Icon } from "../../components/Icon";
import { Card, Page } from "../../components/layout";
import { Empty, Loaded } from "../../components/states";
import { focusRow, Table } from "../../components/Table";
import { Ago, SubjectLink } from "../../components/values";
import { attributeName } from "../../lib/format";
import { useDebounced } from "../../lib/hooks";
import { searchQuery } from "./queries";
import { useReading } from "./useReading";

export const SEARCH_BOX = "customer-search";

/** Unlike other filters, the query stays out of the address: it may be an API key. */
export function SearchPage() {
  const navigate = useNavigate();
  const results = useRef<HTMLDivElement>(null);
  const [typed, setTyped] = useState("");
  const query = useDebounced(typed.trim(), 150);
  const { reading, watch } = useReading();
  const matches = useQuery({
    ...searchQuery(query),
    placeholderData: keepPreviousData,
    refetchInterval: reading ? false : LIVE_MS,
  });

  // Asks for what is typed now, since the list on screen may be a keystroke behind. The list shows any failure.
  const openBest = async () => {
    const best = (await queryClient.query(searchQuery(typed.trim())).catch(() => undefined))?.items[0];
    if (best) await navigate({ to: "/customer", search: best.subject });
  };

  return (
    <Page
      title="Why is this customer limited?"
      lead="Find them to see their limits, what is left, and each denial explained."
    >
      <form
        className="search"
        role="search"
        onSubmit={(event) => {
          event.preventDefault();
          void openBest();
        }}
      >
        <Icon name="search" />
        <input
          id={SEARCH_BOX}
          className="input"
          type="search"
          aria-label="Search customers"
          placeholder="Customer, user, IP address, or paste an API key"
          autoComplete="off"
          spellCheck={false}
          autoFocus
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          onKeyDown={(event) => {
            if (event.key !== "ArrowDown") return;
            event.preventDefault();
            focusRow(results.current?.querySelector("tbody tr"));
          }}
        />
      </form>
      <div ref={results} {...watch}>
        <Card
          title={query ? "Matches" : "Recently limited"}
          aside={
            <span className="muted small">
              <kbd>↓</kbd> <kbd>↑</kbd> to move, <kbd>Enter</kbd> to open
            </span>
          }
        >
          <Loaded query={matches} what="customers">
            {({ items, asSecret }) =>
              items.length > 0 ? <Matches items={items} /> : <NoMatch searched={query !== ""} asSecret={asSecret} />
            }
          </Loaded>
        </Card>
      </div>
    </Page>
  );
}

function Matches({ items }: { items: Schemas["CustomerMatch"][] }) {
  return (
    <Table
      label="Customers"
      rows={items}
      rowKey={({ subject }) => `${subject.attribute}=${subject.value}`}
      columns={[
        { header: "Name", cell: ({ subject }) => <SubjectLink {...subject} plain /> },
        { header: "Kind", cell: ({ subject }) => attributeName(subject.attribute) },
        items.some(({ subject, customer }) => customer && customer !== subject.value) && {
          header: "Belongs to",
          cell: ({ subject, customer }) => customer && customer !== subject.value && <SubjectLink value={customer} />,
        },
        { header: "Plan", cell: ({ plan }) => plan },
        { header: "Last denied", kind: "number", cell: (match) => <Ago at={match.lastDeniedAt} /> },
        { header: "Last seen", kind: "number", cell: (match) => <Ago at={match.lastSeenAt} /> },
      ]}
    />
  );
}

function NoMatch({ searched, asSecret }: { searched: boolean; asSecret: Schemas["Subject"][] }) {
  if (!searched) {
    return (
      <Empty icon="check" title="Nobody has been limited lately">
        Callers appear here within seconds of a denial. Search above to open anyone else.
      </Empty>
    );
  }
  return (
    <Empty icon="search" title="Nobody by that name has been seen">
      <p>Type the start of a name or address. An API key must be pasted whole.</p>
      {asSecret.map((subject) => (
        <p key={subject.attribute}>
          Open it anyway as <SubjectLink {...subject} />
        </p>
      ))}
    </Empty>
  );
}
