import { useMutation, useQuery } from "@tanstack/react-query";
import { Link, Outlet, useLocation, useNavigate, type ErrorComponentProps } from "@tanstack/react-router";
import { useEffect } from "react";
import { api, isRefusal, unwrap } from "../api/client";
import { capitalised } from "../lib/format";
import { SEARCH_BOX } from "../pages/customers/SearchPage";
import { SignInPage } from "../pages/SignInPage";
import { SessionContext, sessionQuery, setSession, useSession } from "../session";
import { Button } from "./controls";
import { DialogHost } from "./dialogs";
import { Icon } from "./Icon";
import { Page } from "./layout";
import { Empty, Failed } from "./states";
import { toast, Toasts } from "./Toasts";

const SECTIONS = {
  Support: [
    ["/", "search", "Customers"],
    ["/denials", "denied", "Denials"],
    ["/overrides", "sliders", "Overrides"],
  ],
  Platform: [
    ["/overview", "pulse", "Overview"],
    ["/rules", "list", "Rules"],
    ["/explain", "question", "Explain"],
  ],
  Billing: [
    ["/usage", "bars", "Usage"],
    ["/quotas", "gauge", "Quotas"],
  ],
  Access: [
    ["/audit", "clock", "Audit"],
    ["/tokens", "key", "Tokens"],
  ],
} as const;

export function Shell() {
  const { data: session, error, refetch } = useQuery(sessionQuery);
  if (session) {
    return (
      <SessionContext value={session}>
        <DialogHost>
          <div className="shell">
            <Sidebar />
            <main id="main" tabIndex={-1}>
              <Outlet />
            </main>
          </div>
        </DialogHost>
        <Toasts />
      </SessionContext>
    );
  }
  if (session === null || isRefusal(error)) return <SignInPage linkError={error} />;
  return (
    <main className="alone">
      <title>Weir</title>
      <h1 className="unseen">Weir</h1>
      {error && <Failed title="Could not reach Weir" error={error} retry={() => void refetch()} />}
    </main>
  );
}

function useSlashToSearch() {
  const navigate = useNavigate();
  useEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const busy = (event.target as HTMLElement).closest("input, textarea, select, [role=dialog]");
      if (event.key !== "/" || event.ctrlKey || event.metaKey || busy) return;
      event.preventDefault();
      void navigate({ to: "/" }).then(() => document.getElementById(SEARCH_BOX)?.focus());
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, [navigate]);
}

function Sidebar() {
  const { name, role, isAdmin, version } = useSession();
  const onCustomer = useLocation({ select: ({ pathname }) => pathname === "/customer" });
  const signOut = useMutation({
    mutationFn: () => unwrap(api.DELETE("/api/v1/session")),
    onSuccess: () => setSession(null),
    onError: (error) => toast(`You are still signed in. ${error.message}`, "alert"),
  });
  useSlashToSearch();
  return (
    <header className="sidebar">
      <a className="skip button" href="#main">
        Skip to the page
      </a>
      <p className="brand">
        <img src="/favicon.svg" alt="" /> Weir <span className="muted small">{version}</span>
      </p>
      <nav aria-label="Pages">
        {Object.entries(SECTIONS).map(([section, pages]) => (
          <div key={section}>
            <p className="kind">{section}</p>
            {pages.map(
              ([to, icon, label]) =>
                (to !== "/tokens" || isAdmin) && (
                  <Link key={to} to={to} className={to === "/" && onCustomer ? "active" : undefined}>
                    <Icon name={icon} /> {label}
                    {to === "/" && <kbd aria-hidden>/</kbd>}
                  </Link>
                ),
            )}
          </div>
        ))}
      </nav>
      <div className="account">
        <div>
          <p className="strong" title={name}>
            {name}
          </p>
          <p className="muted small">{capitalised(role)}</p>
        </div>
        <Button look="quiet" aria-label="Sign out" title="Sign out" onClick={() => signOut.mutate()}>
          <Icon name="leave" />
        </Button>
      </div>
    </header>
  );
}

export function NotFound() {
  return (
    <Page title="No such page">
      <Empty icon="question" title="Nothing is at this address">
        The link may be cut short. <Link to="/">Search for a customer</Link> instead.
      </Empty>
    </Page>
  );
}

export function Crashed({ error }: ErrorComponentProps) {
  const cause = error instanceof Error ? error : new Error(String(error));
  return <Failed title="This page ran into a fault" error={cause} retry={() => location.reload()} />;
}
