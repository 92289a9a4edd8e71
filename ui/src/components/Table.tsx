import type { KeyboardEvent, ReactNode } from "react";

export interface Column<Row> {
  header: string;
  cell: (row: Row) => ReactNode;
  /** `number` and `actions` align right, and `wide` takes the room that is left. `actions` hides its header. */
  kind?: "number" | "wide" | "actions" | "nowrap";
}

interface TableProps<Row> {
  label: string;
  rows: readonly Row[];
  /** Needed where rows come and go, so that focus stays with its row. */
  rowKey?: (row: Row) => string | number;
  columns: (Column<Row> | false)[];
}

export const focusRow = (row: Element | null | undefined) =>
  row?.querySelector<HTMLElement>("a, button, summary")?.focus();

function moveByArrows(event: KeyboardEvent<HTMLElement>) {
  if (event.key !== "ArrowDown" && event.key !== "ArrowUp") return;
  event.preventDefault();
  const row = (event.target as HTMLElement).closest("tbody tr");
  if (row) focusRow(event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling);
  else focusRow(event.currentTarget.querySelector("tbody tr"));
}

export function Table<Row>({ label, rows, rowKey, columns }: TableProps<Row>) {
  const shown = columns.filter((column) => column !== false);
  return (
    <div className="table" role="group" aria-label={label} tabIndex={0} onKeyDown={moveByArrows}>
      <table aria-label={label}>
        <thead>
          <tr>
            {shown.map(({ header, kind }) => (
              <th key={header} scope="col" className={kind}>
                {kind === "actions" ? <span className="unseen">{header}</span> : header}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={rowKey?.(row) ?? index}>
              {shown.map(({ header, kind, cell }) => (
                <td key={header} className={kind} data-header={header}>
                  {cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
