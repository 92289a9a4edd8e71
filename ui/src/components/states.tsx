import type { InfiniteData, UseInfiniteQueryResult } from "@tanstack/react-query";
import { useState, type ReactNode } from "react";
import type { Page } from "../api/hooks";
import { Button } from "./controls";
import { Icon, type IconName } from "./Icon";
import { Notice } from "./layout";
import { Ago } from "./values";

export function Empty({ icon, title, children }: { icon?: IconName; title: string; children?: ReactNode }) {
  return (
    <div className={icon ? "empty" : "empty slim"}>
      {icon && <Icon name={icon} />}
      <p className="strong">{title}</p>
      {children && <div className="muted">{children}</div>}
    </div>
  );
}

export function Failed({ title, error, retry }: { title: string; error: Error; retry: () => void }) {
  return (
    <div className="empty failed" role="alert">
      <Icon name="alert" />
      <p className="strong">{title}</p>
      <p className="muted">{error.message}</p>
      <Button onClick={retry}>Try again</Button>
    </div>
  );
}

export function Skeleton({ rows = 5, height }: { rows?: number; height?: number }) {
  return (
    <div className="skeleton" role="status" aria-label="Loading">
      {Array.from({ length: rows }, (_, row) => (
        <div key={row} style={{ height }} />
      ))}
    </div>
  );
}

interface LoadedProps<T> {
  query: {
    data: T | undefined;
    error: Error | null;
    errorUpdateCount: number;
    dataUpdatedAt: number;
    refetch: () => Promise<unknown>;
  };
  /** Completes "Could not load ...". */
  what: string;
  skeleton?: ReactNode;
  children: (data: T) => ReactNode;
}

/** Loading, failed, stale or loaded. Data that could not be refreshed stays, with its age. */
export function Loaded<T>({ query, what, skeleton = <Skeleton />, children }: LoadedProps<T>) {
  const retry = () => void query.refetch();
  // A query without data forgets its error at each new try, which would flash the skeleton at every poll.
  const [failure, setFailure] = useState(query.error);
  if (query.error && query.error !== failure) setFailure(query.error);
  if (query.data === undefined) {
    return failure && query.errorUpdateCount > 0 ? (
      <Failed title={`Could not load ${what}`} error={failure} retry={retry} />
    ) : (
      skeleton
    );
  }
  return (
    <>
      {query.error && (
        <Notice
          tone="warn"
          action={
            <Button small onClick={retry}>
              Try again
            </Button>
          }
        >
          Could not refresh {what}. {query.error.message} Last updated <Ago at={query.dataUpdatedAt} />.
        </Notice>
      )}
      {children(query.data)}
    </>
  );
}

interface PagedProps<P extends Page> {
  query: UseInfiniteQueryResult<InfiniteData<P>>;
  what: string;
  empty: ReactNode;
  children: (items: P["items"]) => ReactNode;
}

export function Paged<P extends Page>({ query, what, empty, children }: PagedProps<P>) {
  return (
    <Loaded query={query} what={what}>
      {({ pages }) => (
        <>
          {pages[0]?.items.length ? children(pages.flatMap((page) => page.items)) : empty}
          {query.hasNextPage && (
            <div className="more">
              <Button aria-busy={query.isFetchingNextPage} onClick={() => void query.fetchNextPage()}>
                Show more
              </Button>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}
