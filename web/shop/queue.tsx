import { type Admission, explain, formatCountdown, type QueuePlace } from "@firstcome/client";
import { useEffect, useState } from "preact/hooks";
import { useStore } from "../common/store.js";
import { backEnd, type Catalog, firstcome, guests } from "./back-end.js";
import { inWords, useCampaign, useSecondsUntil } from "./hooks.js";
import { Button, Countdown, DiscountCard, isWin, Note, Offer, Won } from "./parts.js";

export function Queue({ queue, queued: campaign }: Catalog) {
  const live = useCampaign(campaign);
  const joined = guests("joined", false);
  const isWaiting = useStore(joined) && live.value?.[1].some(isWin) === false;
  const [[place, setPlace], [turn, setTurn]] = [useState<QueuePlace>(), useState<Admission>()];
  const secondsLeft = useSecondsUntil(turn?.state === "admitted" ? turn.expires_at : undefined);

  // Joining again finds the same place, so a reload loses nothing.
  useEffect(() => {
    if (!isWaiting) return;
    const leaving = new AbortController();
    firstcome.waitInQueue(queue, setPlace, leaving.signal).then(setTurn, (error) => {
      if (leaving.signal.aborted) return;
      joined.set(false);
      live.say(inWords(error.problem ?? { code: "" }));
    });
    return () => leaving.abort();
  }, [isWaiting]);

  async function join() {
    await backEnd("POST", "pretend/crowd");
    joined.set(true);
    return undefined;
  }

  async function leave() {
    joined.set(false);
    setPlace(undefined);
    setTurn(undefined);
    await firstcome.leaveQueue(queue);
    return undefined;
  }

  function step() {
    if (!isWaiting)
      return (
        <>
          <Button live={live} action={join}>
            Join the queue
          </Button>
          <p class="pretend">Some pretend shoppers will join just before you.</p>
        </>
      );
    if (!turn)
      return (
        <>
          <Place {...place} />
          <Button live={live} look="quiet" action={leave}>
            Leave the queue
          </Button>
        </>
      );
    if (turn.state === "expired" || secondsLeft === 0)
      return (
        <>
          <Note tone="plain">Your turn has passed.</Note>
          <Button live={live} action={leave}>
            Start again
          </Button>
        </>
      );
    return (
      <>
        <Note tone="good">
          It is your turn, for <Countdown until={turn.expires_at} />.
        </Note>
        <Button live={live} action={() => firstcome.claim(campaign, { waitSeconds: 2 })}>
          Get my coupon
        </Button>
      </>
    );
  }

  return (
    <Offer way="A queue" title="The kettle launch" live={live}>
      {([status, claims]) => {
        const won = claims.find(isWin);
        if (won) return <Won coupon={won.coupon} />;
        const isOn = status.state === "open" || status.state === "scheduled";
        return (
          <>
            <DiscountCard
              discount={status.discount}
              minOrder={status.min_order}
              title="The pour-over kettle"
              about="One for each shopper"
              isOver={!isOn}
            />
            {isOn ? step() : <Note tone="plain">{explain(status.state)}</Note>}
          </>
        );
      }}
    </Offer>
  );
}

function Place({ ahead, waitSeconds, state }: Partial<QueuePlace>) {
  if (ahead == null) return <Note tone="plain">Finding your place…</Note>;
  return (
    <div class="place">
      <strong>{ahead}</strong>
      <p>{ahead === 1 ? "shopper is" : "shoppers are"} ahead of you</p>
      <p class="soft">
        {state === "paused"
          ? "The queue is on hold for a moment."
          : `At most ${formatCountdown(waitSeconds ?? 0)} to go.`}{" "}
        Your place is kept if you reload.
      </p>
    </div>
  );
}
