import { explain, type Hold, type PlannedItem } from "@firstcome/client";
import { useEffect, useState } from "preact/hooks";
import { type Catalog, firstcome, LOCALE } from "./back-end.js";
import { Held } from "./held.js";
import { useLive } from "./hooks.js";
import { Button, Note, Offer, Stepper } from "./parts.js";
import { SeatPicker, type SeatState } from "./seat-picker.js";

const MOST_SEATS = 4;
const listOf = (seats: string[]) => new Intl.ListFormat(LOCALE).format(seats);
const seatsOf = (holds: Hold[], state: Hold["state"]) =>
  holds.filter((hold) => hold.state === state).flatMap((hold) => hold.items.map(({ id }) => id));

/** It never changes. */
let knownPlan: PlannedItem[] | undefined;

async function read(hall: string) {
  knownPlan ??= await firstcome.plan(hall);
  // The map first: a seat that it shows as taken by this shopper is then among the holds.
  const { state, items } = await firstcome.availability(hall);
  const free = new Set(items.filter((item) => item.available > 0).map(({ id }) => id));
  return { plan: knownPlan, state, free, holds: await firstcome.holds(hall) };
}

export function Seats({ hall, seatPrices }: Catalog) {
  const live = useLive(() => read(hall), { mine: ({ holds }) => holds });
  const [[picks, setPicks], [count, setCount]] = [useState<string[]>([]), useState(2)];
  const { free, holds = [] } = live.value ?? {};
  const [held, bought] = [seatsOf(holds, "held"), seatsOf(holds, "confirmed")];

  useEffect(() => {
    const lost = picks.filter((id) => !free?.has(id));
    if (lost.length === 0) return;
    setPicks(picks.filter((id) => !lost.includes(id)));
    live.say(held.length > 0 ? "" : `Somebody else has just taken ${listOf(lost)}. Please pick again.`);
  }, [free]);
  useEffect(() => void (held.length > 0 && live.say("")), [held.join()]);

  function pick(id: string): void {
    const isFull = picks.length >= MOST_SEATS && !picks.includes(id);
    live.say(isFull ? `You can hold up to ${MOST_SEATS} seats at once.` : "");
    if (!isFull) setPicks(picks.includes(id) ? picks.filter((other) => other !== id) : [...picks, id]);
  }

  function stateOf(id: string): SeatState {
    if (held.includes(id) || bought.includes(id)) return "yours";
    return free?.has(id) ? (picks.includes(id) ? "picked" : "free") : "taken";
  }

  const choice = (
    <div class="pair">
      {picks.length > 0 ? (
        <Button
          live={live}
          action={() =>
            firstcome.hold(
              hall,
              picks.map((id) => ({ id, quantity: 1 })),
            )
          }
        >
          Hold {listOf(picks)}
        </Button>
      ) : (
        <>
          <Stepper label="Seats" value={count} range={[1, MOST_SEATS]} onChange={setCount} />
          <Button live={live} action={() => firstcome.hold(hall, { count })}>
            Best seats
          </Button>
        </>
      )}
    </div>
  );

  return (
    <Offer way="Best seats, or your own pick" title="Live at the roastery" live={live} hasMessagesInside>
      {({ plan, state }, messages) => {
        const hold = holds.find((hold) => hold.state === "held");
        const total = plan.reduce(
          (sum, { id, section }) => sum + (held.includes(id) ? (seatPrices[section ?? ""] ?? 0) : 0),
          0,
        );
        const closed =
          state !== "open"
            ? explain(state === "scheduled" ? "not_open" : state)
            : free?.size === 0 && explain("sold_out");
        return (
          <>
            {bought.length > 0 && <Note tone="good">You have paid for {listOf(bought)}. See you there!</Note>}
            <SeatPicker plan={plan} prices={seatPrices} stateOf={stateOf} onPick={hold || closed ? undefined : pick} />
            <div class="dock">
              {messages}
              {holds[0]?.state === "expired" && picks.length === 0 && (
                <Note tone="plain">{explain("hold_expired")}</Note>
              )}
              {hold ? (
                <Held
                  live={live}
                  hold={hold}
                  what={listOf(held)}
                  total={total}
                  giveUp={() => firstcome.release(hold.id)}
                />
              ) : closed ? (
                <Note tone="plain">{closed}</Note>
              ) : (
                choice
              )}
            </div>
          </>
        );
      }}
    </Offer>
  );
}
