// A hall that takes one press of Tab, and the arrow keys inside it.

import { layOut, type PlannedItem } from "@firstcome/client";
import { useMemo, useState } from "preact/hooks";
import { price } from "./back-end.js";

export type SeatState = "free" | "picked" | "yours" | "taken";

interface Props {
  plan: PlannedItem[];
  prices: Record<string, number>;
  stateOf: (seat: string) => SeatState;
  /** Left out while seats cannot be picked. */
  onPick?: (seat: string) => void;
}

const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [0, -1],
  ArrowRight: [0, 1],
  ArrowUp: [-1, 0],
  ArrowDown: [1, 0],
};

export function SeatPicker({ plan, prices, stateOf, onPick }: Props) {
  const sections = useMemo(() => layOut(plan), [plan]);
  const rows = sections.flatMap((section) => section.rows);
  const [current, setCurrent] = useState(rows[0]?.seats[0]?.id);

  function move(event: KeyboardEvent, id: string): void {
    const [down, right] = ARROWS[event.key] ?? [];
    if (down === undefined || right === undefined) return;
    event.preventDefault();
    const row = rows.findIndex(({ seats }) => seats.some((seat) => seat.id === id));
    const place = rows[row]?.seats.findIndex((seat) => seat.id === id) ?? 0;
    document.getElementById(`seat-${rows[row + down]?.seats[place + right]?.id}`)?.focus();
  }

  function seat({ id, column }: PlannedItem & { column: number }) {
    const state = stateOf(id);
    const isOpen = onPick && (state === "free" || state === "picked");
    return (
      <button
        key={id}
        id={`seat-${id}`}
        type="button"
        class={`seat ${state}`}
        style={{ gridColumn: String(column + 1) }}
        aria-label={state === "taken" || state === "yours" ? `${id}, ${state}` : id}
        aria-pressed={state === "picked"}
        aria-disabled={!isOpen}
        tabIndex={id === current ? 0 : -1}
        onFocus={() => setCurrent(id)}
        onKeyDown={(event) => move(event, id)}
        onClick={(event) => isOpen && event.detail < 2 && onPick(id)}
      >
        {id}
      </button>
    );
  }

  return (
    <div class="hall">
      <p class="stage">Stage</p>
      {sections.map(({ name, rows, columns }) => (
        <fieldset key={name}>
          <legend>
            {name} · {price(prices[name] ?? 0)}
          </legend>
          {rows.map((row) => (
            <div key={row.name} class="seats" style={{ gridTemplateColumns: `repeat(${columns}, 1fr)` }}>
              {row.seats.map(seat)}
            </div>
          ))}
        </fieldset>
      ))}
    </div>
  );
}
