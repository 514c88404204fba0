// A campaign in plain words.

import type { Budget, Campaign, Rounds } from "@firstcome/api";
import { linesOf } from "../coupons/coupon.js";
import { capitalised, count, listOf, money, number, worth } from "../ui/format.js";
import { Card, Facts, Link } from "../ui/parts.js";
import { formatDay, formatTime, Time } from "../ui/time.js";

const NAMED_TIMES = 8;

export function currencyOf({ discount, tiers, budget }: Campaign): string {
  return (
    discount?.currency ?? tiers?.find((tier) => tier.discount?.currency)?.discount?.currency ?? budget?.currency ?? ""
  );
}

export function offerOf({ tiers, discount, min_order }: Campaign): string {
  return tiers ? count(tiers.length, "tier") : worth(discount, min_order);
}

function rounds({ at, days, quantity, once_per }: Rounds, zone: string | null): string {
  const times = at.length > NAMED_TIMES ? `${at.length} times from ${at[0]} to ${at.at(-1)}` : listOf(at);
  const size = quantity ? `, with ${count(quantity, "coupon")} each` : "";
  return `${days ? `On ${listOf(days.map(capitalised))}` : "Every day"} at ${times} (${zone})${size}. A user can win once a ${once_per}.`;
}

function when({ opens_at, closes_at, time_zone: zone, admission, draw }: Campaign): string {
  const window = `From ${formatTime(opens_at, zone)}${closes_at ? ` until ${formatTime(closes_at, zone)}` : ", with no set end"}.`;
  if (admission !== "draw") return window;
  return `${window} Winners are then drawn${draw?.awaits ? `, once you give this number: ${draw.awaits}` : ""}.`;
}

function who({ eligible, per_user_limit: limit, access }: Campaign): string {
  const rules = Object.entries(eligible ?? {}).map(([name, values]) => `${name} is ${listOf(values, "disjunction")}`);
  const users = rules.length > 0 ? `Users whose ${listOf(rules)}` : "Any user";
  const way =
    access === "users" ? "Browsers and apps can claim directly." : "Only your own servers can claim for them.";
  return `${users}, ${limit ? `up to ${count(limit, "coupon")} each` : "with no limit in all"}. ${way}`;
}

function validity({ valid_until: until, valid_days: days, time_zone: zone }: Campaign): string {
  const last = until?.includes("T") ? formatTime(until, zone) : until && `the end of ${formatDay(until)} (${zone})`;
  if (days) return `For ${count(days, "day")} after it is won${last ? `, and at most until ${last}` : ""}.`;
  return last ? `Until ${last}.` : "It never expires.";
}

function codes({ codes: { source, code, prefix, pattern } }: Campaign): string {
  return {
    generated: `Drawn at random${prefix || pattern ? `, like ${prefix ?? ""}${pattern ?? "XXXXXXXXXXXXXXXX"}` : ""}.`,
    pool: "Your own, which you upload. It is sold out whenever it has none left.",
    shared: `Users type ${code}, and each gets a coupon with a code of its own.`,
    bearer: "Printed codes, which you generate or upload. Each goes to the first who types it.",
    import: "Coupons that have owners already, which you import. It takes no claims.",
  }[source];
}

export function budgetOf({ amount, currency, uses }: Budget): string {
  const limits = [amount && currency && `${money(amount, currency)} of discounts`, uses && count(uses, "use")];
  return `Checkout refuses its coupons after ${listOf(
    limits.flatMap((limit) => limit || []),
    "disjunction",
  )}.`;
}

export function Terms({ campaign }: { campaign: Campaign }) {
  const { tiers, budget, stack, queue, metadata } = campaign;
  const ofTiers = tiers?.map((tier) => (
    <li key={tier.id}>
      <strong>{tier.name ?? tier.id}</strong>:{" "}
      {worth(tier.discount ?? campaign.discount, tier.min_order ?? campaign.min_order)}.{" "}
      <span class="soft">
        {number(tier.quantity)} {campaign.rounds ? "a round" : "in all"}
      </span>
    </li>
  ));
  return (
    <Facts
      of={{
        "How many": `${count(campaign.quantity, "coupon")} in all.`,
        Worth: ofTiers ? <ul>{ofTiers}</ul> : `${offerOf(campaign)}.`,
        "Applies to": `${linesOf(campaign.applies_to)} An order takes one coupon of the group “${stack}”.`,
        When: when(campaign),
        Rounds: campaign.rounds && rounds(campaign.rounds, campaign.time_zone),
        Who: campaign.codes.source !== "import" && who(campaign),
        Queue: queue && (
          <>
            Users first wait in <Link kind="queues" id={queue} />.
          </>
        ),
        "A coupon is good": validity(campaign),
        Budget: budget && budgetOf(budget),
        Codes: codes(campaign),
        Admission: campaign.admission === "leased" && "Each gateway admits from a block of places.",
        Metadata: Object.keys(metadata).length > 0 && <code>{JSON.stringify(metadata)}</code>,
      }}
    />
  );
}

export function NextRounds({ campaign: { next_rounds: rounds, time_zone: zone } }: { campaign: Campaign }) {
  if (!rounds) return null;
  return (
    <Card title="Next rounds">
      <ul class="chips">
        {rounds.map((at) => (
          <li key={at}>
            <Time at={at} zone={zone} />
          </li>
        ))}
      </ul>
    </Card>
  );
}
