import { type Coupon, type Discount, describeConditions, describeDiscount, formatCountdown } from "@firstcome/client";
import type { ComponentChildren } from "preact";
import { Icon } from "../common/icon.js";
import { LOCALE } from "./back-end.js";
import { type Live, useSecondsUntil } from "./hooks.js";

export type Children = { children?: ComponentChildren };

interface OfferProps<T> {
  way: string;
  title: string;
  live: Live<T>;
  /** It places the messages itself, beside its buttons. */
  hasMessagesInside?: boolean;
  children: (value: T, messages: ComponentChildren) => ComponentChildren;
}

export function Offer<T>({ way, title, live, hasMessagesInside, children }: OfferProps<T>) {
  const messages = (
    <div role="status" class="messages">
      {live.message && <Note tone="bad">{live.message}</Note>}
      {live.isStale && <Note tone="warn">Reconnecting. What you see may be out of date.</Note>}
    </div>
  );
  return (
    <section class="offer" aria-label={title}>
      <header>
        <p class="way">{way}</p>
        <h2>{title}</h2>
      </header>
      {live.value === undefined ? <p class="soft">Loading…</p> : children(live.value, messages)}
      {(live.value === undefined || !hasMessagesInside) && messages}
    </section>
  );
}

export function Note({ tone, children }: Children & { tone: "good" | "warn" | "bad" | "plain" }) {
  return (
    <p class={`note ${tone}`}>
      <Icon name={tone === "good" ? "check" : tone === "plain" ? "clock" : "alert"} size={20} />
      <span>{children}</span>
    </p>
  );
}

interface ButtonProps extends Children {
  live: Pick<Live<unknown>, "act" | "isBusy">;
  action: Parameters<Live<unknown>["act"]>[0];
  look?: "main" | "quiet";
  label?: string;
}

export function Button({ live, action, look = "main", label, children }: ButtonProps) {
  return (
    <button
      type="button"
      class={`button ${look}`}
      aria-label={label}
      aria-disabled={live.isBusy}
      onClick={() => live.isBusy || live.act(action)}
    >
      {children}
    </button>
  );
}

export function Countdown({ until }: { until: string | null | undefined }) {
  return <strong class="clock">{formatCountdown(useSecondsUntil(until))}</strong>;
}

interface StepperProps {
  label: string;
  value: number;
  range: [number, number];
  onChange: (value: number) => void;
}

export function Stepper({ label, value, range: [least, most], onChange }: StepperProps) {
  const step = (by: number, name: string, sign: string) => {
    const isAtEnd = value + by < least || value + by > most;
    return (
      <button
        type="button"
        aria-label={`${name}: ${label}`}
        aria-disabled={isAtEnd}
        onClick={() => isAtEnd || onChange(value + by)}
      >
        {sign}
      </button>
    );
  };
  return (
    <div class="stepper">
      {step(-1, "Fewer", "−")}
      <output aria-label={label}>{value}</output>
      {step(1, "More", "+")}
    </div>
  );
}

interface TicketProps extends Children {
  discount: Discount | null;
  minOrder: number | null;
  title?: string;
  about?: string;
  isOver?: boolean;
}

export function DiscountCard({ discount, minOrder, title, about, isOver, children }: TicketProps) {
  const conditions = describeConditions(discount, minOrder, LOCALE).join(", ");
  return (
    <div class={isOver ? "ticket over" : "ticket"}>
      <strong class="worth">{discount ? describeDiscount(discount, LOCALE) : "Gift"}</strong>
      <div>
        {title && <strong>{title}</strong>}
        <p class="soft">{conditions.replace(/^./, (letter) => letter.toUpperCase())}</p>
        <p class="soft">{about}</p>
      </div>
      {children}
    </div>
  );
}

const STATES = { locked: "In a checkout", redeemed: "Used", expired: "Expired", revoked: "Withdrawn" };

export function CouponCard({ coupon }: { coupon: Coupon }) {
  const { state, expires_at: expiry } = coupon;
  const until = expiry
    ? `Good until ${new Date(expiry).toLocaleString(LOCALE, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" })}`
    : "";
  return (
    <DiscountCard
      discount={coupon.offer}
      minOrder={coupon.min_order}
      title={coupon.campaign_name}
      about={state === "issued" ? until : ""}
      isOver={state !== "issued"}
    >
      {state !== "issued" && <span class="tag">{STATES[state]}</span>}
    </DiscountCard>
  );
}

/** A win is certain before its coupon exists, and is old news once that is spent. */
export function Won({ coupon }: { coupon: Coupon | undefined }) {
  if (!coupon) return <Note tone="good">You won! Your coupon is on its way.</Note>;
  return (
    <>
      {coupon.state === "issued" && (
        <Note tone="good">
          You won! <a href="#cart">Use it in your cart.</a>
        </Note>
      )}
      <CouponCard coupon={coupon} />
    </>
  );
}

export const isWin = ({ status }: { status: string }) => status === "accepted" || status === "issued";
