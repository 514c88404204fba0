// What a shopper holds, until it is paid for or given up.

import type { Hold } from "@firstcome/client";
import { backEnd, price } from "./back-end.js";
import { type Live, useSecondsUntil } from "./hooks.js";
import { Button, Countdown, Note } from "./parts.js";

interface Props {
  live: Live<unknown>;
  hold: Hold;
  what: string;
  total: number;
  giveUp: () => Promise<unknown>;
}

export function Held({ live, hold, what, total, giveUp }: Props) {
  const pay = () => backEnd("PUT", `holds/${encodeURIComponent(hold.id)}/payment`).then(() => undefined);
  const isLate = useSecondsUntil(hold.expires_at) === 0;
  return (
    <>
      <Note tone="warn">
        {isLate ? (
          "Your time to pay has run out."
        ) : (
          <>
            We are holding {what} for you for <Countdown until={hold.expires_at} />.
          </>
        )}
      </Note>
      <div class="pair">
        <Button live={live} look="quiet" action={() => giveUp().then(() => undefined)}>
          Give up
        </Button>
        <Button live={live} action={pay}>
          Pay {price(total)}
        </Button>
      </div>
    </>
  );
}
