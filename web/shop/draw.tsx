import { FirstcomeError } from "@firstcome/client";
import { useStore } from "../common/store.js";
import { backEnd, firstcome, guests } from "./back-end.js";
import { useLive } from "./hooks.js";
import { Button, Countdown, isWin, Note, Offer, Won } from "./parts.js";

async function read(campaign: string) {
  if (!campaign) return {};
  try {
    // The draw first: once that is done, the claims have its winners.
    const draw = await firstcome.draw(campaign);
    const [claim] = await firstcome.claims(campaign);
    return { draw, claim };
  } catch (error) {
    // The browser remembers a draw for longer than a trial's database does.
    if (error instanceof FirstcomeError && error.problem.code === "not_found") return {};
    throw error;
  }
}

export function Draw() {
  const latest = guests("draw", "");
  const campaign = useStore(latest);
  const live = useLive(() => read(latest.get()), { mine: ({ claim }) => claim, everyMs: 1000 });

  async function enter() {
    latest.set((await backEnd<{ campaign: string }>("POST", "pretend/draw")).campaign);
    return firstcome.claim(latest.get());
  }

  return (
    <Offer way="A draw" title="The lucky draw" live={live}>
      {({ draw, claim }) => {
        const again = (
          <Button live={live} look="quiet" action={enter}>
            Enter the next draw
          </Button>
        );
        if (claim && isWin(claim))
          return (
            <>
              <Won coupon={claim.coupon} />
              {again}
            </>
          );
        if (draw?.state === "done")
          return (
            <>
              <Note tone="plain">You were not drawn this time.</Note>
              {again}
            </>
          );
        if (!draw || !claim) {
          return (
            <>
              <p>Three shoppers win $15 off. Being fast gains nothing: every entry has the same chance.</p>
              <Button live={live} action={enter}>
                Enter the draw
              </Button>
              <p class="pretend">It closes within half a minute, with three pretend rivals.</p>
            </>
          );
        }
        return (
          <>
            <div class="place">
              {draw.state === "open" ? <Countdown until={draw.closes_at} /> : <strong>Drawing…</strong>}
              <p>You are in, among {draw.entries} entries</p>
            </div>
            <details class="soft">
              <summary>Check that it is fair</summary>
              <code>
                firstcome draw verify {campaign} --commitment {draw.commitment} --entry {claim.entry_id}
              </code>
            </details>
          </>
        );
      }}
    </Offer>
  );
}
