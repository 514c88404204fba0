// A coupon's history, in words.

import type { Step, StepKind } from "@firstcome/api";
import { useRead } from "../api/read.js";
import { may, session } from "../api/session.js";
import { actorName, discountOff, money } from "../ui/format.js";
import { Link, type Tone } from "../ui/parts.js";
import { formatTime } from "../ui/time.js";
import type { Moment } from "../ui/timeline.js";

const STEPS: Record<StepKind, [string, Tone]> = {
  issued: ["Issued", "good"],
  locked: ["Locked", "warn"],
  released: ["Released", "plain"],
  redeemed: ["Redeemed", "info"],
  refunded: ["Refunded", "warn"],
  partly_refunded: ["Partly refunded", "warn"],
  revoked: ["Revoked", "bad"],
  reinstated: ["Reinstated", "good"],
  extended: ["Extended", "good"],
  expired: ["Expired", "plain"],
};

/** Only an admin may know the keys' names. */
function Actor({ id }: { id: string }) {
  const keys = useRead("/v1/keys", { limit: 1000 }, { everyMs: false, enabled: may("admin") }).data?.data;
  return <>{actorName(id, [session.get(), ...(keys ?? [])].find((key) => key?.id === id)?.name)}</>;
}

export function momentOfStep(step: Step): Moment {
  const { at, by, order_id: order, currency, amount, discount, returned } = step;
  const [title, tone] = STEPS[step.action];
  const details = [
    currency && amount !== undefined && discount !== undefined && discountOff(currency, discount, amount),
    currency && returned && `${money(returned, currency)} of the discount taken back`,
    step.locked_until && `Until ${formatTime(step.locked_until)}`,
    step.expires_at && `Good until ${formatTime(step.expires_at)}`,
    step.reason && `“${step.reason}”`,
  ];
  return {
    at,
    tone,
    title: (
      <>
        {title}
        {order && <> for order {step.version == null ? order : <Link kind="orders" id={order} />}</>}
        {by !== "firstcome" && (
          <span class="soft">
            {" "}
            by <Actor id={by} />
          </span>
        )}
      </>
    ),
    detail: details.filter(Boolean).join(" · "),
  };
}
