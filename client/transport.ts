// Sends a request, and repeats it until its answer is final.

import type { Clock } from "./clock.js";
import { following, pause } from "./pause.js";
import type { Options, Patience, Problem } from "./types.js";

/** A request that is wrong, such as one with an expired token, or a read that never got its answer. */
export class FirstcomeError extends Error {
  constructor(readonly problem: Problem) {
    super(problem.detail);
  }
}

type Answer<Body> = { body: Body; problem?: undefined } | { problem: Problem; followsDoubt?: boolean };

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

export const PATIENCE_MS = 60_000;
export const LOOK_LIMIT_MS = 5000;
export const NO_ANSWER: Problem = { status: 503, code: "unavailable", detail: "the gateway did not answer in time" };
const REQUEST_LIMIT_MS = 45_000;
const LONGEST_PAUSE_MS = 8000;

export function path(parts: TemplateStringsArray, ...ids: string[]): string {
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

export class Transport {
  readonly #options: Options;
  readonly #clock: Clock;
  #hasHeard = false;

  constructor(options: Options, clock: Clock) {
    this.#options = options;
    this.#clock = clock;
  }

  async read<Body>(route: string, request: Call = {}, patience: Patience = {}): Promise<Body> {
    const answer = (await this.insist<Body>(route, request, patience)) ?? { problem: NO_ANSWER };
    if (answer.problem) throw new FirstcomeError(answer.problem);
    return answer.body;
  }

  async list<Row>(route: string): Promise<Row[]> {
    const rows: Row[] = [];
    for (let cursor: string | null = ""; cursor !== null;) {
      const page: { data: Row[]; next_cursor: string | null } = await this.read(`${route}cursor=${cursor}`);
      rows.push(...page.data);
      cursor = page.next_cursor;
    }
    return rows;
  }

  /** Repeats a request until its answer is final, or gives nothing when time has run out. */
  async insist<Body>(route: string, request: Call, patience: Patience): Promise<Answer<Body> | undefined> {
    const { token } = this.#options;
    let bearer = request.isPublic ? undefined : typeof token === "string" ? token : await token({ refused: false });
    const deadline = performance.now() + (patience.timeoutMs ?? PATIENCE_MS);
    for (let attempt = 0, isRenewed = false; ;) {
      const limit = Math.min(Math.max(deadline - performance.now(), 1), REQUEST_LIMIT_MS);
      const headers = { ...request.headers, ...(bearer && { authorization: `Bearer ${bearer}` }) };
      let { response, body } = await this.send(route, { ...request, headers }, limit, patience.signal);
      if (response?.status === 401 && bearer && typeof token !== "string" && !isRenewed) {
        try {
          [bearer, isRenewed] = [await token({ refused: true }), true];
          continue;
        } catch {
          // The login service is away, which is waited out like the gateway.
          response = undefined;
        }
      }
      const isBusy = response && (response.status >= 500 || [408, 429].includes(response.status));
      if (response && !isBusy && body?.status !== "pending") {
        if (response.ok && (body || response.status === 204)) return { body: body as Body };
        const { status } = response;
        const problem = { status, code: "unexpected", detail: `HTTP ${status} is not a gateway's answer`, ...body };
        return { problem, followsDoubt: attempt > 0 };
      }
      if (!response) await this.#checkOrigin(limit, patience.signal);
      // At random within a range, so that a crowd does not come back in one instant.
      const asked = Number(response?.headers.get("retry-after")) * 1000 || 0;
      const wait = asked + Math.random() * Math.min(250 * 2 ** attempt++, LONGEST_PAUSE_MS);
      if (performance.now() + wait >= deadline) return undefined;
      patience.onWait?.(isBusy ? "busy" : response ? "pending" : "offline");
      await pause(wait, patience.signal);
      isRenewed = false;
    }
  }

  /** To a page, an origin that is not allowed looks like a network that is down. The gateway can tell which. */
  async #checkOrigin(limitMs: number, signal?: AbortSignal): Promise<void> {
    if (this.#hasHeard || !this.isElsewhere()) return;
    const { body } = await this.send("origin", {}, Math.min(limitMs, LOOK_LIMIT_MS), signal);
    this.#hasHeard = body?.allowed === true;
    if (body?.allowed === false) {
      const detail = `the gateway does not allow this page's origin: add ${location.origin} to FIRSTCOME_CORS_ORIGINS`;
      throw new FirstcomeError({ status: 403, code: "origin_not_allowed", detail });
    }
  }

  isElsewhere(): boolean {
    return typeof location !== "undefined" && new URL(this.#options.url, location.href).origin !== location.origin;
  }

  /** Gives no response if the network failed. */
  async send(route: string, { isPublic, ...request }: Call, limitMs: number, stop?: AbortSignal): Promise<Received> {
    const sending = following(stop);
    const timer = setTimeout(() => sending.abort(), limitMs);
    try {
      const url = `${this.#options.url.replace(/\/$/, "")}/v1/${route}`;
      // With `no-cache` a browser also forgets its preflights, and only public answers are cached at all.
      const response = await fetch(url, {
        ...request,
        signal: sending.signal,
        cache: isPublic ? "no-cache" : "default",
      });
      this.#hasHeard ||= !isPublic; // Any origin may read what is public.
      this.#clock.hearDate(response.headers.get("date") ?? "");
      const isJson = request.method !== "HEAD" && response.headers.get("content-type")?.includes("json");
      return { response, body: isJson ? await response.json() : undefined };
    } catch {
      if (stop?.aborted) throw stop.reason;
      return {};
    } finally {
      clearTimeout(timer);
      sending.abort();
    }
  }
}
