import { createRootRoute, createRoute, createRouter } from "@tanstack/react-router";
import { Crashed, NotFound, Shell } from "./components/Shell";
import { filters, parseSearch, stringifySearch, text } from "./lib/filters";
import { AuditPage } from "./pages/AuditPage";
import { CustomerPage } from "./pages/customers/CustomerPage";
import { DenialsPage } from "./pages/customers/DenialsPage";
import { SearchPage } from "./pages/customers/SearchPage";
import { OverridePage } from "./pages/overrides/OverridePage";
import { OverridesPage } from "./pages/overrides/OverridesPage";
import { OverviewPage } from "./pages/overview/OverviewPage";
import { ExplainPage } from "./pages/rules/ExplainPage";
import { RulePage } from "./pages/rules/RulePage";
import { RulesPage } from "./pages/rules/RulesPage";
import { TokensPage } from "./pages/TokensPage";
import { QuotasPage } from "./pages/usage/QuotasPage";
import { UsagePage } from "./pages/usage/UsagePage";

const root = createRootRoute({ component: Shell });
const getParentRoute = () => root;
const range = ["1h", "24h", "7d", "30d"] as const;

const pages = [
  createRoute({ getParentRoute, path: "/", component: SearchPage }),
  createRoute({
    getParentRoute,
    path: "/customer",
    component: CustomerPage,
    validateSearch: filters({ attribute: text, value: text, range }),
  }),
  createRoute({
    getParentRoute,
    path: "/denials",
    component: DenialsPage,
    validateSearch: filters({ attribute: text, value: text, domain: text, rule: text, outcome: ["denied", "shadow"] }),
  }),
  createRoute({
    getParentRoute,
    path: "/overrides",
    component: OverridesPage,
    validateSearch: filters({ state: ["active", "scheduled", "endingSoon", "expired"], customer: text }),
  }),
  createRoute({ getParentRoute, path: "/overrides/$id", component: OverridePage }),
  createRoute({
    getParentRoute,
    path: "/rules",
    component: RulesPage,
    validateSearch: filters({ q: text, domain: text, range }),
  }),
  createRoute({
    getParentRoute,
    path: "/rules/$domain/$name",
    component: RulePage,
    validateSearch: filters({ range }),
  }),
  createRoute({ getParentRoute, path: "/explain", component: ExplainPage }),
  createRoute({ getParentRoute, path: "/overview", component: OverviewPage, validateSearch: filters({ range }) }),
  createRoute({
    getParentRoute,
    path: "/usage",
    component: UsagePage,
    validateSearch: filters({
      period: ["hour", "day", "month"],
      from: text,
      through: text,
      customer: text,
      rule: text,
    }),
  }),
  createRoute({
    getParentRoute,
    path: "/quotas",
    component: QuotasPage,
    validateSearch: filters({ used: ["half", "most", "all"] }),
  }),
  createRoute({
    getParentRoute,
    path: "/audit",
    component: AuditPage,
    validateSearch: filters({
      kind: ["rule", "override", "counter", "token"],
      source: ["admin", "kubernetes", "system"],
      actor: text,
    }),
  }),
  createRoute({ getParentRoute, path: "/tokens", component: TokensPage }),
] as const;
const routeTree = root.addChildren(pages);

export function createAppRouter() {
  return createRouter({
    routeTree,
    parseSearch,
    stringifySearch,
    defaultNotFoundComponent: NotFound,
    defaultErrorComponent: Crashed,
  });
}

declare module "@tanstack/react-router" {
  interface Register {
    router: ReturnType<typeof createAppRouter>;
  }
}
