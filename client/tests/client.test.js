// The client against a scripted server, for the answers that a sound gateway rarely gives.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { test } from "node:test";

import { Firstcome, FirstcomeError } from "../dist/firstcome.js";

const ACCEPTED = [202, { id: "c", status: "accepted" }];
const PENDING = [202, { id: "c", status: "pending" }];

/** Gives each answer in turn, and the last one from then on. `null` breaks the connection. */
async function scripted(t, answers, token = "t") {
  const requests = [];
  const scriptsStatus = answers.some((answer) => answer?.[1]?.server_time);
  const server = createServer((request, response) => {
    if (request.url.endsWith("/status") && !scriptsStatus) {
      return response.writeHead(200, { "content-type": "application/json" }).end('{"round":null}');
    }
    const answer = answers[Math.min(requests.length, answers.length - 1)];
    requests.push({ at: performance.now(), key: request.headers["idempotency-key"], ...request.headers });
    if (answer === null) return request.socket.destroy();
    const [status, body, headers] = answer;
    response.sendDate = false;
    response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close().closeAllConnections());
  return { requests, client: new Firstcome({ url: `http://127.0.0.1:${server.address().port}`, token }) };
}

test("a claim is repeated under one key through pending, 503 and a broken connection", async (t) => {
  const busy = [503, { code: "unavailable" }, { "retry-after": "1" }];
  const { client, requests } = await scripted(t, [PENDING, busy, null, ACCEPTED]);
  const waits = [];

  const result = await client.claim("spring", { onWait: (reason) => waits.push(reason) });

  assert.deepEqual(result, { outcome: "won", claim: ACCEPTED[1] });
  assert.deepEqual(waits, ["pending", "busy", "offline"]);
  assert.equal(new Set(requests.map((request) => request.key)).size, 1);
  assert.ok(requests[2].at - requests[1].at >= 999);
});

test("pending is never a win, and the next call goes on with the same key", async (t) => {
  const { client, requests } = await scripted(t, [[...PENDING, { "retry-after": "100" }], ACCEPTED]);

  assert.deepEqual(await client.claim("spring"), { outcome: "unknown" });
  assert.equal((await client.claim("spring")).outcome, "won");

  assert.equal(requests[0].key, requests[1].key);
});

test("a refusal is a result, and a wrong request or a stranger's 200 is an error", async (t) => {
  const problem = (status, code) => [status, { status, code, detail: code }];
  const portal = [200, "sign in", { "content-type": "text/html" }];
  const { client } = await scripted(t, [problem(409, "sold_out"), problem(401, "unauthorized"), portal]);

  assert.equal((await client.claim("spring")).code, "sold_out");
  await assert.rejects(client.claim("spring"), (error) => error.problem.code === "unauthorized");
  await assert.rejects(client.claim("spring"), FirstcomeError);
});

test("a countdown follows the server's clock, however wrong the device's is", async (t) => {
  const status = { server_time: "2001-01-01T00:00:00Z", opens_at: "2001-01-01T01:00:00Z" };
  const { client } = await scripted(t, [[200, status]]);
  const stop = new AbortController();

  const counting = client.untilOpen("spring", (seconds) => stop.abort(seconds), stop.signal);

  await assert.rejects(counting, (seconds) => seconds > 3500 && seconds <= 3601);
});

const EXPIRED = [401, { status: 401, code: "unauthorized", detail: "the token has expired" }];

test("a token that expires between repeats is renewed, once for each refusal", async (t) => {
  const asked = [];
  const token = (why) => `t${asked.push(why?.refused)}`;
  const { client, requests } = await scripted(t, [PENDING, EXPIRED, ACCEPTED, EXPIRED], token);

  assert.equal((await client.claim("spring")).outcome, "won");
  await assert.rejects(client.claim("spring"), FirstcomeError);

  assert.deepEqual(asked, [false, true, false, true]);
  assert.deepEqual(
    requests.map((request) => request.authorization.slice(-2)),
    ["t1", "t1", "t2", "t3", "t4"],
  );
});

test("a token that cannot be renewed leaves an unanswered claim unknown", async (t) => {
  const { client } = await scripted(t, [PENDING, EXPIRED]);

  assert.deepEqual(await client.claim("spring"), { outcome: "unknown" });
});

test("a countdown goes on through an outage of any length, and ends only on a fresh status", async (t) => {
  const start = Date.parse("2030-01-01T00:00:00Z");
  let [elapsed, isOver] = [0, false];
  const ticks = [];
  t.mock.timers.enable({ apis: ["setTimeout"] });
  t.mock.method(performance, "now", () => elapsed);
  t.mock.method(globalThis, "fetch", async () => {
    if (elapsed > 0 && elapsed < 200_000) throw new TypeError("offline");
    const times = { server_time: new Date(start + elapsed), opens_at: new Date(start + 150_000) };
    return Response.json({ state: elapsed < 150_000 ? "scheduled" : "open", ...times });
  });

  const counting = new Firstcome({ url: "http://gateway.invalid", token: "t" })
    .untilOpen("spring", (seconds) => ticks.push(seconds))
    .finally(() => (isOver = true));
  const outcome = assert.doesNotReject(counting);
  while (!isOver && elapsed < 300_000) {
    await new Promise(setImmediate);
    elapsed += 100;
    t.mock.timers.tick(100);
  }

  await outcome;
  assert.ok(elapsed >= 200_000 && elapsed < 210_000, `${elapsed}`);
  assert.ok(ticks.length >= 150 && ticks.at(-1) === 0, `${ticks}`);
});
