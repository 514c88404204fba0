import type { ComponentChildren } from "preact";
import type { Answer, Parameters, Route } from "../api/call.js";
import { useRead } from "../api/read.js";
import { Loaded } from "./loaded.js";
import { toHere, useParameter } from "./location.js";
import { Empty } from "./parts.js";

export interface Column<Row> {
  heading: string;
  cell: (row: Row) => ComponentChildren;
  /** Numbers stand to the right. Buttons do too, without a heading that can be seen. */
  kind?: "number" | "buttons";
}

export interface TableProps<Row> {
  /** Those that are `false` are left out. */
  columns: (Column<Row> | false)[];
  /** Keeps a row's focus and open dialog with it, when other rows come and go. */
  keyOf: (row: Row) => string;
  empty: ComponentChildren;
}

export function Table<Row>({ rows, columns, keyOf, empty }: TableProps<Row> & { rows: Row[] }) {
  const shown = columns.filter((column) => column !== false);
  if (rows.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {shown.map(({ heading, kind }) => (
              <th key={heading} scope="col" class={kind}>
                <span class={kind === "buttons" ? "unseen" : undefined}>{heading}</span>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={keyOf(row)}>
              {shown.map(({ heading, kind, cell }) => (
                <td key={heading} class={kind} data-heading={heading}>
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

const PAGE_ROWS = 25;

type RowOf<R extends Route<"get">> = Answer<"get", R> extends { data: (infer Row)[] } ? Row : never;

interface Source<R extends Route<"get">> {
  route: R;
  parameters: Parameters<"get", R>;
  everyMs?: number;
  /** Its name in the URL, where a view has several lists. */
  pager?: string;
}

/** One page of a list. The URL has the cursors that have led to it. */
export function Paged<R extends Route<"get">>(
  props: Source<R> & { children: (rows: RowOf<R>[]) => ComponentChildren },
) {
  const { route, parameters, everyMs, pager = "page", children } = props;
  const trail = useParameter(pager).split(".").filter(Boolean);
  const page = useRead(route, Object.assign({ cursor: trail.at(-1), limit: PAGE_ROWS }, parameters), { everyMs });
  const link = (label: string, cursors: string[]) => (
    <a key={label} class="button" href={toHere({ [pager]: cursors.join(".") })}>
      {label}
    </a>
  );
  return (
    <Loaded of={page}>
      {(answer) => {
        const { data, next_cursor: next } = answer as { data: RowOf<R>[]; next_cursor: string | null };
        return (
          <>
            {children(data)}
            {(next || trail.length > 0) && (
              <div class="pager">
                <span class="soft">Page {trail.length + 1}</span>
                {trail.length > 0 && link("Previous", trail.slice(0, -1))}
                {next && link("Next", [...trail, next])}
              </div>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

export function List<R extends Route<"get">>(props: Source<R> & TableProps<RowOf<R>>) {
  return <Paged {...props}>{(rows) => <Table {...props} rows={rows} />}</Paged>;
}
