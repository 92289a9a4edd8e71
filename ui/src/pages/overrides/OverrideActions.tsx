import type { Schemas } from "../../api/client";
import { Button } from "../../components/controls";
import { useDialog } from "../../components/dialogs";
import { useSession } from "../../session";
import { ExtendDialog } from "./ExtendDialog";
import { RevokeDialog } from "./RevokeDialog";

export function OverrideActions({ override, small }: { override: Schemas["Override"]; small?: boolean }) {
  const { canChange, isAdmin } = useSession();
  const show = useDialog();
  const { spec, source, state } = override;
  const needsAdmin = Boolean(spec.action ?? spec.permanent) || spec.limit === 0;
  if (!(needsAdmin ? isAdmin : canChange) || source === "kubernetes" || state === "revoked") return null;
  return (
    <div className="row end">
      {spec.expiresAt && (
        <Button small={small} onClick={() => show(<ExtendDialog {...override} />)}>
          Extend
        </Button>
      )}
      {state !== "expired" && (
        <Button small={small} onClick={() => show(<RevokeDialog {...override} />)}>
          Revoke
        </Button>
      )}
    </div>
  );
}
