// What the client takes and gives.

export interface Options {
  /** The gateway, as in `https://drops.shop.example`. */
  url: string;
  /**
   * The user's JWT, or a function that gives one. That is asked at the start of each call, and again, with
   * `refused` set, when the gateway refuses its token. Never a key.
   */
  token: string | ((why: { refused: boolean }) => string | Promise<string>);
}

export interface Patience {
  /** For how long a request is repeated before its outcome is `unknown`. 60,000 unless given. */
  timeoutMs?: number;
  signal?: AbortSignal;
  /** Called before each pause, to show "please wait". */
  onWait?: (reason: "pending" | "busy" | "offline") => void;
}

export interface ClaimOptions extends Patience {
  /** Waits up to this long for the coupon itself. A win is certain without it. */
  waitSeconds?: number;
  /** Required where the campaign has tiers. */
  tier?: string;
  /** When it opened. By default the client names the one that is on. */
  round?: string;
}

export interface HoldOptions extends Patience {
  /** Asks for a hold of its own, although the user has a live one of the same items. Keep it for repeats. */
  key?: string;
}

export interface Coupon {
  code: string;
  campaign: string;
  campaign_name: string;
  state: "issued" | "locked" | "redeemed" | "expired" | "revoked";
  expires_at: string | null;
  offer: Discount | null;
  min_order: number | null;
  applies_to?: { tags?: string[] | null; except?: string[] } | null;
  /** An order takes one coupon of each. */
  stack: string;
  round?: string | null;
  tier?: string | null;
}

export interface Cart {
  currency: string;
  /** An `amount` is for all of its line's units. */
  lines: { id: string; amount: number; quantity?: number; tags?: string[] }[];
  /** The coupons that this order has locked count as free. */
  order_id?: string;
}

export interface Ranking {
  /** The largest discount first. Each has its `discount` or its `refusal`. */
  data: (Coupon & { discount?: number | null; refusal?: string | null })[];
  best: { codes: string[]; discount: number; payable: number };
}

export interface Discount {
  amount?: number | null;
  percent?: number | null;
  max_amount?: number | null;
  currency?: string | null;
}

export interface Claim {
  id: string;
  campaign: string;
  status: "accepted" | "issued";
  /** Only where a user may have several. */
  idempotency_key?: string;
  /** Those that were first won, whatever a repeat asked for. */
  round?: string | null;
  tier?: string | null;
  coupon?: Coupon;
}

export interface Status {
  name: string;
  state: "scheduled" | "open" | "sold_out" | "paused" | "closed" | "cancelled";
  opens_at: string;
  closes_at: string | null;
  /** The earlier of `closes_at` and the last moment at which its coupons are good. */
  ends_at: string | null;
  server_time: string;
  discount: Discount | null;
  min_order: number | null;
  /** When the round that is on opened. */
  round: string | null;
  admission: "central" | "leased" | "draw";
  /** Call `waitInQueue` with it before a claim. */
  queue?: string | null;
  next_round_at: string | null;
  tiers?: { id: string; name: string | null; discount: Discount | null; min_order: number | null; left: boolean }[];
}

export interface Draw {
  state: "open" | "awaiting" | "drawing" | "done";
  closes_at: string | null;
  entries: number;
  /** Show it to those who enter, so that they can check the draw. */
  commitment: string;
  quantity?: number | null;
}

/** An entry in a draw, or a claim that may still be on its way. */
export interface ListedClaim extends Omit<Claim, "status"> {
  status: Claim["status"] | "pending" | "entered" | "refused";
  entry_id?: string;
}

export interface Line {
  id: string;
  quantity: number;
}

export interface Hold {
  id: string;
  state: "held" | "confirmed" | "released" | "expired" | "refunded";
  items: Line[];
  expires_at: string | null;
}

/** Seats side by side, which the gateway chooses. */
export interface Best {
  count: number;
  category?: string;
  section?: string;
  split?: boolean;
}

export interface PlannedItem {
  id: string;
  section?: string | null;
  row?: string | null;
  number?: number | null;
  category?: string | null;
  rank?: number | null;
}

export interface WaitingEntry {
  state: "entered" | "waiting" | "offered" | "confirmed" | "released" | "expired" | "refunded";
  /** `null` until a draw. */
  position: number | null;
  entry_id?: string | null;
  hold: Hold | null;
}

/** Its numbers are `null` before a shuffle. The wait is also while the queue is paused. */
export interface QueuePlace {
  position: number | null;
  ahead: number | null;
  waitSeconds: number | null;
  state: "scheduled" | "open" | "paused";
  /** Nothing is to be had now. Held stock can still come back. */
  soldOut: boolean;
}

/** After `expired`, leave the queue to join it again. */
export type Admission = { state: "admitted"; pass: string; expires_at: string } | { state: "expired" };

export type QueueEntry = Admission | { state: "waiting"; position: number | null };

export interface QueueStatus {
  state: QueuePlace["state"];
  serving: number;
  rate: number;
  opens_at: string | null;
  sold_out: boolean;
  server_time: string;
}

export interface Availability {
  state: "scheduled" | "open" | "paused" | "closed";
  items: { id: string; available: number }[];
}

export interface Problem {
  status: number;
  code: string;
  detail: string;
  /** With `insufficient_stock`. */
  items?: string[];
}

/** After `unknown` the user may have won. Call again: that takes nothing more. */
export type Result<Won> = ({ outcome: "won" } & Won) | ({ outcome: "lost" } & Problem) | { outcome: "unknown" };

/** `entered` comes only from a draw, and is no win. Claim again when that is done. */
export type ClaimResult = Result<{ claim: Claim }> | { outcome: "entered"; entryId: string };
