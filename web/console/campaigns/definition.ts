// Between a campaign's form and its definition in the API.

import type { Campaign, Discount, Source, Weekday } from "@firstcome/api";
import { toMajorUnits } from "@firstcome/client";
import type { Body } from "../api/call.js";
import { changed, type Draft, FieldError, fromList, toList, toText, Values } from "../forms/values.js";
import { endOfDay, readersZone, toWallTime } from "../ui/time.js";
import { currencyOf } from "./terms.js";

export type Definition = Body<"post", "/v1/campaigns">;

export function blankDraft(): Draft {
  return {
    kind: "percent",
    way: "first",
    source: "generated",
    limit: "1",
    once_per: "round",
    access: "on",
    zone: readersZone.get(),
  };
}

/** Where the usual limit of one coupon would surprise, the form has another field, which starts blank. */
export const limitField = (way: string, source: string) =>
  way === "rounds" || source === "bearer" || source === "import" ? "total_limit" : "limit";

export function draftOf(campaign: Campaign): Draft {
  const { rounds, tiers, codes, budget, valid_until: until } = campaign;
  const [currency, zone] = [currencyOf(campaign), campaign.time_zone ?? readersZone.get()];
  const amount = (minor: number | null | undefined) => (minor ? toMajorUnits(minor, currency) : "");
  const offer = (prefix: string, discount: Discount | null, minOrder: number | null): Draft => ({
    [`${prefix}kind`]: discount?.amount ? "amount" : discount ? "percent" : "none",
    [`${prefix}percent`]: toText(discount?.percent),
    [`${prefix}cap`]: amount(discount?.max_amount),
    [`${prefix}amount`]: amount(discount?.amount),
    [`${prefix}min_order`]: amount(minOrder),
  });
  const ofTiers = (tiers ?? []).map((tier, key) => ({
    ...offer(`tier.${key}.`, tier.discount ?? campaign.discount, tier.min_order ?? campaign.min_order),
    [`tier.${key}.id`]: tier.id,
    [`tier.${key}.name`]: toText(tier.name),
    [`tier.${key}.quantity`]: toText(tier.quantity),
  }));
  const lastDay = until?.includes("T") ? toWallTime(Date.parse(until) - 1, zone).slice(0, 10) : toText(until);
  const way = rounds ? "rounds" : campaign.admission === "draw" ? "draw" : "first";
  return {
    ...offer("", campaign.discount, campaign.min_order),
    ...Object.assign({}, ...ofTiers),
    id: campaign.id,
    name: campaign.name,
    quantity: toText(campaign.quantity),
    currency,
    zone,
    way,
    has_tiers: tiers ? "on" : "",
    tiers: [...ofTiers.keys()].join(),
    times: rounds?.at.join(", ") ?? "",
    days: rounds?.days?.join() ?? "",
    round_quantity: toText(rounds?.quantity),
    once_per: rounds?.once_per ?? "round",
    awaits: toText(campaign.draw?.awaits),
    opens_at: toWallTime(campaign.opens_at, zone),
    closes_at: toWallTime(campaign.closes_at, zone),
    valid_until: lastDay,
    // An exact time stays as long as its day is not changed.
    [`end_of.${lastDay}`]: toText(until),
    valid_days: toText(campaign.valid_days),
    [limitField(way, codes.source)]: toText(campaign.per_user_limit),
    access: campaign.access === "users" ? "on" : "",
    queue: toText(campaign.queue),
    eligible: Object.entries(campaign.eligible ?? {})
      .map(([name, values]) => `${name} = ${toList(values)}`)
      .join("\n"),
    source: codes.source,
    code: toText(codes.code),
    prefix: toText(codes.prefix),
    pattern: toText(codes.pattern),
    tags: toList(campaign.applies_to?.tags),
    except: toList(campaign.applies_to?.except),
    stack: campaign.stack,
    budget: amount(budget?.amount),
    budget_uses: toText(budget?.uses),
    leased: campaign.admission === "leased" ? "on" : "",
    metadata: Object.keys(campaign.metadata).length > 0 ? JSON.stringify(campaign.metadata) : "",
  };
}

function discountOf(values: Values, prefix: string): { discount: Discount | null; min_order: number | null } {
  const [currency, kind] = [values.text("currency"), values.text(`${prefix}kind`)];
  const money = (name: string) => values.money(prefix + name, currency);
  const parse = (text: string) => (/^\d+(\.\d{1,2})?$/.test(text) && Number(text) <= 100 && Number(text)) || undefined;
  if (kind === "none") return { discount: null, min_order: null };
  const size =
    kind === "amount"
      ? { amount: money("amount") }
      : {
          percent: values.parsed(`${prefix}percent`, parse, "Write a number up to 100, such as 15 or 7.5."),
          max_amount: money("cap"),
        };
  return { discount: { ...size, currency: currency || null }, min_order: money("min_order") };
}

export const slugOf = (name: string) =>
  name
    .normalize("NFKD")
    .toLowerCase()
    .replaceAll(/\p{M}/gu, "")
    .match(/[a-z0-9]+/g)
    ?.join("-")
    .slice(0, 48) ?? "";

function tiersOf(values: Values): Definition["tiers"] {
  const ids = new Set<string>();
  return values.list("tiers").map((key, place) => {
    const [prefix, name] = [`tier.${key}.`, values.text(`tier.${key}.name`)];
    const wanted = values.text(`${prefix}id`) || slugOf(name);
    const id = wanted && !ids.has(wanted) ? wanted : `tier-${place + 1}`;
    ids.add(id);
    return { id, name: name || null, quantity: values.neededCount(`${prefix}quantity`), ...discountOf(values, prefix) };
  });
}

function roundsOf(values: Values): Definition["rounds"] {
  const at = values.list("times").map((time) => time.replace(/^\d:/, "0$&"));
  if (!at.every((time) => /^([01]\d|2[0-3]):[0-5]\d(:[0-5]\d)?$/.test(time))) {
    throw new FieldError("times", "Write times of the 24-hour clock with commas between them, such as 10:00, 20:00.");
  }
  return {
    at,
    days: values.isOn("days") ? (values.list("days") as Weekday[]) : null,
    once_per: values.text("once_per") === "day" ? "day" : "round",
    quantity: values.isOn("has_tiers") ? null : values.count("round_quantity"),
  };
}

function eligibleOf(text: string): Definition["eligible"] | undefined {
  const rules = text
    .split("\n")
    .filter((line) => line.trim())
    .map((line) => line.match(/^\s*([^=]+?)\s*=\s*(\S.*)$/));
  const entries = rules.flatMap((rule) => (rule ? [[rule[1], fromList(rule[2] ?? "")]] : []));
  const eligible = Object.fromEntries(entries);
  return Object.keys(eligible).length === rules.length ? eligible : undefined;
}

export function definitionOf(values: Values): Definition {
  const [way, source, zone, currency] = [
    values.text("way"),
    values.text("source") as Source,
    values.text("zone"),
    values.text("currency"),
  ];
  const orNull = (name: string) => values.text(name) || null;
  const hasTiers = values.isOn("has_tiers");
  const isShaped = source !== "pool" && source !== "import";
  const [tags, except] = [values.list("tags"), values.list("except")];
  const [amount, uses] = [values.money("budget", currency), values.count("budget_uses")];
  return {
    id: values.text("id"),
    name: values.text("name"),
    quantity: values.neededCount("quantity"),
    ...(hasTiers ? { discount: null, min_order: null } : discountOf(values, "")),
    tiers: hasTiers ? tiersOf(values) : null,
    rounds: way === "rounds" ? roundsOf(values) : null,
    admission: way === "draw" ? "draw" : values.isOn("leased") ? "leased" : "central",
    draw: way === "draw" && values.isOn("awaits") ? { awaits: values.text("awaits") } : null,
    time_zone: zone,
    opens_at: values.time("opens_at", zone),
    closes_at: values.time("closes_at", zone),
    valid_until: orNull(`end_of.${values.text("valid_until")}`) ?? orNull("valid_until"),
    valid_days: values.count("valid_days"),
    per_user_limit: way === "draw" ? 1 : values.count(limitField(way, source)),
    access: values.isOn("access") ? "users" : "server",
    queue: orNull("queue"),
    eligible: values.parsed("eligible", eligibleOf, "Write one rule on each line, such as grade = vip, gold."),
    codes: {
      source,
      code: source === "shared" ? orNull("code") : null,
      prefix: isShaped ? orNull("prefix") : null,
      pattern: isShaped ? orNull("pattern") : null,
    },
    applies_to: tags.length + except.length > 0 ? { tags: tags.length > 0 ? tags : null, except } : null,
    stack: values.text("stack") || "order",
    budget: amount !== null || uses !== null ? { amount, uses, currency: amount === null ? null : currency } : null,
    metadata: values.parsed("metadata", JSON.parse, 'Write a JSON object, such as {"team": "spring"}.') ?? {},
  };
}

export function editOf(campaign: Campaign, values: Values): Body<"patch", "/v1/campaigns/{id}"> {
  const [zone, after] = [values.text("zone"), definitionOf(values)];
  const before = draftOf(campaign);
  // A budget needs a currency, which a discount that has had claims can no longer be given.
  if (!before.currency && campaign.admitted > 0) before.currency = values.text("currency");
  const { id, ...edit } = changed(definitionOf(new Values(before)), after);
  // The form shows tiers whole, so what they took from the campaign goes with them.
  if (edit.tiers) Object.assign(edit, { discount: null, min_order: null });
  if (campaign.time_zone || edit.time_zone) return edit;
  // A campaign that has had claims can no longer be given a zone.
  return {
    ...edit,
    ...(edit.rounds && { time_zone: zone }),
    ...(edit.valid_until && { valid_until: endOfDay(edit.valid_until, zone) }),
  };
}
