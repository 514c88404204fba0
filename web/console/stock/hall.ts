// Places a plan's sections beside each other, and paints them. A seat is one unit wide.

import type { PlannedItem } from "@firstcome/api";
import { layOut, type SeatingSection } from "@firstcome/client";
import { color, font } from "../ui/colors.js";

export type SeatState = "free" | "held" | "sold" | "withdrawn";
export type Placed = { x: number; y: number };
export type Seat = PlannedItem & Placed;

export interface Hall {
  width: number;
  height: number;
  seats: Seat[];
  sections: (Placed & { name: string; columns: number })[];
  rows: (Placed & { name: string })[];
}

/** What part of the hall is shown: `left` and `top` are in pixels, as a seat's `size` is. */
export interface View {
  left: number;
  top: number;
  width: number;
  height: number;
  size: number;
}

const WIDTH_TO_HEIGHT = 2;
const READABLE_PIXELS = 18;

/** In lines like words, of which none goes far beyond `widest`. */
function arrange(sections: SeatingSection[], margin: number, widest: number) {
  let [x, y, width, height] = [margin, margin, 0, 0];
  const placed = sections.map((section) => {
    if (x > margin && x + section.columns > widest) [x, y] = [margin, height + margin - 1];
    const origin = { x, y };
    x += section.columns + margin;
    [width, height] = [Math.max(width, x), Math.max(height, y + section.rows.length + 1)];
    return { ...section, ...origin };
  });
  return { placed, width, height, extent: Math.max(width, height * WIDTH_TO_HEIGHT) };
}

export function hallOf(plan: PlannedItem[]): Hall {
  const sections = layOut(plan);
  // Room for a section's name, which keeps its size when the whole hall is shown.
  const margin = Math.max(2, Math.ceil(Math.sqrt(plan.length) / 32));
  const area = sections.reduce((sum, { columns, rows }) => sum + (columns + margin) * (rows.length + margin), 0);
  const { placed, width, height } = [1, 1.15, 1.3, 1.6]
    .map((slack) => arrange(sections, margin, Math.sqrt(area * WIDTH_TO_HEIGHT) * slack))
    .reduce((best, other) => (other.extent < best.extent ? other : best));
  const rows = placed.flatMap(({ rows, x, y }) => rows.map((row, depth) => ({ ...row, x, y: y + depth })));
  const seats = rows.flatMap(({ seats, x, y }) => seats.map((seat) => ({ ...seat, x: x + seat.column, y })));
  return { width, height, sections: placed, rows, seats };
}

/** The nearest seat in a direction, across aisles and sections. */
export function neighbour({ seats }: Hall, from: Placed, [right, down]: [number, number]): Seat | undefined {
  let [nearest, least] = [undefined as Seat | undefined, Infinity];
  for (const seat of seats) {
    const [dx, dy] = [seat.x - from.x, seat.y - from.y];
    const [ahead, aside] = [dx * right + dy * down, Math.abs(dx * down + dy * right)];
    if (ahead > 0 && ahead + 3 * aside < least) [nearest, least] = [seat, ahead + 3 * aside];
  }
  return nearest;
}

/** Only what is in view is painted. `states` goes with `hall.seats`. */
export function paint(
  pen: CanvasRenderingContext2D,
  hall: Hall,
  states: SeatState[],
  view: View,
  chosen?: Placed,
): void {
  const { size, left, top } = view;
  const [across, down] = [(x: number) => x * size - left, (y: number) => y * size - top];
  const isInView = ({ x, y }: Placed) =>
    across(x) > -size && across(x) < view.width + size && down(y) > -size && down(y) < view.height;
  const [gap, isReadable] = [size < 3 ? 0 : Math.max(size / 8, 0.6), size >= READABLE_PIXELS];
  Object.assign(pen, { font: font(Math.min(size * 0.42, 13)), textAlign: "center", textBaseline: "middle" });
  for (const state of ["free", "held", "sold", "withdrawn"] as const) {
    const seats = hall.seats.filter((seat, place) => states[place] === state && isInView(seat));
    pen.fillStyle = color(`seat-${state}`);
    if (!isReadable) {
      for (const { x, y } of seats) pen.fillRect(across(x), down(y), size - gap, size - gap);
      continue;
    }
    for (const { x, y } of seats) {
      pen.beginPath();
      // Held seats are round, for those who cannot tell the colours apart.
      pen.roundRect(across(x), down(y), size - gap, size - gap, state === "held" ? size : size / 6);
      pen.fill();
    }
    pen.fillStyle = color(`on-seat-${state}`);
    for (const seat of seats) {
      const label = state === "withdrawn" ? "×" : String(seat.number ?? seat.id.slice(-4));
      pen.fillText(label, across(seat.x + 0.5) - gap / 2, down(seat.y + 0.5) - gap / 2, size - 2 * gap);
    }
  }
  Object.assign(pen, { fillStyle: color("soft"), textAlign: "right" });
  for (const row of isReadable ? hall.rows.filter(isInView) : [])
    pen.fillText(row.name, across(row.x) - 6, down(row.y + 0.45), size * 1.5);
  Object.assign(pen, {
    fillStyle: color("ink"),
    font: `600 ${font(Math.min(Math.max(size * 4, 9), 13))}`,
    textAlign: "left",
    textBaseline: "bottom",
  });
  for (const { name, x, y, columns } of hall.sections) pen.fillText(name, across(x), down(y) - 3, (columns + 1) * size);
  if (chosen) {
    Object.assign(pen, { strokeStyle: color("ink"), lineWidth: 2 });
    pen.strokeRect(across(chosen.x) - 2, down(chosen.y) - 2, size - gap + 4, size - gap + 4);
  }
}
