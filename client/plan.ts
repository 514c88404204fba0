// From a plan's list of seats to what can be drawn.

import type { PlannedItem } from "./types.js";

export interface SeatingSection {
  name: string;
  /** Of its widest row, with aisles. */
  columns: number;
  rows: { name: string; seats: (PlannedItem & { column: number })[] }[];
}

/** Seats without a number are put in rows of this many. */
const UNNUMBERED_ROW = 25;
const WIDEST_AISLE = 2;

/** Sections and rows keep the order of the plan. Within a section, seats of one number have one column, from 0. */
export function layOut(plan: PlannedItem[]): SeatingSection[] {
  return [...groupBy(plan, (seat) => seat.section ?? "")].map(([name, seats]) => {
    const columnOf = new Map<number, number>();
    let [columns, last] = [0, Number.NaN];
    for (const number of new Float64Array(new Set(seats.flatMap((seat) => seat.number ?? []))).sort()) {
      columns += Math.min(number - last - 1, WIDEST_AISLE) || 0;
      columnOf.set(number, columns++);
      last = number;
    }
    const [numbered, others] = [
      seats.filter((seat) => seat.number != null),
      seats.filter((seat) => seat.number == null),
    ];
    const rows = [...groupBy(numbered, (seat) => seat.row ?? "")].map(([name, row]) => ({
      name,
      seats: row
        .map((seat) => ({ ...seat, column: columnOf.get(seat.number ?? 0) ?? 0 }))
        .sort((one, other) => one.column - other.column),
    }));
    const width = Math.min(others.length, Math.max(UNNUMBERED_ROW, Math.ceil(Math.sqrt(others.length))));
    for (let first = 0; first < others.length; first += width) {
      rows.push({ name: "", seats: others.slice(first, first + width).map((seat, column) => ({ ...seat, column })) });
    }
    return { name, columns: Math.max(columns, width), rows };
  });
}

/** Safari before 17.4 has no `Map.groupBy`. */
function groupBy<T>(items: T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) groups.get(keyOf(item))?.push(item) ?? groups.set(keyOf(item), [item]);
  return groups;
}
