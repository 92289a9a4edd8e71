import { useRef, type ComponentProps } from "react";
import { queryClient } from "../../api/client";
import { FilterInput } from "../../components/controls";
import { toast } from "../../components/Toasts";
import { useSession } from "../../session";
import { searchQuery } from "./queries";

/** A filter by the customer, or by `attribute`. Filters go into the address, so a secret is first swapped for its digest. */
export function SubjectFilter({
  attribute,
  onChange,
  ...input
}: ComponentProps<typeof FilterInput> & { attribute?: string }) {
  const { customerAttribute, secretAttributes } = useSession();
  const secret = secretAttributes.find((name) => name === (attribute ?? customerAttribute));
  const latest = useRef("");
  const report = async (typed: string) => {
    latest.current = typed;
    const sealed =
      secret && typed && !typed.startsWith("sha256:")
        ? (await queryClient.query(searchQuery(typed))).asSecret
        : undefined;
    if (typed === latest.current)
      onChange(sealed ? (sealed.find((one) => one.attribute === secret)?.value ?? "") : typed);
  };
  const fail = () => toast("The filter was not applied: Weir's control plane did not answer.", "alert");
  return <FilterInput {...input} onChange={(typed) => void report(typed).catch(fail)} />;
}
