import { useNavigate, useSearch } from "@tanstack/react-router";
import { api, unwrap, type Schemas } from "../../api/client";
import { LIVE_MS, usePages } from "../../api/hooks";
import { Button, Segmented } from "../../components/controls";
import { useDialog } from "../../components/dialogs";
import { Icon } from "../../components/Icon";
import { Card, Page } from "../../components/layout";
import { Empty, Paged } from "../../components/states";
import { useSession } from "../../session";
import { SubjectFilter } from "../customers/SubjectFilter";
import { GrantDialog } from "./GrantDialog";
import { OverrideTable } from "./OverrideTable";

const NONE: Record<Schemas["OverrideFilter"], [title: string, hint: string]> = {
  active: ["No active overrides", "Everyone has the limits that the rules give. Find a customer to grant them more."],
  scheduled: ["Nothing is scheduled", "An override that starts later waits here until then."],
  endingSoon: ["Nothing ends soon", "Overrides appear here for their last three days."],
  expired: ["Nothing has ended yet", "Expired and revoked overrides appear here."],
};

export function OverridesPage() {
  const { canChange } = useSession();
  const show = useDialog();
  const { state = "active", customer } = useSearch({ from: "/overrides" });
  const navigate = useNavigate({ from: "/overrides" });
  const overrides = usePages(
    ["overrides", state, customer],
    (cursor) => unwrap(api.GET("/api/v1/overrides", { params: { query: { state, customer, cursor } } })),
    LIVE_MS,
  );
  const [title, hint] = NONE[state];
  return (
    <Page
      title="Overrides"
      lead="A different limit for one customer, for a time."
      actions={
        canChange && (
          <Button look="primary" onClick={() => show(<GrantDialog />)}>
            <Icon name="plus" /> Grant an override
          </Button>
        )
      }
    >
      <div className="row">
        <Segmented
          label="State"
          value={state}
          options={[
            ["active", "Active"],
            ["scheduled", "Scheduled"],
            ["endingSoon", "Ending soon"],
            ["expired", "Expired"],
          ]}
          onChange={(state) => void navigate({ search: { state, customer }, replace: true })}
        />
        <SubjectFilter
          label="Customer name"
          value={customer}
          onChange={(customer) => void navigate({ search: { state, customer }, replace: true })}
        />
      </div>
      <Card>
        <Paged
          query={overrides}
          what="overrides"
          empty={
            <Empty icon="sliders" title={title}>
              {customer ? `None for a name that starts with “${customer}”.` : hint}
            </Empty>
          }
        >
          {(items) => <OverrideTable overrides={items} />}
        </Paged>
      </Card>
    </Page>
  );
}
