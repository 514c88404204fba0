import { describeDiscount, explain, type Status } from "@firstcome/client";
import { type Catalog, firstcome, LOCALE } from "./back-end.js";
import { useCampaign } from "./hooks.js";
import { Button, Countdown, DiscountCard, isWin, Note, Offer, Won } from "./parts.js";

export function Rounds({ rounds: campaign }: Catalog) {
  const live = useCampaign(campaign);
  const tiers = ({ tiers = [], state }: Status) =>
    tiers.map(({ id, discount, min_order, left }) => (
      <DiscountCard key={id} discount={discount} minOrder={min_order} isOver={!left || state !== "open"}>
        {left ? (
          state === "open" && (
            <Button
              live={live}
              label={`Get ${discount && describeDiscount(discount, LOCALE)}`}
              action={() => firstcome.claim(campaign, { tier: id, waitSeconds: 2 })}
            >
              Get
            </Button>
          )
        ) : (
          <span class="tag">Gone</span>
        )}
      </DiscountCard>
    ));
  return (
    <Offer way="Rounds and tiers" title="Happy hour" live={live}>
      {([status, claims]) => {
        const won = claims.find((claim) => isWin(claim) && claim.round === status.round);
        return (
          <>
            <p>
              Pick one coupon in each round.{" "}
              {status.next_round_at && (
                <>
                  Fresh ones in <Countdown until={status.next_round_at} />.
                </>
              )}
            </p>
            {!won && status.state !== "open" && (
              <Note tone="plain">{explain(status.state === "scheduled" ? "not_open" : status.state)}</Note>
            )}
            {won ? <Won coupon={won.coupon} /> : tiers(status)}
          </>
        );
      }}
    </Offer>
  );
}
