// Firstcome's browser client. It repeats what must be repeated, and says `won` only when the gateway has.

import { Clock } from "./clock.js";
import { following, pause } from "./pause.js";
import { FirstcomeError, LOOK_LIMIT_MS, NO_ANSWER, PATIENCE_MS, path, Transport } from "./transport.js";
import type {
  Admission,
  Availability,
  Best,
  Cart,
  Claim,
  ClaimOptions,
  ClaimResult,
  Coupon,
  Draw,
  Hold,
  HoldOptions,
  Line,
  ListedClaim,
  Options,
  Patience,
  PlannedItem,
  QueueEntry,
  QueuePlace,
  QueueStatus,
  Ranking,
  Result,
  Status,
  WaitingEntry,
} from "./types.js";

export * from "./money.js";
export * from "./plan.js";
export type * from "./types.js";
export * from "./watch.js";
export * from "./words.js";
export { FirstcomeError };

/** A status is cacheable for a second. */
const LOOK_AGAIN_MS = 1500;
const TICK_MS = 100;
/** An older status does not show that the opening still stands. */
const STATUS_GOOD_FOR_MS = 6000;
/** Safari keeps a preflight for ten minutes. */
const PREFLIGHT_KEPT_MS = 540_000;
const FAR_BACK_LOOK_MS = 30_000;

export class Firstcome {
  readonly #clock = new Clock();
  readonly #transport: Transport;
  /** The last of each campaign. */
  readonly #statuses = new Map<string, Status>();
  /** For each campaign, the round of a claim whose outcome is not known. */
  readonly #roundsInDoubt = new Map<string, string>();
  /** By queue. */
  readonly #passes = new Map<string, string>();
  /** For what does not say which queue guards it. */
  #latestPass: string | undefined;

  constructor(options: Options) {
    this.#transport = new Transport(options, this.#clock);
  }

  /** The server's time in milliseconds, once any answer has come. It is never ahead of it. */
  now(): number {
    return this.#clock.now();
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

  status(campaign: string): Promise<Status> {
    return this.#status(campaign, {});
  }

  /**
   * Counts down to a campaign's opening, also while offline, and follows it if it is moved. Returns the status
   * when the opening has come, or sooner if the campaign has ended.
   */
  untilOpen(campaign: string, onTick: (seconds: number) => void, signal?: AbortSignal): Promise<Status> {
    return this.#until(campaign, () => (status) => status.opens_at, onTick, signal);
  }

  /** The same for the next round. Returns that round, or at once `null` if none is to come. */
  async untilNextRound(
    campaign: string,
    onTick: (seconds: number) => void,
    signal?: AbortSignal,
  ): Promise<string | null> {
    let round: string | null = null;
    const moment = (first: Status) => (status: Status) => {
      round = status.round === first.round ? status.next_round_at : status.round;
      return round ?? status.server_time;
    };
    const { state } = await this.#until(campaign, moment, onTick, signal);
    return state === "closed" || state === "cancelled" ? null : round;
  }

  async #until(
    campaign: string,
    momentAfter: (first: Status) => (status: Status) => string,
    onTick: (seconds: number) => void,
    signal?: AbortSignal,
  ): Promise<Status> {
    const first = await this.#status(campaign, { timeoutMs: Number.POSITIVE_INFINITY, signal });
    const moment = momentAfter(first);
    const [latest, done] = [{ status: first, heardAt: this.now() }, following(signal)];
    const count = async (): Promise<Status> => {
      for (let shown: number | undefined; ;) {
        const { status, heardAt } = latest;
        if (status.state === "closed" || status.state === "cancelled") return status;
        const left = Math.max(Date.parse(moment(status)) - this.now(), 0);
        if (Math.ceil(left / 1000) !== shown) onTick(Math.ceil(left / 1000));
        shown = Math.ceil(left / 1000);
        if (left === 0 && this.now() - heardAt < STATUS_GOOD_FOR_MS) {
          return status.state === "scheduled" ? { ...status, state: "open" } : status;
        }
        await pause(left % TICK_MS || TICK_MS, done.signal);
      }
    };
    try {
      return await Promise.race([count(), this.#follow(campaign, latest, done.signal)]);
    } finally {
      done.abort();
    }
  }

  /** The user's first coupon, or that of the round. However often it is called, it takes no second one. */
  claim(campaign: string, options: ClaimOptions = {}): Promise<ClaimResult> {
    return this.#claim(campaign, 1, options);
  }

  /** Where a user may have several: the `nth`, from 2. The same `nth` again takes nothing more. */
  async claimAnother(campaign: string, nth: number, options: ClaimOptions = {}): Promise<ClaimResult> {
    if (!Number.isInteger(nth) || nth < 2) throw new RangeError("nth says which coupon this is: 2, 3, ...");
    const result = await this.#claim(campaign, nth, options);
    if (result.outcome !== "won" || result.claim.idempotency_key || result.claim.round) return result;
    return { outcome: "lost", status: 409, code: "user_limit", detail: "the campaign gives each user one coupon" };
  }

  /** For a shared code or a bearer code, as the user typed it. A wrong one is lost with the code `not_found`. */
  async claimCode(code: string, options: ClaimOptions = {}): Promise<ClaimResult> {
    const { tier, round } = options;
    const route = path`codes/${code.trim()}/claims`;
    const result = await this.#take<Claim | Entry>(route, { tier, round }, claimHeaders(1, options), options, true);
    return result.outcome === "won" ? told(result.body) : result;
  }

  /** What the user has won or entered, also if the answer that said so was lost. */
  claims(campaign?: string): Promise<ListedClaim[]> {
    return this.#transport.list(campaign ? path`users/me/claims?campaign=${campaign}&` : "users/me/claims?");
  }

  draw(campaign: string): Promise<Draw> {
    return this.#transport.read(path`campaigns/${campaign}/draw`, { isPublic: true });
  }

  wallet(state?: Coupon["state"]): Promise<Coupon[]> {
    return this.#transport.list(state ? path`users/me/coupons?state=${state}&` : "users/me/coupons?");
  }

  /** What each of the user's coupons takes off this cart, and which go best together. It changes nothing. */
  quote(cart: Cart, patience: Patience = {}): Promise<Ranking> {
    const headers = { "content-type": "application/json" };
    return this.#transport.read("users/me/quotes", { method: "POST", headers, body: JSON.stringify(cart) }, patience);
  }

  /**
   * Joins a queue, or finds the user's place in it, and returns when it is the user's turn. Claims and holds then
   * carry the pass. It waits out an outage, and looks less often when far back.
   */
  async waitInQueue(queue: string, onPlace: (place: QueuePlace) => void, signal?: AbortSignal): Promise<Admission> {
    const patience = { timeoutMs: Number.POSITIVE_INFINITY, signal };
    const enter = () => this.#transport.read<QueueEntry>(path`queues/${queue}/entries`, { method: "POST" }, patience);
    let entry = await enter();
    while (entry.state === "waiting") {
      const status = await this.#transport.read<QueueStatus>(
        path`queues/${queue}/status`,
        { isPublic: true },
        patience,
      );
      const { state, serving, rate, sold_out: soldOut } = status;
      const { position } = entry;
      const untilOpen = Math.max(Date.parse(status.opens_at ?? status.server_time) - Date.parse(status.server_time), 0);
      const ahead = position === null ? null : Math.max(position - serving - 1, 0);
      const waitMs = untilOpen + ((ahead ?? 0) * 1000) / rate;
      const waitSeconds = ahead === null || state === "paused" ? null : Math.floor(waitMs / 1000) + 1;
      onPlace({ position, ahead, waitSeconds, state, soldOut });
      if (state === "open" && (position ?? 0) <= serving) entry = await enter();
      // The cursor can go several times as fast as the rate, past those who have left.
      const look = Math.min(Math.max(waitMs / 10, 700), FAR_BACK_LOOK_MS);
      if (entry.state === "waiting") await pause(look * (1 + Math.random() / 2), signal);
    }
    if (entry.state === "admitted") {
      this.#passes.set(queue, entry.pass);
      this.#latestPass = entry.pass;
    }
    return entry;
  }

  leaveQueue(queue: string): Promise<void> {
    return this.#transport.read(path`queues/${queue}/entries/me`, { method: "DELETE" });
  }

  availability(inventory: string, section?: string): Promise<Availability> {
    const only = section === undefined ? "" : path`?section=${section}`;
    return this.#transport.read(path`inventories/${inventory}/availability` + only, { isPublic: true });
  }

  async plan(inventory: string): Promise<PlannedItem[]> {
    return (
      await this.#transport.read<{ items: PlannedItem[] }>(path`inventories/${inventory}/plan`, { isPublic: true })
    ).items;
  }

  /** Also enters an inventory's draw. `won` is a place on the list, so read the entry's `state`. */
  async joinWaitingList(
    inventory: string,
    wanted: Line[] | Best,
    patience: Patience = {},
  ): Promise<Result<{ entry: WaitingEntry }>> {
    const result = await this.#take<WaitingEntry>(
      path`inventories/${inventory}/waiting-list`,
      wish(wanted),
      {},
      patience,
    );
    return result.outcome === "won" ? { outcome: "won", entry: result.body } : result;
  }

  /** `null` if the user is not on the list. */
  async waitingEntry(inventory: string): Promise<WaitingEntry | null> {
    try {
      return await this.#transport.read(path`inventories/${inventory}/waiting-list/me`);
    } catch (error) {
      if (error instanceof FirstcomeError && error.problem.code === "not_found") return null;
      throw error;
    }
  }

  /** It also gives up an offer. */
  leaveWaitingList(inventory: string): Promise<void> {
    return this.#transport.read(path`inventories/${inventory}/waiting-list/me`, { method: "DELETE" });
  }

  /** The same wish again finds the user's live hold for it, and takes nothing more. */
  async hold(inventory: string, wanted: Line[] | Best, options: HoldOptions = {}): Promise<Result<{ hold: Hold }>> {
    const headers: Record<string, string> = options.key ? { "idempotency-key": options.key } : {};
    const result = await this.#take<Hold>(path`inventories/${inventory}/holds`, wish(wanted), headers, options);
    if (result.outcome !== "won") return result;
    // A repeat can find a hold that has ended meanwhile.
    const { state } = result.body;
    if (state === "held" || state === "confirmed") return { outcome: "won", hold: result.body };
    return { outcome: "lost", status: 409, code: "hold_ended", detail: `the hold was ${state}` };
  }

  holds(inventory: string): Promise<Hold[]> {
    return this.#transport.list(path`users/me/holds?inventory=${inventory}&`);
  }

  release(hold: string): Promise<Hold> {
    return this.#transport.read(path`holds/${hold}/release`, { method: "POST" });
  }

  async #status(campaign: string, patience: Patience): Promise<Status> {
    const status = await this.#transport.read<Status>(path`campaigns/${campaign}/status`, { isPublic: true }, patience);
    this.#clock.hearGate(status.server_time);
    this.#statuses.set(campaign, status);
    return status;
  }

  /** Keeps `latest` fresh, and has the browser make a claim's preflight before the opening. */
  async #follow(campaign: string, latest: { status: Status; heardAt: number }, signal: AbortSignal): Promise<never> {
    // At random, so that a crowd's preflights do not come together.
    const prepareAhead = PREFLIGHT_KEPT_MS * (0.2 + 0.8 * Math.random());
    for (let isPrepared = !this.#transport.isElsewhere(); ;) {
      const left = Date.parse(latest.status.next_round_at ?? latest.status.opens_at) - this.now();
      if (!isPrepared && left > 0 && left <= prepareAhead) {
        const headers = { authorization: "none", "content-type": "application/json", ...claimHeaders(1, {}) };
        const call = { method: "HEAD", headers };
        isPrepared = Boolean((await this.#transport.send(claimsOf(campaign), call, LOOK_LIMIT_MS, signal)).response);
      }
      await pause(LOOK_AGAIN_MS * (1 + Math.random()), signal);
      try {
        latest.status = await this.#status(campaign, { timeoutMs: LOOK_LIMIT_MS, signal });
        latest.heardAt = this.now();
      } catch (error) {
        if (!(error instanceof FirstcomeError && error.problem === NO_ANSWER)) throw error;
      }
    }
  }

  /** Every try names one round, so a repeat that arrives in the next takes nothing more. */
  async #claim(campaign: string, nth: number, options: ClaimOptions): Promise<ClaimResult> {
    const deadline = performance.now() + (options.timeoutMs ?? PATIENCE_MS);
    const patience = () => ({ ...options, timeoutMs: deadline - performance.now() });
    for (let isFirst = true; ; isFirst = false) {
      const inDoubt = this.#roundsInDoubt.get(campaign);
      const named = options.round ?? inDoubt;
      const round = named ?? (await this.#roundOf(campaign, patience()));
      if (round === undefined) return { outcome: "unknown" };
      if (round) this.#roundsInDoubt.set(campaign, round);
      const fields = { tier: options.tier, round: round ?? undefined };
      const pass = this.#passes.get(this.#statuses.get(campaign)?.queue ?? "");
      const headers = { ...claimHeaders(nth, options), ...(pass && { "firstcome-pass": pass }) };
      const result = await this.#take<Claim | Entry>(claimsOf(campaign), fields, headers, patience()).catch((error) => {
        // A round that was refused must not be named again.
        if (error instanceof FirstcomeError && !inDoubt) {
          this.#roundsInDoubt.delete(campaign);
          this.#statuses.delete(campaign);
        }
        throw error;
      });
      if (result.outcome !== "unknown") this.#roundsInDoubt.delete(campaign);
      if (result.outcome === "won") return told(result.body);
      // An ended round that was not won can no longer be, so it is safe to go on to the one that is on.
      if (result.outcome === "unknown" || result.code !== "round_over" || options.round || !isFirst) return result;
      this.#statuses.delete(campaign);
    }
  }

  /** `null` for a campaign without rounds, and nothing if the gateway cannot be heard. */
  async #roundOf(campaign: string, patience: Patience): Promise<string | null | undefined> {
    let status = this.#statuses.get(campaign);
    if (!status || this.now() > Date.parse(status.next_round_at ?? "") + STATUS_GOOD_FOR_MS) {
      try {
        status = await this.#status(campaign, patience);
      } catch (error) {
        if (!(error instanceof FirstcomeError) || error.problem.code === "origin_not_allowed") throw error;
        // The claim will be told what is wrong.
        return error.problem === NO_ANSWER ? undefined : null;
      }
    }
    const { round = null, next_round_at: next = null } = status;
    return next && (!round || this.now() >= Date.parse(next)) ? next : round;
  }

  async #take<Body>(
    route: string,
    fields: object,
    more: Record<string, string>,
    patience: Patience,
    isGuess = false,
  ): Promise<Result<{ body: Body }>> {
    const headers = {
      "content-type": "application/json",
      ...(this.#latestPass && { "firstcome-pass": this.#latestPass }),
      ...more,
    };
    const answer = await this.#transport.insist<Body>(
      route,
      { method: "POST", headers, body: JSON.stringify(fields) },
      patience,
    );
    if (!answer) return { outcome: "unknown" };
    if (!answer.problem) return { outcome: "won", body: answer.body };
    const { status, code } = answer.problem;
    if (status === 409 || ["blocked", "not_eligible", "no_pass"].includes(code) || (isGuess && code === "not_found"))
      return { outcome: "lost", ...answer.problem };
    // It says nothing of the earlier try, which may have won.
    if (answer.problem.status === 401 && answer.followsDoubt) return { outcome: "unknown" };
    throw new FirstcomeError(answer.problem);
  }
}

interface Entry {
  status: "entered";
  entry_id: string;
}

function told(body: Claim | Entry): ClaimResult {
  return body.status === "entered" ? { outcome: "entered", entryId: body.entry_id } : { outcome: "won", claim: body };
}

function wish(wanted: Line[] | Best): object {
  return Array.isArray(wanted) ? { items: wanted } : { best: wanted };
}

function claimsOf(campaign: string): string {
  return path`campaigns/${campaign}/claims`;
}

/** The key follows from what is asked, so it outlives a reload and is the same in every tab. */
function claimHeaders(nth: number, { waitSeconds = 0 }: ClaimOptions): Record<string, string> {
  return { "idempotency-key": `claim-${nth}`, prefer: `wait=${waitSeconds}` };
}
