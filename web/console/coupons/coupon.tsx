import type { AppliesTo, Coupon } from "@firstcome/api";
import { useRead } from "../api/read.js";
import { discountOff, listOf, worth } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { Badge, Card, Facts, Heading, Link } from "../ui/parts.js";
import type { Column } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { Timeline } from "../ui/timeline.js";
import { CouponActions } from "./actions.js";
import { momentOfStep } from "./steps.js";

export function linesOf(rule: AppliesTo | null | undefined): string {
  const tagged = (tags: string[]) => `tagged ${listOf(tags, "disjunction")}`;
  const except = rule?.except?.length ? `, but for items ${tagged(rule.except)}` : "";
  return `${rule?.tags ? `Items ${tagged(rule.tags)}` : "The whole order"}${except}.`;
}

export function couponColumns(beside: "user" | "campaign"): Column<Coupon>[] {
  return [
    { heading: "Code", cell: ({ code }) => <Link kind="coupons" id={code} /> },
    beside === "user"
      ? { heading: "User", cell: (coupon) => <Link kind="users" id={coupon.user_id} /> }
      : {
          heading: "Campaign",
          cell: (coupon) => (
            <Link kind="campaigns" id={coupon.campaign}>
              {coupon.campaign_name}
            </Link>
          ),
        },
    { heading: "State", cell: ({ state }) => <Badge state={state} /> },
    { heading: "Worth", cell: (coupon) => worth(coupon.offer) },
    { heading: "Issued", cell: (coupon) => <Time at={coupon.issued_at} /> },
  ];
}

export function CouponPage({ id: code }: { id: string }) {
  return (
    <Loaded of={useRead("/v1/coupons/{code}", { code })}>
      {(coupon) => {
        const { order_id: order, currency, discount, amount } = coupon;
        const hasLines = coupon.history.some((step) => step.order_id === order && step.version != null);
        return (
          <>
            <Heading title={coupon.code} badge={<Badge state={coupon.state} />} about="Coupon">
              <CouponActions coupon={coupon} hasLines={hasLines} />
            </Heading>
            <div class="columns">
              <Card title="Details">
                <Facts
                  of={{
                    User: <Link kind="users" id={coupon.user_id} />,
                    Campaign: (
                      <Link kind="campaigns" id={coupon.campaign}>
                        {coupon.campaign_name}
                      </Link>
                    ),
                    Worth: worth(coupon.offer, coupon.min_order),
                    "Applies to": linesOf(coupon.applies_to),
                    Tier: coupon.tier,
                    Round: coupon.round && <Time at={coupon.round} />,
                    Expires: coupon.expires_at ? <Time at={coupon.expires_at} /> : "Never",
                    Order: order && (hasLines ? <Link kind="orders" id={order} /> : order),
                    Discount: currency && discountOff(currency, discount, amount),
                  }}
                />
              </Card>
              <Card title="Timeline">
                <Timeline of={coupon.history.map(momentOfStep)} />
              </Card>
            </div>
          </>
        );
      }}
    </Loaded>
  );
}
