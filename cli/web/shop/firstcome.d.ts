export interface Options {
    /** The gateway, as in `https://drops.shop.example`. */
    url: string;
    /**
     * The user's JWT, or a function that gives one. That is asked at the start of each call, and again, with
     * `refused` set, when the gateway refuses its token. Never a key.
     */
    token: string | ((why: {
        refused: boolean;
    }) => string | Promise<string>);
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
    applies_to?: {
        tags?: string[];
        except?: string[];
    };
    /** An order takes one coupon of each. */
    stack: string;
    round?: string;
    tier?: string;
}
export interface Cart {
    currency: string;
    /** An `amount` is for all of its line's units. */
    lines: {
        id: string;
        amount: number;
        quantity?: number;
        tags?: string[];
    }[];
    /** The coupons that this order has locked count as free. */
    order_id?: string;
}
export interface Ranking {
    /** The largest discount first. Each has its `discount` or its `refusal`. */
    data: (Coupon & {
        discount?: number;
        refusal?: string;
    })[];
    best: {
        codes: string[];
        discount: number;
        payable: number;
    };
}
export interface Discount {
    amount?: number;
    percent?: number;
    max_amount?: number;
    currency?: string;
}
export interface Claim {
    id: string;
    campaign: string;
    status: "accepted" | "issued";
    /** Only where a user may have several. */
    idempotency_key?: string;
    /** Those that were first won, whatever a repeat asked for. */
    round?: string;
    tier?: string;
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
    queue?: string;
    next_round_at: string | null;
    tiers?: {
        id: string;
        name: string | null;
        discount: Discount | null;
        min_order: number | null;
        left: boolean;
    }[];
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
    section?: string;
    row?: string;
    number?: number;
    category?: string;
    rank?: number;
}
export interface WaitingEntry {
    state: "entered" | "waiting" | "offered" | "confirmed" | "released" | "expired" | "refunded";
    /** `null` until a draw. */
    position: number | null;
    entry_id?: string;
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
export type Admission = {
    state: "admitted";
    pass: string;
    expires_at: string;
} | {
    state: "expired";
};
export interface Availability {
    state: "scheduled" | "open" | "paused" | "closed";
    items: {
        id: string;
        available: number;
    }[];
}
export interface Problem {
    status: number;
    code: string;
    detail: string;
    /** With `insufficient_stock`. */
    items?: string[];
}
/** After `unknown` the user may have won. Call again: that takes nothing more. */
export type Result<Won> = ({
    outcome: "won";
} & Won) | ({
    outcome: "lost";
} & Problem) | {
    outcome: "unknown";
};
/** `entered` comes only from a draw, and is no win. Claim again when that is done. */
export type ClaimResult = Result<{
    claim: Claim;
}> | {
    outcome: "entered";
    entryId: string;
};
/** A request that is wrong, such as one with an expired token, or a read that never got its answer. */
export declare class FirstcomeError extends Error {
    readonly problem: Problem;
    constructor(problem: Problem);
}
export declare class Firstcome {
    #private;
    constructor(options: Options);
    /** The server's time in milliseconds, once any answer has come. It is never ahead of it. */
    now(): number;
    /** Calls `onTick` each second with the seconds left on the server's clock, and returns at 0. */
    countdown(until: string, onTick: (seconds: number) => void, signal?: AbortSignal): Promise<void>;
    status(campaign: string): Promise<Status>;
    /**
     * Counts down to a campaign's opening, also while offline, and follows it if it is moved. Returns the status
     * when the opening has come, or sooner if the campaign has ended.
     */
    untilOpen(campaign: string, onTick: (seconds: number) => void, signal?: AbortSignal): Promise<Status>;
    /** The same for the next round. Returns that round, or at once `null` if none is to come. */
    untilNextRound(campaign: string, onTick: (seconds: number) => void, signal?: AbortSignal): Promise<string | null>;
    /** The user's first coupon, or that of the round. However often it is called, it takes no second one. */
    claim(campaign: string, options?: ClaimOptions): Promise<ClaimResult>;
    /** Where a user may have several: the `nth`, from 2. The same `nth` again takes nothing more. */
    claimAnother(campaign: string, nth: number, options?: ClaimOptions): Promise<ClaimResult>;
    /** For a shared code or a bearer code, as the user typed it. A wrong one is lost with the code `not_found`. */
    claimCode(code: string, options?: ClaimOptions): Promise<ClaimResult>;
    wallet(state?: Coupon["state"]): Promise<Coupon[]>;
    /** What each of the user's coupons takes off this cart, and which go best together. It changes nothing. */
    quote(cart: Cart, patience?: Patience): Promise<Ranking>;
    /**
     * Joins a queue, or finds the user's place in it, and returns when it is the user's turn. Claims and holds then
     * carry the pass. It waits out an outage, and looks less often when far back.
     */
    waitInQueue(queue: string, onPlace: (place: QueuePlace) => void, signal?: AbortSignal): Promise<Admission>;
    leaveQueue(queue: string): Promise<void>;
    availability(inventory: string, section?: string): Promise<Availability>;
    plan(inventory: string): Promise<PlannedItem[]>;
    /** Also enters an inventory's draw. `won` is a place on the list, so read the entry's `state`. */
    joinWaitingList(inventory: string, wanted: Line[] | Best, patience?: Patience): Promise<Result<{
        entry: WaitingEntry;
    }>>;
    /** `null` if the user is not on the list. */
    waitingEntry(inventory: string): Promise<WaitingEntry | null>;
    /** It also gives up an offer. */
    leaveWaitingList(inventory: string): Promise<void>;
    /** The same wish again finds the user's live hold for it, and takes nothing more. */
    hold(inventory: string, wanted: Line[] | Best, options?: HoldOptions): Promise<Result<{
        hold: Hold;
    }>>;
    holds(inventory: string): Promise<Hold[]>;
    release(hold: string): Promise<Hold>;
}
