// Firstcome's browser client. It repeats what must be repeated, and says `won` only when the gateway has.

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
  offer: { amount?: number; percent?: number; max_amount?: number; currency?: string } | null;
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

/** A request that is wrong, such as one with an expired token, or a read that never got its answer. */
export class FirstcomeError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

type Answer<Body> = { body: Body; problem?: undefined } | { problem: Problem };

const REQUEST_LIMIT_MS = 45_000;
const LONGEST_PAUSE_MS = 8000;
const LOOK_AGAIN_MS = 20_000;
const NO_ANSWER: Problem = { status: 503, code: "unavailable", detail: "the gateway did not answer in time" };

export class Firstcome {
  readonly #options: Options;
  /** The server's clock less `performance.now()`. Every sample is a little old, so the largest is the best. */
  #offset: number | undefined;
  /** Of requests whose outcome is not known yet. */
  readonly #keys = new Map<string, string>();

  constructor(options: Options) {
    this.#options = options;
  }

  /** The server's time in milliseconds, once any answer has come. It is never ahead of it. */
  now(): number {
    return this.#offset === undefined ? Date.now() : performance.now() + this.#offset;
  }

  /** Calls `onTick` each second with the seconds left on the server's clock, and returns at 0. */
  async countdown(until: string, onTick: (seconds: number) => void, signal?: AbortSignal): Promise<void> {
    for (;;) {
      const left = Math.max(Date.parse(until) - this.now(), 0);
      onTick(Math.ceil(left / 1000));
      if (left === 0) return;
      await pause(left % 1000 || 1000, signal);
    }
  }

  async status(campaign: string): Promise<Status> {
    const status = await this.#read<Status>(path`campaigns/${campaign}/status`, { isPublic: true });
    this.#hear(status.server_time);
    return status;
  }

  /** Counts down to a campaign's opening, and returns at once if it has opened. */
  async untilOpen(campaign: string, onTick: (seconds: number) => void, signal?: AbortSignal): Promise<void> {
    for (;;) {
      const { opens_at } = await this.status(campaign);
      // The opening can move, and this clock stands still while a device sleeps.
      const lookAgain = this.now() + LOOK_AGAIN_MS;
      const isNear = Date.parse(opens_at) <= lookAgain + LOOK_AGAIN_MS / 2;
      const until = isNear ? Date.parse(opens_at) : lookAgain;
      const beyond = Math.round((Date.parse(opens_at) - until) / 1000);
      await this.countdown(new Date(until).toISOString(), (seconds) => onTick(seconds + beyond), signal);
      if (isNear) return;
    }
  }

  async claim(campaign: string, options: ClaimOptions = {}): Promise<Result<{ claim: Claim }>> {
    const headers = { prefer: `wait=${options.waitSeconds ?? 0}` };
    const result = await this.#take<Claim>(path`campaigns/${campaign}/claims`, {}, headers, options);
    return result.outcome === "won" ? { outcome: "won", claim: result.body } : result;
  }

  wallet(): Promise<Coupon[]> {
    return this.#list("users/me/coupons?");
  }

  availability(inventory: string): Promise<Availability> {
    return this.#read(path`inventories/${inventory}/availability`, { isPublic: true });
  }

  async hold(inventory: string, items: Line[], options: Patience = {}): Promise<Result<{ hold: Hold }>> {
    const result = await this.#take<Hold>(path`inventories/${inventory}/holds`, { items }, {}, options);
    if (result.outcome !== "won") return result;
    // A repeat can find a hold that has ended meanwhile.
    const { state } = result.body;
    if (state === "held" || state === "confirmed") return { outcome: "won", hold: result.body };
    return { outcome: "lost", status: 409, code: "hold_ended", detail: `the hold was ${state}` };
  }

  holds(inventory: string): Promise<Hold[]> {
    return this.#list(path`users/me/holds?inventory=${inventory}&`);
  }

  release(hold: string): Promise<Hold> {
    return this.#read(path`holds/${hold}/release`, { method: "POST" });
  }

  /** Two calls at once, and a call after `unknown`, share one Idempotency-Key. */
  async #take<Body>(
    route: string,
    fields: object,
    more: Record<string, string>,
    patience: Patience,
  ): Promise<Result<{ body: Body }>> {
    const body = JSON.stringify(fields);
    const key = this.#keys.get(route + body) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    this.#keys.set(route + body, key);
    const headers = { ...more, "content-type": "application/json", "idempotency-key": key };
    const answer = await this.#insist<Body>(route, { method: "POST", headers, body }, patience);
    if (!answer) {
      // Another call that shared the key may have finished, and dropped it.
      this.#keys.set(route + body, key);
      return { outcome: "unknown" };
    }
    if (answer.problem && answer.problem.status !== 409 && answer.problem.code !== "blocked") {
      throw new FirstcomeError(answer.problem);
    }
    if (this.#keys.get(route + body) === key) this.#keys.delete(route + body);
    return answer.problem ? { outcome: "lost", ...answer.problem } : { outcome: "won", body: answer.body };
  }

  async #read<Body>(route: string, request: Call = {}): Promise<Body> {
    const answer = (await this.#insist<Body>(route, request, {})) ?? { problem: NO_ANSWER };
    if (answer.problem) throw new FirstcomeError(answer.problem);
    return answer.body;
  }

  async #list<Row>(route: string): Promise<Row[]> {
    const rows: Row[] = [];
    for (let cursor: string | null = ""; cursor !== null; ) {
      const page: { data: Row[]; next_cursor: string | null } = await this.#read(`${route}cursor=${cursor}`);
      rows.push(...page.data);
      cursor = page.next_cursor;
    }
    return rows;
  }

  /** Repeats a request until its answer is final, or gives nothing when time has run out. */
  async #insist<Body>(
    route: string,
    { isPublic, ...request }: Call,
    patience: Patience,
  ): Promise<Answer<Body> | undefined> {
    const { token } = this.#options;
    const bearer = isPublic ? undefined : typeof token === "string" ? token : await token();
    if (bearer) request.headers = { ...request.headers, authorization: `Bearer ${bearer}` };
    const deadline = performance.now() + (patience.timeoutMs ?? 60_000);
    for (let attempt = 0; ; attempt++) {
      const limit = Math.ceil(Math.min(Math.max(deadline - performance.now(), 1), REQUEST_LIMIT_MS));
      const { response, body } = await this.#send(route, request, limit, patience.signal);
      const isBusy = response && (response.status >= 500 || [408, 429].includes(response.status));
      if (response && !isBusy && body?.status !== "pending") {
        if (response.ok && body) return { body: body as Body };
        const { status } = response;
        return { problem: { status, code: "unexpected", detail: `HTTP ${status} is not a gateway's answer`, ...body } };
      }
      // At random within a range, so that a crowd does not come back in one instant.
      const asked = Number(response?.headers.get("retry-after")) * 1000 || 0;
      const wait = asked + Math.random() * Math.min(250 * 2 ** attempt, LONGEST_PAUSE_MS);
      if (performance.now() + wait >= deadline) return undefined;
      patience.onWait?.(isBusy ? "busy" : response ? "pending" : "offline");
      await pause(wait, patience.signal);
    }
  }

  /** Gives no response if the network failed. */
  async #send(route: string, request: Call, limitMs: number, stop?: AbortSignal): Promise<Received> {
    const signal = AbortSignal.any([AbortSignal.timeout(limitMs), ...(stop ? [stop] : [])]);
    try {
      const url = `${this.#options.url.replace(/\/$/, "")}/v1/${route}`;
      const response = await fetch(url, { ...request, signal, cache: "no-cache" });
      this.#hear(response.headers.get("date") ?? "");
      return {
        response,
        body: response.headers.get("content-type")?.includes("json") ? await response.json() : undefined,
      };
    } catch {
      stop?.throwIfAborted();
      return {};
    }
  }

  #hear(serverTime: string): void {
    const offset = Date.parse(serverTime) - performance.now();
    if (offset > (this.#offset ?? Number.NEGATIVE_INFINITY)) this.#offset = offset;
  }
}

interface Call {
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** Sent without the token, so that a cache may answer it. */
  isPublic?: boolean;
}

interface Received {
  response?: Response;
  body?: Record<string, unknown>;
}

function path(parts: TemplateStringsArray, ...ids: string[]): string {
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

function pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const stop = () => {
      clearTimeout(timer);
      reject(signal?.reason);
    };
    const timer = setTimeout(() => {
      signal?.removeEventListener("abort", stop);
      resolve();
    }, milliseconds);
    signal?.addEventListener("abort", stop, { once: true });
  });
}
