import { useState } from "react";
import type { Schemas } from "../../api/client";
import { Segmented, TextField } from "../../components/controls";
import { useSession } from "../../session";

type Fields = Pick<Schemas["OverrideSpec"], "multiplier" | "limit" | "action">;

const MULTIPLES = [2, 5, 10];

function fieldsOf(choice: string, amount: string): Fields | undefined {
  if (choice === "Exempt" || choice === "Block") return { action: choice };
  if (choice !== "multiplier" && choice !== "limit") return { multiplier: Number(choice) };
  return amount === "" ? undefined : { [choice]: Number(amount) };
}

/** What an override does: its fields of the spec (none while incomplete), and the control that sets them. */
export function useAdjustment() {
  const { caps, isAdmin } = useSession();
  const multiples = MULTIPLES.filter((multiple) => multiple <= (caps?.maxMultiplier ?? Infinity));
  const [choice, setChoice] = useState(String(multiples[0] ?? "multiplier"));
  const [amount, setAmount] = useState("");
  const options: [string, string][] = multiples.map((multiple) => [String(multiple), `×${multiple}`]);
  options.push(["multiplier", "Other ×"], ["limit", "Exact limit"]);
  if (isAdmin) options.push(["Exempt", "Exempt"], ["Block", "Block"]);

  const choose = (chosen: string) => {
    setChoice(chosen);
    setAmount("");
  };
  const number = { type: "number", required: true, min: 0, value: amount, onChange: setAmount };
  const picker = (
    <>
      <Segmented label="Change" labelled value={choice} options={options} onChange={choose} />
      {choice === "multiplier" && (
        <TextField label="Multiplier" step="any" hint="3 triples the limit, and 0.5 halves it." {...number} />
      )}
      {choice === "limit" && (
        <TextField label="New limit" hint="It replaces one rule's limit, over the same window." {...number} />
      )}
    </>
  );
  return { fields: fieldsOf(choice, amount), needsRule: choice === "limit", picker };
}
