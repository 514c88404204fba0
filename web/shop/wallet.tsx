import { useState } from "preact/hooks";
import { type Catalog, firstcome } from "./back-end.js";
import { useLive } from "./hooks.js";
import { CouponCard, Note, Offer } from "./parts.js";

export function Wallet({ sharedCode }: Catalog) {
  const live = useLive(() => firstcome.wallet(), { mine: (coupons) => coupons });
  const [[code, setCode], [added, setAdded]] = [useState(""), useState(false)];

  async function claim() {
    const result = await firstcome.claimCode(code, { waitSeconds: 2 });
    if (result.outcome === "lost" && result.code === "not_found") return "We do not know that code. Please check it.";
    if (result.outcome !== "won") return result;
    setCode("");
    const { state = "issued" } = result.claim.coupon ?? {};
    setAdded(state === "issued");
    return state === "issued" ? undefined : "You have had the coupon for that code already.";
  }

  return (
    <Offer way="A typed code" title="Your coupons" live={live}>
      {(coupons) => (
        <>
          {coupons.length === 0 && <p class="soft">You have none yet.</p>}
          {coupons
            .toSorted((one, other) => Number(other.state === "issued") - Number(one.state === "issued"))
            .map((coupon) => (
              <CouponCard key={coupon.code} coupon={coupon} />
            ))}
          <form
            class="typed"
            onSubmit={(event) => {
              event.preventDefault();
              live.act(claim);
            }}
          >
            <label>
              <span>
                Have a code? Try <code>{sharedCode}</code>
              </span>
              <input
                value={code}
                required
                pattern=".*\S.*"
                maxLength={40}
                autoComplete="off"
                autoCapitalize="characters"
                onInput={({ currentTarget }) => {
                  setCode(currentTarget.value);
                  setAdded(false);
                  live.say("");
                }}
              />
            </label>
            <button type="submit" class="button main" aria-disabled={live.isBusy}>
              Add
            </button>
          </form>
          {added && (
            <div role="status">
              <Note tone="good">The coupon is yours.</Note>
            </div>
          )}
        </>
      )}
    </Offer>
  );
}
