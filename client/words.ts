// What to tell a shopper, in English. A problem's `detail` is for developers.

import { formatMoney } from "./money.js";
import type { Discount } from "./types.js";

const REFUSALS: Record<string, string> = {
  sold_out: "They are all gone.",
  not_open: "It has not started yet.",
  round_over: "That round is over.",
  paused: "This is on hold for a moment.",
  closed: "This has ended.",
  cancelled: "This was called off.",
  user_limit: "You have had as many as one person can.",
  not_eligible: "This offer is for other members.",
  blocked: "Your account cannot take part. Please contact us.",
  no_pass: "Your turn has passed. Please join the queue again.",
  not_drawn: "Your entry was not drawn this time.",
  not_found: "We could not find that.",
  code_taken: "That code has been used.",
  rate_limited: "That was too many tries. Please wait a minute.",
  insufficient_stock: "Not enough of those are left.",
  hold_limit: "That is more than you can hold at once.",
  hold_expired: "Your time to pay ran out.",
  hold_ended: "Those are no longer held for you.",
  below_minimum: "Your order is below this coupon's minimum.",
  not_applicable: "This coupon is not for anything in your cart.",
  not_stackable: "These coupons cannot be used together.",
  wrong_currency: "This coupon is for another currency.",
  budget_spent: "This offer has been used up.",
  already_redeemed: "This coupon has been used.",
  locked: "This coupon is in another checkout.",
  expired: "This coupon has expired.",
  revoked: "This coupon was withdrawn.",
};

/** For a problem's `code`, a quote's `refusal`, or a status's `state`. */
export function explain(code: string): string {
  return Object.hasOwn(REFUSALS, code) ? (REFUSALS[code] as string) : "That did not work. Please try again.";
}

/** `15% off` or `$5 off`. */
export function describeDiscount({ amount, percent, currency }: Discount, locale?: string): string {
  return `${amount && currency ? formatMoney(amount, currency, locale) : `${percent}%`} off`;
}

/** Such as `up to $20` and `on orders of $50 or more`. */
export function describeConditions(discount: Discount | null, minOrder: number | null, locale?: string): string[] {
  const { max_amount: cap, currency } = discount ?? {};
  if (!currency) return [];
  return [
    ...(cap ? [`up to ${formatMoney(cap, currency, locale)}`] : []),
    ...(minOrder ? [`on orders of ${formatMoney(minOrder, currency, locale)} or more`] : []),
  ];
}

/** `4:05`, `2 h 5 min` or `3 days 1 h`. */
export function formatCountdown(seconds: number): string {
  const left = Math.max(Math.ceil(seconds), 0);
  const [days, hours, minutes] = [Math.floor(left / 86_400), Math.floor(left / 3600) % 24, Math.floor(left / 60) % 60];
  if (days > 0) return `${days} ${days === 1 ? "day" : "days"} ${hours} h`;
  return hours > 0 ? `${hours} h ${minutes} min` : `${minutes}:${String(left % 60).padStart(2, "0")}`;
}
