import { backEnd, type Catalog, firstcome, price } from "./back-end.js";
import { Held } from "./held.js";
import { useLive } from "./hooks.js";
import { Button, Note, Offer } from "./parts.js";

export function WaitingList({ records, record, recordPrice }: Catalog) {
  const live = useLive(() => Promise.all([firstcome.waitingEntry(records), firstcome.availability(records)]), {
    mine: ([entry]) => entry,
  });
  const join = () => firstcome.joinWaitingList(records, [{ id: record, quantity: 1 }]);
  const leave = () => firstcome.leaveWaitingList(records).then(() => undefined);
  return (
    <Offer way="A waiting list" title="The night on vinyl" live={live}>
      {([entry, { items }]) => {
        if (entry?.state === "confirmed")
          return <Note tone="good">You have paid for your copy. It is on its way!</Note>;
        if (entry?.state === "offered" && entry.hold)
          return <Held live={live} hold={entry.hold} what="a copy" total={recordPrice} giveUp={leave} />;
        if (entry?.state === "waiting") {
          return (
            <>
              <Note tone="plain">
                You are number {entry.position} on the list. We will hold a copy for you when it is your turn.
              </Note>
              <Button live={live} look="quiet" action={() => backEnd("POST", "pretend/return").then(() => undefined)}>
                Pretend that one is returned
              </Button>
              <Button live={live} look="quiet" action={leave}>
                Leave the list
              </Button>
            </>
          );
        }
        const isLeft = items.some((item) => item.available > 0);
        return (
          <>
            {entry?.state === "expired" && (
              <Note tone="plain">We held a copy for you, and the time to pay ran out.</Note>
            )}
            <p>
              A first pressing for {price(recordPrice)}.{" "}
              {isLeft ? "A copy has come back." : "It is sold out, and returns go to those on the list."}
            </p>
            <Button live={live} action={join}>
              {isLeft ? "Hold a copy" : "Join the waiting list"}
            </Button>
          </>
        );
      }}
    </Offer>
  );
}
