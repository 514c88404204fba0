/** @import { Firstcome, Hold } from "./firstcome.js" */
import { button, keepFresh, minutes, part } from "./page.js";

const MOST_SEATS = 4;
const BY_NUMBER = new Intl.Collator("en", { numeric: true });

/**
 * @param {Firstcome} firstcome
 * @param {string} inventory
 */
export async function sellSeats(firstcome, inventory) {
  /** @type {Map<string, HTMLButtonElement>} */
  const seats = new Map();
  /** @type {Set<string>} */
  let picked = new Set();
  /** @type {Set<string>} */
  let taken = new Set();
  /** @type {Hold | undefined} */
  let held;
  let timer = new AbortController();

  function draw() {
    for (const [id, seat] of seats) {
      if (taken.has(id) && !held) picked.delete(id);
      seat.disabled = taken.has(id);
      seat.ariaPressed = String(picked.has(id));
    }
    button("hold").disabled = picked.size === 0;
    button("hold").hidden = Boolean(held);
    button("release").hidden = !held;
  }

  /** @param {string} id */
  function addSeat(id) {
    const seat = Object.assign(document.createElement("button"), { type: "button", textContent: id });
    seat.addEventListener("click", () => {
      if (!held && !picked.delete(id) && picked.size < MOST_SEATS) picked.add(id);
      draw();
    });
    seats.set(id, part("seats").appendChild(seat));
  }

  async function refresh() {
    const { items } = await firstcome.availability(inventory);
    const unseen = items.map(({ id }) => id).filter((id) => !seats.has(id));
    unseen.sort(BY_NUMBER.compare).forEach(addSeat);
    taken = new Set(items.filter(({ available }) => available === 0).map(({ id }) => id));
    draw();
  }

  /**
   * @param {Hold | undefined} hold
   * @param {string} news
   */
  async function show(hold, news) {
    timer.abort();
    timer = new AbortController();
    [held, picked] = [hold, new Set(hold?.items.map(({ id }) => id))];
    part("seat-news").textContent = news;
    part("timer").textContent = "";
    if (hold?.expires_at) {
      const counting = firstcome.countdown(
        hold.expires_at,
        (seconds) => {
          part("timer").textContent = `${minutes(seconds)} to pay`;
        },
        timer.signal,
      );
      counting.then(
        () => show(undefined, "Time is up. The seats are free again."),
        () => {},
      );
    }
    await refresh();
  }

  button("hold").addEventListener("click", async () => {
    const result = await firstcome.hold(
      inventory,
      [...picked].map((id) => ({ id, quantity: 1 })),
    );
    if (result.outcome === "won") await show(result.hold, "They are yours while the timer runs.");
    else if (result.outcome === "lost")
      await show(held, result.items ? `Just taken: ${result.items.join(", ")}` : result.detail);
    else part("seat-news").textContent = "We could not find out yet. Press again; that is safe.";
  });
  button("release").addEventListener("click", async () => {
    if (held) await firstcome.release(held.id);
    await show(undefined, "Released.");
  });

  await show(
    (await firstcome.holds(inventory)).find(({ state }) => state === "held"),
    "",
  );
  await keepFresh(refresh);
}
