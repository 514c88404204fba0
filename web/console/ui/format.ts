import type { Discount } from "@firstcome/api";
import { describeConditions, describeDiscount, formatMoney } from "@firstcome/client";

/** The console is in English, and its fields take numbers as English writes them. */
export const LOCALE = "en-US";

const NUMBER = new Intl.NumberFormat(LOCALE);

export const number = (value: number) => NUMBER.format(value);
export const count = (value: number, one: string, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const money = (amount: number, currency: string) => formatMoney(amount, currency, LOCALE);
export const listOf = (items: string[], type: Intl.ListFormatType = "conjunction") =>
  new Intl.ListFormat(LOCALE, { type }).format(items);

export const discountOff = (currency: string, discount = 0, amount = 0) =>
  `${money(discount, currency)} off ${money(amount, currency)}`;
export const unitsIn = (lines: { quantity: number }[]) =>
  count(
    lines.reduce((sum, line) => sum + line.quantity, 0),
    "unit",
  );

const ACTORS: Record<string, string> = { admin: "the admin key", firstcome: "Firstcome" };
export const actorName = (id: string, name?: string | null) => ACTORS[id] ?? name ?? `key ${id.slice(0, 8)}`;

export function sums(byCurrency: Record<string, number>): string {
  return listOf(Object.entries(byCurrency).map(([currency, amount]) => money(amount, currency)));
}

/** `sold_out` and `campaign.paused` become `Sold out` and `Campaign paused`. */
export const inWords = (name: string) => capitalised(name.replaceAll(/[._]/g, " "));
export const capitalised = (text: string) => text.replace(/^[a-z]/, (letter) => letter.toUpperCase());

export function worth(discount: Discount | null | undefined, minOrder: number | null = null): string {
  if (!discount) return "No set discount";
  return [describeDiscount(discount, LOCALE), ...describeConditions(discount, minOrder, LOCALE)].join(", ");
}

const UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
] as const;

/** In the largest unit that says it exactly. */
export function duration(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return count(seconds / size, unit);
}
