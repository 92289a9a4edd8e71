import type { ReactNode } from "react";
import { Icon } from "./Icon";

export type Tone = "neutral" | "accent" | "good" | "warn" | "bad";

interface PageProps {
  title: string;
  /** Above the title: what kind of thing it names. */
  kind?: ReactNode;
  badges?: ReactNode;
  lead?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

export function Page({ title, kind, badges, lead, actions, children }: PageProps) {
  return (
    <>
      <title>{`${title} · Weir`}</title>
      <header className="page-head">
        <div>
          {kind && <p className="kind">{kind}</p>}
          <div className="row">
            <h1>{title}</h1>
            {badges}
          </div>
          {lead && <p className="muted">{lead}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </>
  );
}

export function Card({ title, aside, children }: { title?: ReactNode; aside?: ReactNode; children: ReactNode }) {
  return (
    <section className="card">
      {title && (
        <div className="card-head">
          <h2>{title}</h2>
          {aside && <div className="row">{aside}</div>}
        </div>
      )}
      {children}
    </section>
  );
}

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Notice({ tone, action, children }: { tone: Tone; action?: ReactNode; children: ReactNode }) {
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : "status"}>
      <Icon name={tone === "good" ? "check" : tone === "warn" || tone === "bad" ? "alert" : "question"} />
      <div>{children}</div>
      {action}
    </div>
  );
}

export function Stat({ label, value, children }: { label: string; value: ReactNode; children?: ReactNode }) {
  return (
    <div className="card stat">
      <p className="muted">{label}</p>
      <p className="figure">{value}</p>
      <p className="muted small">{children}</p>
    </div>
  );
}

/** Names and their values. A name without a value is left out. */
export function Facts({ facts }: { facts: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
