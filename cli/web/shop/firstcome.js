// Firstcome's browser client. It repeats what must be repeated, and says `won` only when the gateway has.
/** A request that is wrong, such as one with an expired token, or a read that never got its answer. */
export class FirstcomeError extends Error {
    problem;
    constructor(problem) {
        super(problem.detail);
        this.problem = problem;
    }
}
const PATIENCE_MS = 60_000;
const REQUEST_LIMIT_MS = 45_000;
const LONGEST_PAUSE_MS = 8000;
/** A status is cacheable for a second. */
const LOOK_AGAIN_MS = 1500;
const TICK_MS = 100;
const LOOK_LIMIT_MS = 5000;
/** An older status does not show that the opening still stands. */
const STATUS_GOOD_FOR_MS = 6000;
/** Safari keeps a preflight for ten minutes. */
const PREFLIGHT_KEPT_MS = 540_000;
const FAR_BACK_LOOK_MS = 30_000;
const CLOCK_SAMPLES = 10;
const NO_ANSWER = { status: 503, code: "unavailable", detail: "the gateway did not answer in time" };
export class Firstcome {
    #options;
    /** The server's clock less `performance.now()`. Every sample is a little old, so the largest is the best. */
    #offsets = [];
    /** Once a status has told the gate's time, the coarser `Date` of other answers is not used. */
    #knowsGateTime = false;
    #hasHeard = false;
    /** The last of each campaign. */
    #statuses = new Map();
    /** For each campaign, the round of a claim whose outcome is not known. */
    #roundsInDoubt = new Map();
    /** Sent with every claim and hold. */
    #pass;
    constructor(options) {
        this.#options = options;
    }
    /** The server's time in milliseconds, once any answer has come. It is never ahead of it. */
    now() {
        return this.#offsets.length === 0 ? Date.now() : performance.now() + Math.max(...this.#offsets);
    }
    /** Calls `onTick` each second with the seconds left on the server's clock, and returns at 0. */
    async countdown(until, onTick, signal) {
        for (;;) {
            const left = Math.max(Date.parse(until) - this.now(), 0);
            onTick(Math.ceil(left / 1000));
            if (left === 0)
                return;
            await pause(left % 1000 || 1000, signal);
        }
    }
    status(campaign) {
        return this.#status(campaign, {});
    }
    /**
     * Counts down to a campaign's opening, also while offline, and follows it if it is moved. Returns the status
     * when the opening has come, or sooner if the campaign has ended.
     */
    untilOpen(campaign, onTick, signal) {
        return this.#until(campaign, () => (status) => status.opens_at, onTick, signal);
    }
    /** The same for the next round. Returns that round, or at once `null` if none is to come. */
    async untilNextRound(campaign, onTick, signal) {
        let round = null;
        const moment = (first) => (status) => {
            round = status.round === first.round ? status.next_round_at : status.round;
            return round ?? status.server_time;
        };
        const { state } = await this.#until(campaign, moment, onTick, signal);
        return state === "closed" || state === "cancelled" ? null : round;
    }
    async #until(campaign, momentAfter, onTick, signal) {
        const first = await this.#status(campaign, { timeoutMs: Number.POSITIVE_INFINITY, signal });
        const moment = momentAfter(first);
        const [latest, done] = [{ status: first, heardAt: this.now() }, following(signal)];
        const count = async () => {
            for (let shown;;) {
                const { status, heardAt } = latest;
                if (status.state === "closed" || status.state === "cancelled")
                    return status;
                const left = Math.max(Date.parse(moment(status)) - this.now(), 0);
                if (Math.ceil(left / 1000) !== shown)
                    onTick(Math.ceil(left / 1000));
                shown = Math.ceil(left / 1000);
                if (left === 0 && this.now() - heardAt < STATUS_GOOD_FOR_MS) {
                    return status.state === "scheduled" ? { ...status, state: "open" } : status;
                }
                await pause(left % TICK_MS || TICK_MS, done.signal);
            }
        };
        try {
            return await Promise.race([count(), this.#follow(campaign, latest, done.signal)]);
        }
        finally {
            done.abort();
        }
    }
    /** The user's first coupon, or that of the round. However often it is called, it takes no second one. */
    claim(campaign, options = {}) {
        return this.#claim(campaign, 1, options);
    }
    /** Where a user may have several: the `nth`, from 2. The same `nth` again takes nothing more. */
    async claimAnother(campaign, nth, options = {}) {
        if (!Number.isInteger(nth) || nth < 2)
            throw new RangeError("nth says which coupon this is: 2, 3, ...");
        const result = await this.#claim(campaign, nth, options);
        if (result.outcome !== "won" || result.claim.idempotency_key || result.claim.round)
            return result;
        return { outcome: "lost", status: 409, code: "user_limit", detail: "the campaign gives each user one coupon" };
    }
    /** For a shared code or a bearer code, as the user typed it. A wrong one is lost with the code `not_found`. */
    async claimCode(code, options = {}) {
        const { tier, round } = options;
        const route = path `codes/${code.trim()}/claims`;
        const result = await this.#take(route, { tier, round }, claimHeaders(1, options), options, true);
        return result.outcome === "won" ? told(result.body) : result;
    }
    wallet(state) {
        return this.#list(state ? path `users/me/coupons?state=${state}&` : "users/me/coupons?");
    }
    /** What each of the user's coupons takes off this cart, and which go best together. It changes nothing. */
    quote(cart, patience = {}) {
        const headers = { "content-type": "application/json" };
        return this.#read("users/me/quotes", { method: "POST", headers, body: JSON.stringify(cart) }, patience);
    }
    /**
     * Joins a queue, or finds the user's place in it, and returns when it is the user's turn. Claims and holds then
     * carry the pass. It waits out an outage, and looks less often when far back.
     */
    async waitInQueue(queue, onPlace, signal) {
        const patience = { timeoutMs: Number.POSITIVE_INFINITY, signal };
        const enter = () => this.#read(path `queues/${queue}/entries`, { method: "POST" }, patience);
        let entry = await enter();
        while (entry.state === "waiting") {
            const status = await this.#read(path `queues/${queue}/status`, { isPublic: true }, patience);
            const { state, serving, rate, sold_out: soldOut } = status;
            const { position } = entry;
            const untilOpen = Math.max(Date.parse(status.opens_at ?? status.server_time) - Date.parse(status.server_time), 0);
            const ahead = position === null ? null : Math.max(position - serving - 1, 0);
            const waitMs = untilOpen + ((ahead ?? 0) * 1000) / rate;
            const waitSeconds = ahead === null || state === "paused" ? null : Math.floor(waitMs / 1000) + 1;
            onPlace({ position, ahead, waitSeconds, state, soldOut });
            if (state === "open" && (position ?? 0) <= serving)
                entry = await enter();
            // The cursor can go several times as fast as the rate, past those who have left.
            const look = Math.min(Math.max(waitMs / 10, 700), FAR_BACK_LOOK_MS);
            if (entry.state === "waiting")
                await pause(look * (1 + Math.random() / 2), signal);
        }
        if (entry.state === "admitted")
            this.#pass = entry.pass;
        return entry;
    }
    leaveQueue(queue) {
        return this.#read(path `queues/${queue}/entries/me`, { method: "DELETE" });
    }
    availability(inventory, section) {
        const only = section === undefined ? "" : path `?section=${section}`;
        return this.#read(path `inventories/${inventory}/availability` + only, { isPublic: true });
    }
    async plan(inventory) {
        return (await this.#read(path `inventories/${inventory}/plan`, { isPublic: true })).items;
    }
    /** Also enters an inventory's draw. `won` is a place on the list, so read the entry's `state`. */
    async joinWaitingList(inventory, wanted, patience = {}) {
        const result = await this.#take(path `inventories/${inventory}/waiting-list`, wish(wanted), {}, patience);
        return result.outcome === "won" ? { outcome: "won", entry: result.body } : result;
    }
    /** `null` if the user is not on the list. */
    async waitingEntry(inventory) {
        try {
            return await this.#read(path `inventories/${inventory}/waiting-list/me`);
        }
        catch (error) {
            if (error instanceof FirstcomeError && error.problem.code === "not_found")
                return null;
            throw error;
        }
    }
    /** It also gives up an offer. */
    leaveWaitingList(inventory) {
        return this.#read(path `inventories/${inventory}/waiting-list/me`, { method: "DELETE" });
    }
    /** The same wish again finds the user's live hold for it, and takes nothing more. */
    async hold(inventory, wanted, options = {}) {
        const headers = options.key ? { "idempotency-key": options.key } : {};
        const result = await this.#take(path `inventories/${inventory}/holds`, wish(wanted), headers, options);
        if (result.outcome !== "won")
            return result;
        // A repeat can find a hold that has ended meanwhile.
        const { state } = result.body;
        if (state === "held" || state === "confirmed")
            return { outcome: "won", hold: result.body };
        return { outcome: "lost", status: 409, code: "hold_ended", detail: `the hold was ${state}` };
    }
    holds(inventory) {
        return this.#list(path `users/me/holds?inventory=${inventory}&`);
    }
    release(hold) {
        return this.#read(path `holds/${hold}/release`, { method: "POST" });
    }
    async #status(campaign, patience) {
        const status = await this.#read(path `campaigns/${campaign}/status`, { isPublic: true }, patience);
        if (!this.#knowsGateTime)
            this.#offsets = [];
        this.#knowsGateTime = true;
        this.#hear(status.server_time);
        this.#statuses.set(campaign, status);
        return status;
    }
    /** Keeps `latest` fresh, and has the browser make a claim's preflight before the opening. */
    async #follow(campaign, latest, signal) {
        // At random, so that a crowd's preflights do not come together.
        const prepareAhead = PREFLIGHT_KEPT_MS * (0.2 + 0.8 * Math.random());
        for (let isPrepared = !this.#isElsewhere();;) {
            const left = Date.parse(latest.status.next_round_at ?? latest.status.opens_at) - this.now();
            if (!isPrepared && left > 0 && left <= prepareAhead) {
                const headers = { authorization: "none", "content-type": "application/json", ...claimHeaders(1, {}) };
                const call = { method: "HEAD", headers };
                isPrepared = Boolean((await this.#send(claimsOf(campaign), call, LOOK_LIMIT_MS, signal)).response);
            }
            await pause(LOOK_AGAIN_MS * (1 + Math.random()), signal);
            try {
                latest.status = await this.#status(campaign, { timeoutMs: LOOK_LIMIT_MS, signal });
                latest.heardAt = this.now();
            }
            catch (error) {
                if (!(error instanceof FirstcomeError && error.problem === NO_ANSWER))
                    throw error;
            }
        }
    }
    /** Every try names one round, so a repeat that arrives in the next takes nothing more. */
    async #claim(campaign, nth, options) {
        const deadline = performance.now() + (options.timeoutMs ?? PATIENCE_MS);
        const patience = () => ({ ...options, timeoutMs: deadline - performance.now() });
        for (let isFirst = true;; isFirst = false) {
            const named = options.round ?? this.#roundsInDoubt.get(campaign);
            const round = named ?? (await this.#roundOf(campaign, patience()));
            if (round === undefined)
                return { outcome: "unknown" };
            if (round)
                this.#roundsInDoubt.set(campaign, round);
            const fields = { tier: options.tier, round: round ?? undefined };
            const result = await this.#take(claimsOf(campaign), fields, claimHeaders(nth, options), patience());
            if (result.outcome !== "unknown")
                this.#roundsInDoubt.delete(campaign);
            if (result.outcome === "won")
                return told(result.body);
            // An ended round that was not won can no longer be, so it is safe to go on to the one that is on.
            if (result.outcome === "unknown" || result.code !== "round_over" || options.round || !isFirst)
                return result;
            this.#statuses.delete(campaign);
        }
    }
    /** `null` for a campaign without rounds, and nothing if the gateway cannot be heard. */
    async #roundOf(campaign, patience) {
        let status = this.#statuses.get(campaign);
        if (!status || this.now() > Date.parse(status.next_round_at ?? "") + STATUS_GOOD_FOR_MS) {
            try {
                status = await this.#status(campaign, patience);
            }
            catch (error) {
                if (!(error instanceof FirstcomeError) || error.problem.code === "origin_not_allowed")
                    throw error;
                // The claim will be told what is wrong.
                return error.problem === NO_ANSWER ? undefined : null;
            }
        }
        const { round = null, next_round_at: next = null } = status;
        return next && (!round || this.now() >= Date.parse(next)) ? next : round;
    }
    async #take(route, fields, more, patience, isGuess = false) {
        const headers = {
            ...more,
            "content-type": "application/json",
            ...(this.#pass && { "firstcome-pass": this.#pass }),
        };
        const answer = await this.#insist(route, { method: "POST", headers, body: JSON.stringify(fields) }, patience);
        if (!answer)
            return { outcome: "unknown" };
        if (!answer.problem)
            return { outcome: "won", body: answer.body };
        const { status, code } = answer.problem;
        if (status === 409 || ["blocked", "not_eligible", "no_pass"].includes(code) || (isGuess && code === "not_found"))
            return { outcome: "lost", ...answer.problem };
        // It says nothing of the earlier try, which may have won.
        if (answer.problem.status === 401 && answer.followsDoubt)
            return { outcome: "unknown" };
        throw new FirstcomeError(answer.problem);
    }
    async #read(route, request = {}, patience = {}) {
        const answer = (await this.#insist(route, request, patience)) ?? { problem: NO_ANSWER };
        if (answer.problem)
            throw new FirstcomeError(answer.problem);
        return answer.body;
    }
    async #list(route) {
        const rows = [];
        for (let cursor = ""; cursor !== null;) {
            const page = await this.#read(`${route}cursor=${cursor}`);
            rows.push(...page.data);
            cursor = page.next_cursor;
        }
        return rows;
    }
    /** Repeats a request until its answer is final, or gives nothing when time has run out. */
    async #insist(route, request, patience) {
        const { token } = this.#options;
        let bearer = request.isPublic ? undefined : typeof token === "string" ? token : await token({ refused: false });
        const deadline = performance.now() + (patience.timeoutMs ?? PATIENCE_MS);
        for (let attempt = 0, isRenewed = false;;) {
            const limit = Math.min(Math.max(deadline - performance.now(), 1), REQUEST_LIMIT_MS);
            const headers = { ...request.headers, ...(bearer && { authorization: `Bearer ${bearer}` }) };
            let { response, body } = await this.#send(route, { ...request, headers }, limit, patience.signal);
            if (response?.status === 401 && bearer && typeof token !== "string" && !isRenewed) {
                try {
                    [bearer, isRenewed] = [await token({ refused: true }), true];
                    continue;
                }
                catch {
                    // The login service is away, which is waited out like the gateway.
                    response = undefined;
                }
            }
            const isBusy = response && (response.status >= 500 || [408, 429].includes(response.status));
            if (response && !isBusy && body?.status !== "pending") {
                if (response.ok && (body || response.status === 204))
                    return { body: body };
                const { status } = response;
                const problem = { status, code: "unexpected", detail: `HTTP ${status} is not a gateway's answer`, ...body };
                return { problem, followsDoubt: attempt > 0 };
            }
            if (!response)
                await this.#checkOrigin(limit, patience.signal);
            // At random within a range, so that a crowd does not come back in one instant.
            const asked = Number(response?.headers.get("retry-after")) * 1000 || 0;
            const wait = asked + Math.random() * Math.min(250 * 2 ** attempt++, LONGEST_PAUSE_MS);
            if (performance.now() + wait >= deadline)
                return undefined;
            patience.onWait?.(isBusy ? "busy" : response ? "pending" : "offline");
            await pause(wait, patience.signal);
            isRenewed = false;
        }
    }
    /** To a page, an origin that is not allowed looks like a network that is down. The gateway can tell which. */
    async #checkOrigin(limitMs, signal) {
        if (this.#hasHeard || !this.#isElsewhere())
            return;
        const { body } = await this.#send("origin", {}, Math.min(limitMs, LOOK_LIMIT_MS), signal);
        this.#hasHeard = body?.allowed === true;
        if (body?.allowed === false) {
            const detail = `the gateway does not allow this page's origin: add ${location.origin} to FIRSTCOME_CORS_ORIGINS`;
            throw new FirstcomeError({ status: 403, code: "origin_not_allowed", detail });
        }
    }
    #isElsewhere() {
        return typeof location !== "undefined" && new URL(this.#options.url, location.href).origin !== location.origin;
    }
    /** Gives no response if the network failed. */
    async #send(route, { isPublic, ...request }, limitMs, stop) {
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
            if (!this.#knowsGateTime)
                this.#hear(response.headers.get("date") ?? "");
            const isJson = request.method !== "HEAD" && response.headers.get("content-type")?.includes("json");
            return { response, body: isJson ? await response.json() : undefined };
        }
        catch {
            if (stop?.aborted)
                throw stop.reason;
            return {};
        }
        finally {
            clearTimeout(timer);
            sending.abort();
        }
    }
    /** Old samples are dropped, so that a server whose clock was ahead is not followed for good. */
    #hear(serverTime) {
        const offset = Date.parse(serverTime) - performance.now();
        if (!Number.isNaN(offset))
            this.#offsets = [offset, ...this.#offsets].slice(0, CLOCK_SAMPLES);
    }
}
function path(parts, ...ids) {
    return String.raw(parts, ...ids.map(encodeURIComponent));
}
function told(body) {
    return body.status === "entered" ? { outcome: "entered", entryId: body.entry_id } : { outcome: "won", claim: body };
}
function wish(wanted) {
    return Array.isArray(wanted) ? { items: wanted } : { best: wanted };
}
function claimsOf(campaign) {
    return path `campaigns/${campaign}/claims`;
}
/** The key follows from what is asked, so it outlives a reload and is the same in every tab. */
function claimHeaders(nth, { waitSeconds = 0 }) {
    return { "idempotency-key": `claim-${nth}`, prefer: `wait=${waitSeconds}` };
}
/** A controller that also aborts with `signal`. Abort it when done. Safari before 17.4 has no `AbortSignal.any`. */
function following(signal) {
    const controller = new AbortController();
    const abort = () => controller.abort(signal?.reason);
    signal?.addEventListener("abort", abort);
    controller.signal.addEventListener("abort", () => signal?.removeEventListener("abort", abort));
    if (signal?.aborted)
        abort();
    return controller;
}
function pause(milliseconds, signal) {
    return new Promise((resolve, reject) => {
        if (signal?.aborted)
            return reject(signal.reason);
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
