import { Link } from "@tanstack/react-router";
import type { Schemas } from "../../api/client";
import { dateTime } from "../../lib/time";

/** Where a limit comes from, with a link to the override that sets it. */
export function Origin({ rule, limit }: { rule: string; limit: Schemas["LimitInForce"] }) {
  const { text, origin, overrideId, overrideExpiresAt } = limit;
  if (!overrideId) return origin === `${text} from rule ${rule}` ? "The rule's own limit, with no override" : origin;
  return (
    <>
      {origin},{" "}
      <Link to="/overrides/$id" params={{ id: overrideId }}>
        {overrideExpiresAt ? `override until ${dateTime(overrideExpiresAt)}` : "permanent override"}
      </Link>
    </>
  );
}
