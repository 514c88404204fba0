// Firstcome's browser client. It repeats what must be repeated, and says `won` only when the gateway has.
/** A request that is wrong, such as one with an expired token, or a read that never got its answer. */
export class FirstcomeError extends Error {
    problem;
    constructor(problem) {
        super(problem.detail);
        this.problem = problem;
    }
}
const REQUEST_LIMIT_MS = 45_000;
const LONGEST_PAUSE_MS = 8000;
const LOOK_AGAIN_MS = 20_000;
const NO_ANSWER = { status: 503, code: "unavailable", detail: "the gateway did not answer in time" };
export class Firstcome {
    #options;
    /** The server's clock less `performance.now()`. Every sample is a little old, so the largest is the best. */
    #offset;
    /** Of requests whose outcome is not known yet. */
    #keys = new Map();
    constructor(options) {
        this.#options = options;
    }
    /** The server's time in milliseconds, once any answer has come. It is never ahead of it. */
    now() {
        return this.#offset === undefined ? Date.now() : performance.now() + this.#offset;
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
    async status(campaign) {
        const status = await this.#read(path `campaigns/${campaign}/status`, { isPublic: true });
        this.#hear(status.server_time);
        return status;
    }
    /** Counts down to a campaign's opening, and returns at once if it has opened. */
    async untilOpen(campaign, onTick, signal) {
        for (;;) {
            const { opens_at } = await this.status(campaign);
            // The opening can move, and this clock stands still while a device sleeps.
            const lookAgain = this.now() + LOOK_AGAIN_MS;
            const isNear = Date.parse(opens_at) <= lookAgain + LOOK_AGAIN_MS / 2;
            const until = isNear ? Date.parse(opens_at) : lookAgain;
            const beyond = Math.round((Date.parse(opens_at) - until) / 1000);
            await this.countdown(new Date(until).toISOString(), (seconds) => onTick(seconds + beyond), signal);
            if (isNear)
                return;
        }
    }
    async claim(campaign, options = {}) {
        const headers = { prefer: `wait=${options.waitSeconds ?? 0}` };
        const result = await this.#take(path `campaigns/${campaign}/claims`, {}, headers, options);
        return result.outcome === "won" ? { outcome: "won", claim: result.body } : result;
    }
    wallet() {
        return this.#list("users/me/coupons?");
    }
    availability(inventory) {
        return this.#read(path `inventories/${inventory}/availability`, { isPublic: true });
    }
    async hold(inventory, items, options = {}) {
        const result = await this.#take(path `inventories/${inventory}/holds`, { items }, {}, options);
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
    /** Two calls at once, and a call after `unknown`, share one Idempotency-Key. */
    async #take(route, fields, more, patience) {
        const body = JSON.stringify(fields);
        const key = this.#keys.get(route + body) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
        this.#keys.set(route + body, key);
        const headers = { ...more, "content-type": "application/json", "idempotency-key": key };
        const answer = await this.#insist(route, { method: "POST", headers, body }, patience);
        if (!answer) {
            // Another call that shared the key may have finished, and dropped it.
            this.#keys.set(route + body, key);
            return { outcome: "unknown" };
        }
        if (answer.problem && answer.problem.status !== 409 && answer.problem.code !== "blocked") {
            throw new FirstcomeError(answer.problem);
        }
        if (this.#keys.get(route + body) === key)
            this.#keys.delete(route + body);
        return answer.problem ? { outcome: "lost", ...answer.problem } : { outcome: "won", body: answer.body };
    }
    async #read(route, request = {}) {
        const answer = (await this.#insist(route, request, {})) ?? { problem: NO_ANSWER };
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
    async #insist(route, { isPublic, ...request }, patience) {
        const { token } = this.#options;
        const bearer = isPublic ? undefined : typeof token === "string" ? token : await token();
        if (bearer)
            request.headers = { ...request.headers, authorization: `Bearer ${bearer}` };
        const deadline = performance.now() + (patience.timeoutMs ?? 60_000);
        for (let attempt = 0;; attempt++) {
            const limit = Math.ceil(Math.min(Math.max(deadline - performance.now(), 1), REQUEST_LIMIT_MS));
            const { response, body } = await this.#send(route, request, limit, patience.signal);
            const isBusy = response && (response.status >= 500 || [408, 429].includes(response.status));
            if (response && !isBusy && body?.status !== "pending") {
                if (response.ok && body)
                    return { body: body };
                const { status } = response;
                return { problem: { status, code: "unexpected", detail: `HTTP ${status} is not a gateway's answer`, ...body } };
            }
            // At random within a range, so that a crowd does not come back in one instant.
            const asked = Number(response?.headers.get("retry-after")) * 1000 || 0;
            const wait = asked + Math.random() * Math.min(250 * 2 ** attempt, LONGEST_PAUSE_MS);
            if (performance.now() + wait >= deadline)
                return undefined;
            patience.onWait?.(isBusy ? "busy" : response ? "pending" : "offline");
            await pause(wait, patience.signal);
        }
    }
    /** Gives no response if the network failed. */
    async #send(route, request, limitMs, stop) {
        const signal = AbortSignal.any([AbortSignal.timeout(limitMs), ...(stop ? [stop] : [])]);
        try {
            const url = `${this.#options.url.replace(/\/$/, "")}/v1/${route}`;
            const response = await fetch(url, { ...request, signal, cache: "no-cache" });
            this.#hear(response.headers.get("date") ?? "");
            return {
                response,
                body: response.headers.get("content-type")?.includes("json") ? await response.json() : undefined,
            };
        }
        catch {
            stop?.throwIfAborted();
            return {};
        }
    }
    #hear(serverTime) {
        const offset = Date.parse(serverTime) - performance.now();
        if (offset > (this.#offset ?? Number.NEGATIVE_INFINITY))
            this.#offset = offset;
    }
}
function path(parts, ...ids) {
    return String.raw(parts, ...ids.map(encodeURIComponent));
}
function pause(milliseconds, signal) {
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
