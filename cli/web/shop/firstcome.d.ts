export interface Options {
    /** The gateway, as in `https://drops.shop.example`. */
    url: string;
    /** The user's JWT, or a function that gives one at the start of each call. Never a key. */
    token: string | (() => string | Promise<string>);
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
}
export interface Coupon {
    code: string;
    campaign: string;
    state: "issued" | "locked" | "redeemed" | "expired" | "revoked";
    expires_at: string | null;
    offer: {
        amount?: number;
        percent?: number;
        max_amount?: number;
        currency?: string;
    } | null;
    min_order: number | null;
}
export interface Claim {
    id: string;
    status: "accepted" | "issued";
    coupon?: Coupon;
}
export interface Status {
    state: "scheduled" | "open" | "sold_out" | "paused" | "closed" | "cancelled";
    opens_at: string;
    closes_at: string | null;
    server_time: string;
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
    /** Counts down to a campaign's opening, and returns at once if it has opened. */
    untilOpen(campaign: string, onTick: (seconds: number) => void, signal?: AbortSignal): Promise<void>;
    claim(campaign: string, options?: ClaimOptions): Promise<Result<{
        claim: Claim;
    }>>;
    wallet(): Promise<Coupon[]>;
    availability(inventory: string): Promise<Availability>;
    hold(inventory: string, items: Line[], options?: Patience): Promise<Result<{
        hold: Hold;
    }>>;
    holds(inventory: string): Promise<Hold[]>;
    release(hold: string): Promise<Hold>;
}
