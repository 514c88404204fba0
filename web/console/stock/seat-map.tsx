// A canvas the size of its window, over a blank of the hall's size that the browser scrolls.

import type { Occupancy, PlannedItem } from "@firstcome/api";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useStore } from "../../common/store.js";
import { useRead } from "../api/read.js";
import { isDark } from "../ui/colors.js";
import { number } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { toHere, useParameter } from "../ui/location.js";
import { Card, Empty } from "../ui/parts.js";
import { type Hall, hallOf, neighbour, paint, type Seat, type SeatState } from "./hall.js";
import { ChosenItem } from "./items.js";

const LARGEST_PIXELS = 36;
const PICKABLE_PIXELS = 10;
const TALLEST_PIXELS = 560;
const LABELS: Record<SeatState, string> = { free: "Free", held: "Held", sold: "Sold", withdrawn: "Off sale" };
const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

export function SeatMap({ id, plan }: { id: string; plan: PlannedItem[] }) {
  const hall = useMemo(() => hallOf(plan), [plan]);
  return (
    <div class="columns uneven">
      <Loaded of={useRead("/v1/inventories/{id}/occupancy", { id }, { everyMs: 2000 })}>
        {(occupancy) => <Canvas hall={hall} occupancy={occupancy} />}
      </Loaded>
      {useParameter("item") ? (
        <ChosenItem id={id} />
      ) : (
        <Card>
          <Empty>Choose a seat to see it, sell it or take it off sale.</Empty>
        </Card>
      )}
    </div>
  );
}

function statesOf({ seats }: Hall, occupancy: Occupancy): SeatState[] {
  const taken = new Map<string, SeatState>();
  for (const state of ["held", "sold", "withdrawn"] as const) for (const id of occupancy[state]) taken.set(id, state);
  return seats.map(({ id }) => taken.get(id) ?? "free");
}

function Canvas({ hall, occupancy }: { hall: Hall; occupancy: Occupancy }) {
  const [frame, canvas] = [useRef<HTMLDivElement>(null), useRef<HTMLCanvasElement>(null)];
  const [[width, setWidth], [zoom, setZoom]] = [useState(0), useState({ times: 1, x: 0, y: 0 })];
  const [states, item] = [useMemo(() => statesOf(hall, occupancy), [hall, occupancy]), useParameter("item")];
  const place = useMemo(() => hall.seats.findIndex(({ id }) => id === item), [hall, item]);
  const chosen = hall.seats[place];
  const fitting = Math.min(width / hall.width, TALLEST_PIXELS / hall.height, LARGEST_PIXELS);
  const size = Math.min(fitting * zoom.times, LARGEST_PIXELS);
  const height = Math.min(Math.ceil(hall.height * size), TALLEST_PIXELS);
  const inset = Math.max((width - hall.width * size) / 2, 0);
  const scrolled = () => ({ left: (frame.current?.scrollLeft ?? 0) - inset, top: frame.current?.scrollTop ?? 0 });

  function draw(): void {
    const pen = canvas.current?.getContext("2d");
    if (!pen || width === 0) return;
    Object.assign(pen.canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
    paint(pen, hall, states, { ...scrolled(), width, height, size }, chosen);
  }
  const centre = ({ x, y }: { x: number; y: number }) =>
    frame.current?.scrollTo(x * size - width / 2, y * size - height / 2);
  const pointAt = (x: number, y: number) => ({ x: (scrolled().left + x) / size, y: (scrolled().top + y) / size });
  const zoomTo = (pixels: number, around = pointAt(width / 2, height / 2)) =>
    setZoom({ times: Math.max(Math.min(pixels, LARGEST_PIXELS) / fitting, 1), ...around });
  const choose = (seat?: Seat) => seat && location.replace(toHere({ item: seat.id }));

  useEffect(() => {
    const sizes = new ResizeObserver(([size]) => setWidth(Math.floor(size?.contentRect.width ?? 0)));
    if (frame.current) sizes.observe(frame.current);
    return () => sizes.disconnect();
  }, []);
  useLayoutEffect(() => void centre(zoom), [zoom]);
  useLayoutEffect(draw, [states, chosen, size, width, useStore(isDark)]);

  function click({ offsetX, offsetY }: MouseEvent): void {
    const point = pointAt(offsetX, offsetY);
    if (size < PICKABLE_PIXELS) zoomTo(LARGEST_PIXELS * 0.7, point);
    else choose(hall.seats.find(({ x, y }) => x === Math.floor(point.x) && y === Math.floor(point.y)));
  }

  function press(event: KeyboardEvent): void {
    const direction = ARROWS[event.key];
    if (!direction) return;
    event.preventDefault();
    const next = chosen ? neighbour(hall, chosen, direction) : hall.seats[0];
    choose(next);
    if (next) centre(next);
  }

  const counts = Object.entries(LABELS).map(([state, label]) => (
    <li key={state} class={state}>
      {label} <strong>{number(states.reduce((sum, own) => sum + Number(own === state), 0))}</strong>
    </li>
  ));
  return (
    <Card>
      <div class="toolbar">
        <ul class="legend">{counts}</ul>
        <div class="actions">
          <button type="button" class="button" aria-disabled={zoom.times <= 1} onClick={() => zoomTo(size / 2)}>
            Zoom out
          </button>
          <button type="button" class="button" aria-disabled={size >= LARGEST_PIXELS} onClick={() => zoomTo(size * 2)}>
            Zoom in
          </button>
        </div>
      </div>
      <div
        ref={frame}
        class="seat-map"
        role="application"
        aria-label="Seat map. The arrow keys choose a seat."
        // biome-ignore lint/a11y/noNoninteractiveTabindex: the arrow keys move from seat to seat.
        tabIndex={0}
        onScroll={draw}
        onKeyDown={press}
      >
        <div
          style={{
            width: `${Math.max(Math.floor(hall.width * size), width)}px`,
            height: `${Math.ceil(hall.height * size)}px`,
          }}
        >
          <canvas ref={canvas} style={{ width: `${width}px`, height: `${height}px` }} onClick={click} />
        </div>
      </div>
      <p class="unseen" role="status">
        {chosen && `${chosen.id}: ${LABELS[states[place] ?? "free"]}`}
      </p>
    </Card>
  );
}
