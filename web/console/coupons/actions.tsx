// What staff can do to one coupon.

import type { Coupon } from "@firstcome/api";
import { call } from "../api/call.js";
import { useRead } from "../api/read.js";
import { Ask } from "../forms/actions.js";
import { Money, Reason, Row, Text, When } from "../forms/fields.js";
import { useForm } from "../forms/form.js";
import type { Values } from "../forms/values.js";
import { money } from "../ui/format.js";
import { readersZone, Time } from "../ui/time.js";

export function CouponActions({ coupon, hasLines }: { coupon: Coupon; hasLines: boolean }) {
  const { code, state, user_id: user, order_id: order } = coupon;
  const campaign = useRead("/v1/campaigns/{id}", { id: coupon.campaign }, { enabled: state === "revoked" }).data;
  const reason = (values: Values) => values.text("reason") || null;
  const undo = (verb: "release" | "refund") => (values: Values) =>
    call("post", `/v1/coupons/{code}/${verb}`, { code }, { order_id: order ?? "", reason: reason(values) });
  return (
    <>
      {state === "issued" && <Redeem coupon={coupon} />}
      {state === "locked" && !hasLines && (
        <Ask needs="server" label="Release" title="Release this coupon" done="Released." run={undo("release")}>
          <p>
            Order {order} loses its lock, and {user} can spend the coupon elsewhere.
          </p>
          <Reason />
        </Ask>
      )}
      {state === "redeemed" && order && !hasLines && (
        <Ask
          needs="server"
          label="Refund"
          title="Give this coupon back"
          done="Refunded."
          isDangerous
          run={undo("refund")}
        >
          <p>
            1 coupon returns to {user}, and order {order} can never use it again. No money is moved.
          </p>
          <Reason />
        </Ask>
      )}
      {state !== "redeemed" && state !== "revoked" && coupon.expires_at && (
        <Ask
          needs="support"
          label="Extend"
          title="Extend this coupon"
          done="Extended."
          run={(values) =>
            call(
              "post",
              "/v1/coupons/{code}/extend",
              { code },
              { expires_at: values.time("until", readersZone.get()) ?? "", reason: reason(values) },
            )
          }
        >
          <When
            name="until"
            label="Good until"
            required
            hint={
              <>
                Its expiry is now <Time at={coupon.expires_at} />.
              </>
            }
          />
          <Reason />
        </Ask>
      )}
      {state === "revoked" && campaign && campaign.state !== "cancelled" && (
        <Ask
          needs="support"
          label="Reinstate"
          title="Reinstate this coupon"
          done="Reinstated."
          run={(values) => call("post", "/v1/coupons/{code}/reinstate", { code }, { reason: reason(values) })}
        >
          <Reason />
        </Ask>
      )}
      {state !== "redeemed" && state !== "revoked" && (
        <Ask
          needs="support"
          label="Revoke"
          title="Revoke this coupon"
          done="Revoked."
          isDangerous
          run={(values) => call("post", "/v1/coupons/{code}/revoke", { code }, { reason: values.text("reason") })}
        >
          <p>{user} can no longer spend it. It can be reinstated.</p>
          <Reason required />
        </Ask>
      )}
    </>
  );
}

const currencyOf = (values: Values) =>
  /^[a-z]{3}$/i.test(values.text("currency")) ? values.text("currency").toUpperCase() : "";

function Total() {
  return (
    <Money name="amount" label="Its total, before the discount" currency={currencyOf(useForm().values)} required />
  );
}

/** For an order that is taken by telephone or at a till. */
function Redeem({ coupon: { code, user_id, offer } }: { coupon: Coupon }) {
  const order = (values: Values) => {
    const currency = currencyOf(values);
    return { user_id, currency, order_id: values.text("order"), amount: values.money("amount", currency) ?? 0 };
  };
  async function review(values: Values) {
    const { discount, payable } = await call("post", "/v1/coupons/{code}/quote", { code }, order(values));
    return (
      <p>
        This takes {money(discount, currencyOf(values))} off, and leaves {money(payable, currencyOf(values))} to pay.
      </p>
    );
  }
  return (
    <Ask
      needs="server"
      label="Redeem"
      title="Redeem this coupon by hand"
      done="Redeemed."
      initial={{ currency: offer?.currency ?? "" }}
      review={review}
      run={(values) => call("post", "/v1/coupons/{code}/redeem", { code }, order(values))}
    >
      <Text name="order" label="Order number" required />
      <Row>
        <Total />
        <Text name="currency" label="Currency" required pattern="[A-Za-z]{3}" placeholder="USD" />
      </Row>
    </Ask>
  );
}
