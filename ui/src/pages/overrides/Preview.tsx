import { keepPreviousData, useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { api, isRefusal, unwrap, type Schemas } from "../../api/client";
import { Refusal } from "../../components/dialogs";
import { Notice } from "../../components/layout";
import { Loaded, Skeleton } from "../../components/states";
import { ruleName } from "../../lib/format";
import { useDebounced } from "../../lib/hooks";
import { inReadersZone } from "../../lib/time";
import { Findings } from "./Findings";

export function usePreview(spec?: Schemas["OverrideSpec"]) {
  const settled = useDebounced(spec ? JSON.stringify(spec) : "", 150);
  return useQuery({
    queryKey: ["preview", settled],
    queryFn: () =>
      unwrap(api.POST("/api/v1/overrides/preview", { body: JSON.parse(settled) as Schemas["OverrideSpec"] })),
    enabled: settled !== "",
    placeholderData: keepPreviousData,
  });
}

export function PreviewBox({ children }: { children: ReactNode }) {
  return (
    <section className="preview stack" aria-label="Before and after" aria-live="polite">
      <h3>Before and after</h3>
      {children}
    </section>
  );
}

interface PreviewProps {
  query: ReturnType<typeof usePreview>;
  missing?: string;
  /** Goes above the changes. */
  warning?: (preview: Schemas["OverridePreview"]) => ReactNode;
}

export function Preview({ query, missing, warning }: PreviewProps) {
  return (
    <PreviewBox>
      {missing ? (
        <p className="muted">{missing} to see what would change.</p>
      ) : query.error && isRefusal(query.error) ? (
        <Refusal error={query.error} tone="warn" />
      ) : (
        <Loaded query={query} what="the preview" skeleton={<Skeleton rows={2} height={44} />}>
          {(preview) => (
            <>
              {warning?.(preview)}
              <Changes {...preview} />
            </>
          )}
        </Loaded>
      )}
    </PreviewBox>
  );
}

function Changes({ rules, findings, hiddenBy, refusal }: Schemas["OverridePreview"]) {
  return (
    <>
      {refusal && <Notice tone="bad">{refusal}</Notice>}
      {!rules.some((rule) => rule.changed) && findings.length === 0 && (
        <Notice tone="warn">This changes none of the limits that they have met.</Notice>
      )}
      <Findings findings={findings} hiddenBy={hiddenBy} newTab />
      {rules
        .toSorted((a, b) => Number(b.changed) - Number(a.changed))
        .map(({ domain, rule, before, after, changed, whenItEnds }) => (
          <div key={`${domain}/${rule}`}>
            <p className="strong">{ruleName(domain, rule)}</p>
            {changed ? (
              <p>
                <del>{before.text}</del> → <ins>{after.text}</ins>
              </p>
            ) : (
              <p className="muted">{before.text}, unchanged</p>
            )}
            {whenItEnds && (
              <blockquote className="small">
                <b>When it ends.</b> {inReadersZone(whenItEnds)}
              </blockquote>
            )}
          </div>
        ))}
    </>
  );
}
