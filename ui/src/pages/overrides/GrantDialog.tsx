import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { api, unwrap, type Schemas } from "../../api/client";
import { useChange } from "../../api/hooks";
import { Segmented, Select, TextField } from "../../components/controls";
import { DialogForm, Modal, ReasonField } from "../../components/dialogs";
import { grantPresets, useEnd } from "../../components/EndPicker";
import { Notice } from "../../components/layout";
import { attributeName, duration, shortValue } from "../../lib/format";
import { after, fromInput, HOUR_MS, localInput } from "../../lib/time";
import { useSession } from "../../session";
import { Preview, usePreview } from "./Preview";
import { RolloutDialog } from "./RolloutDialog";
import { useAdjustment } from "./useAdjustment";

interface GrantProps {
  /** Asked for unless given. */
  subject?: Schemas["Subject"];
  domain?: string;
  rule?: string;
}

export function GrantDialog(given: GrantProps) {
  const { caps, isAdmin, customerAttribute } = useSession();
  const [subject, setSubject] = useState(given.subject ?? { attribute: customerAttribute, value: "" });
  const [scope, setScope] = useState({ domain: given.domain ?? "default", rule: given.rule ?? "" });
  const [start, setStart] = useState<string>();
  const [reason, setReason] = useState("");
  const effect = useAdjustment();
  const startsAt = start && fromInput(start);
  const end = useEnd({
    presets: (now) => grantPresets(now, startsAt ? new Date(Math.max(Date.parse(startsAt), now.getTime())) : now),
    initial: "Tomorrow",
    maxSeconds: caps?.maxDurationSeconds,
    offerNever: isAdmin,
  });
  const create = useChange((body: Schemas["OverrideSpec"]) => unwrap(api.POST("/api/v1/overrides", { body })));

  const spec: Schemas["OverrideSpec"] = {
    customer: given.subject?.value ?? subject.value.trim(),
    attribute: subject.attribute,
    domain: scope.domain,
    rules: scope.rule ? [scope.rule] : [],
    ...effect.fields,
    startsAt,
    expiresAt: end.at,
    permanent: end.never || undefined,
    reason: "",
  };
  const missing = !spec.customer
    ? "Name the customer"
    : !effect.fields
      ? "Enter a number"
      : effect.needsRule && !scope.rule
        ? "Choose one rule"
        : undefined;
  const preview = usePreview(missing || create.data ? undefined : spec);

  if (create.data) return <RolloutDialog title="Override granted" changed={create.data} />;
  return (
    <Modal
      wide
      title={given.subject ? `Grant ${shortValue(subject.value)} an override` : "Grant an override"}
      description={
        caps && `Your role may grant up to ×${caps.maxMultiplier}, for up to ${duration(caps.maxDurationSeconds)}.`
      }
    >
      <DialogForm
        action={spec.action === "Block" ? "Block them" : "Grant override"}
        danger={spec.action === "Block"}
        disabled={Boolean(missing ?? preview.data?.refusal)}
        change={create}
        onSubmit={() => create.mutate({ ...spec, reason })}
      >
        <div className="grant">
          <div className="stack">
            {!given.subject && <SubjectFields subject={subject} onChange={setSubject} />}
            {effect.picker}
            <ScopeFields scope={scope} onChange={setScope} />
            <div className="row bottom">
              <Segmented
                label="Starts"
                labelled
                value={start === undefined ? "now" : "later"}
                options={[
                  ["now", "Now"],
                  ["later", "Later"],
                ]}
                onChange={(when) => setStart(when === "now" ? undefined : localInput(after(new Date(), HOUR_MS)))}
              />
              {start !== undefined && (
                <TextField
                  label="Start date and time"
                  type="datetime-local"
                  required
                  value={start}
                  onChange={setStart}
                />
              )}
            </div>
            {end.picker}
            <ReasonField value={reason} onChange={setReason} />
          </div>
          <Preview query={preview} missing={missing} warning={(preview) => <Lowers {...preview} />} />
        </div>
      </DialogForm>
    </Modal>
  );
}

/** "×2" sounds like more, yet takes from a customer who has ×10. */
function Lowers({ rules }: Schemas["OverridePreview"]) {
  const lowers = ({ changed, before, after }: Schemas["RulePreview"]) =>
    changed && before.overrideId && (after.limit ?? Infinity) < (before.limit ?? Infinity);
  if (!rules.some(lowers)) return null;
  return (
    <Notice tone="warn">
      <b>This gives them less.</b> It takes the place of a higher override, since overrides never add up.
    </Notice>
  );
}

function SubjectFields({
  subject,
  onChange,
}: {
  subject: Schemas["Subject"];
  onChange: (subject: Schemas["Subject"]) => void;
}) {
  const { customerAttribute, secretAttributes } = useSession();
  const attributes = [...new Set([customerAttribute, "user", "client_ip", ...secretAttributes])];
  return (
    <div className="row fill">
      <Select
        label="For a"
        labelled
        value={subject.attribute}
        options={attributes.map((name) => [name, attributeName(name)])}
        onChange={(attribute) => onChange({ ...subject, attribute })}
      />
      <TextField
        label="Name or value"
        required
        value={subject.value}
        onChange={(value) => onChange({ ...subject, value })}
      />
    </div>
  );
}

interface Scope {
  domain: string;
  /** Empty for all that may be overridden. */
  rule: string;
}

function ScopeFields({ scope, onChange }: { scope: Scope; onChange: (scope: Scope) => void }) {
  const { data } = useQuery({
    queryKey: ["rule-names", scope.domain],
    queryFn: () => unwrap(api.GET("/api/v1/rules", { params: { query: { domain: scope.domain, limit: 1000 } } })),
  });
  const domains = [...new Set([scope.domain, ...(data?.domains ?? [])])].sort();
  const rules = [...new Set([scope.rule, ...(data?.items.map(({ name }) => name) ?? [])])].filter(Boolean).sort();
  return (
    <div className="row fill">
      {domains.length > 1 && (
        <Select
          label="Domain"
          labelled
          value={scope.domain}
          options={domains.map((name) => [name, name])}
          onChange={(domain) => onChange({ domain, rule: "" })}
        />
      )}
      <Select
        label="Applies to"
        labelled
        value={scope.rule}
        options={[["", "Every rule that allows overrides"], ...rules.map((name) => [name, name] as const)]}
        onChange={(rule) => onChange({ ...scope, rule })}
      />
    </div>
  );
}
