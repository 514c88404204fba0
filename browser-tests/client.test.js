// The client in a page of another origin, against a real gateway.

import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer, request as send } from "node:http";
import { after, before, test } from "node:test";

import { startStage } from "./stage.js";

const compiled = (file) => readFileSync(new URL(`../client/dist${file}`, import.meta.url));

const servers = [];
async function serve(answer) {
  const server = createServer(answer);
  await once(server.listen(0, "127.0.0.1"), "listening");
  servers.push(server);
  return `http://127.0.0.1:${server.address().port}`;
}

function site(request, response) {
  const isScript = request.url.endsWith(".js");
  response
    .setHeader("content-type", isScript ? "text/javascript" : "text/html")
    .end(isScript ? compiled(request.url) : "");
}

let stage;
let shop;
before(async () => {
  shop = await serve(site);
  stage = await startStage(["--cors-origins", shop]);
});
after(async () => {
  for (const server of servers) server.close().closeAllConnections();
  await stage.stop();
});

const inSeconds = (seconds) => new Date(Date.now() + seconds * 1000);
const campaign = (id, fields) =>
  stage.api("POST", "campaigns", { id, name: id, quantity: 9, access: "users", ...fields });
const admitted = async (id) => (await stage.api("GET", `campaigns/${id}`)).admitted;

/** A page with `firstcome` in it, behind a link that notes each request and can keep a claim's answer back. */
async function visit(t, origin = shop) {
  const link = { requests: [], keepBack: undefined };
  const url = await serve((request, response) => {
    link.requests.push(`${request.method} ${request.url}`);
    const onward = send(stage.url + request.url, { method: request.method, headers: request.headers }, (answer) => {
      if (link.keepBack && request.method === "POST") return link.keepBack();
      answer.pipe(response.writeHead(answer.statusCode, answer.headers));
    });
    request.pipe(onward.on("error", () => response.destroy()));
  });
  const token = (await stage.shell(`${stage.program} token kim`)).trim();
  const page = await stage.browser.newPage();
  t.after(() => page.close());
  const load = async () => {
    await page.goto(origin);
    await page.evaluate(
      async (options) => {
        window.firstcome = new (await import("/firstcome.js")).Firstcome(options);
      },
      { url, token },
    );
  };
  await load();
  return { page, link, load };
}

test("a double tap takes one coupon, and another is a call of its own", async (t) => {
  await campaign("taps", { per_user_limit: 3 });
  const { page } = await visit(t);

  await page.evaluate(() => firstcome.claim("taps").then(() => firstcome.claim("taps")));
  assert.equal(await admitted("taps"), 1);

  await page.evaluate(() => firstcome.claimAnother("taps", 2).then(() => firstcome.claimAnother("taps", 2)));
  assert.equal(await admitted("taps"), 2);

  await campaign("single", {});
  const second = await page.evaluate(() => firstcome.claim("single").then(() => firstcome.claimAnother("single", 2)));
  assert.equal(second.code, "user_limit");
});

test("a claim that was not answered outlives a reload", async (t) => {
  await campaign("reload", { per_user_limit: 3 });
  const { page, link, load } = await visit(t);
  await new Promise((answered) => {
    link.keepBack = answered;
    page.evaluate(() => void firstcome.claim("reload"));
  });

  await load();
  link.keepBack = undefined;

  assert.equal((await page.evaluate(() => firstcome.claim("reload"))).outcome, "won");
  assert.equal(await admitted("reload"), 1);
});

test("a double tap makes one hold where a user may have several", async (t) => {
  const items = [{ id: "shoe", quantity: 9 }];
  await stage.api("POST", "inventories", { id: "shoes", access: "users", max_holds_per_user: 3, items });
  const { page } = await visit(t);
  const hold = async (options) =>
    (await page.evaluate((options) => firstcome.hold("shoes", [{ id: "shoe", quantity: 1 }], options), options)).hold
      .id;

  const first = await hold({});

  assert.equal(await hold({}), first);
  assert.notEqual(await hold({ key: "for a friend" }), first);
});

test("a countdown follows an opening that is moved, and a campaign that is cancelled", async (t) => {
  const { page } = await visit(t);
  const countWhile = async (id, change) => {
    await campaign(id, { opens_at: inSeconds(3600) });
    const start = (id) =>
      new Promise((ticked) => {
        window.counting = firstcome.untilOpen(id, ticked);
      });
    await page.evaluate(start, id);
    await change();
    return page.evaluate(() => window.counting);
  };

  const sooner = inSeconds(5);
  const moved = await countWhile("moved", () => stage.api("PATCH", "campaigns/moved", { opens_at: sooner }));
  assert.deepEqual([moved?.state, new Date() >= sooner], ["open", true]);
  const cancelled = await countWhile("cancelled", () => stage.api("POST", "campaigns/cancelled/cancel", {}));
  assert.equal(cancelled.state, "cancelled");
});

test("claims from another origin share one preflight, which is made before the opening", async (t) => {
  const { page, link } = await visit(t);
  await campaign("preflight", { opens_at: inSeconds(4) });
  const preflights = () => link.requests.filter((request) => request.startsWith("OPTIONS"));

  await page.evaluate(() => firstcome.untilOpen("preflight", () => {}));
  assert.deepEqual(preflights(), ["OPTIONS /v1/campaigns/preflight/claims"]);

  for (const _ of [1, 2, 3]) assert.equal((await page.evaluate(() => firstcome.claim("preflight"))).outcome, "won");
  assert.equal(preflights().length, 1);
});

test("an origin that is not allowed is told so after its first request", async (t) => {
  const origin = await serve(site);
  const { page, link } = await visit(t, origin);

  await assert.rejects(
    page.evaluate(() => firstcome.claim("any")),
    new RegExp(`add ${origin} to FIRSTCOME_CORS_ORIGINS`),
  );
  assert.equal(link.requests.length, 2);
});

test("a browser without the newer AbortSignal methods can claim", async (t) => {
  await campaign("safari", {});
  const { page } = await visit(t);

  const result = await page.evaluate(async () => {
    AbortSignal.any = AbortSignal.timeout = AbortSignal.prototype.throwIfAborted = undefined;
    const { signal } = new AbortController();
    await firstcome.untilOpen("safari", () => {}, signal);
    return firstcome.claim("safari", { signal });
  });

  assert.equal(result.outcome, "won");
});

test("a claim whose answer is lost until the next round takes nothing more", async (t) => {
  const [first, second] = [inSeconds(3), inSeconds(7)].map((time) => time.toISOString().slice(11, 19));
  const tiers = [{ id: "half", quantity: 5 }];
  await campaign("rounds", { time_zone: "UTC", rounds: { at: [first, second] }, tiers });
  const { page, link } = await visit(t);
  const claim = (timeoutMs) =>
    page.evaluate((timeoutMs) => firstcome.claim("rounds", { tier: "half", timeoutMs }), timeoutMs);
  const round = await page.evaluate(() => firstcome.untilNextRound("rounds", () => {}));

  link.keepBack = () => {};
  assert.deepEqual(await claim(1500), { outcome: "unknown" });
  link.keepBack = undefined;
  await page.evaluate(() => firstcome.untilNextRound("rounds", () => {}));

  assert.equal((await claim()).claim.round, round);
  assert.equal(await admitted("rounds"), 1);
  assert.notEqual((await claim()).claim.round, round);
  assert.equal(await admitted("rounds"), 2);
});

test("a round that was refused is not named again", async (t) => {
  await campaign("roundless");
  const { page } = await visit(t);
  await assert.rejects(page.evaluate(() => firstcome.claim("roundless", { round: "2030-01-01T00:00:01Z" })));
  assert.equal((await page.evaluate(() => firstcome.claim("roundless"))).outcome, "won");
});

test("a typed code wins, and a wrong one is a loss", async (t) => {
  await campaign("shared", { codes: { source: "shared", code: "SUMMER24" } });
  const { page } = await visit(t);

  assert.equal((await page.evaluate(() => firstcome.claimCode(" summer 24"))).claim.campaign, "shared");
  assert.equal((await page.evaluate(() => firstcome.claimCode("WINTER"))).code, "not_found");
});

test("a cart is quoted with the user's own token", async (t) => {
  await campaign("acme", { discount: { percent: 10 }, applies_to: { tags: ["acme"] } });
  const { page } = await visit(t);
  const { claim } = await page.evaluate(() => firstcome.claim("acme", { waitSeconds: 20 }));
  const lines = [
    { id: "shirt", amount: 30000, tags: ["acme"] },
    { id: "hat", amount: 5000 },
  ];

  const { best } = await page.evaluate((lines) => firstcome.quote({ currency: "KRW", lines }), lines);

  assert.deepEqual(best, { codes: [claim.coupon.code], discount: 3000, payable: 32000 });
  assert.deepEqual(await page.evaluate(() => firstcome.wallet("redeemed")), []);
});

test("a page waits in a queue, and its pass then gets the best seats or a place on the list", async (t) => {
  await stage.api("POST", "queues", {
    id: "concert",
    rate: 50,
    access: "users",
    opens_at: inSeconds(4),
    shuffle: true,
  });
  const items = [1, 2, 3].map((number) => ({ id: `A${number}`, row: "A", number }));
  await stage.api("POST", "inventories", { id: "planned", access: "users", queue: "concert", items });
  const { page } = await visit(t);
  const hold = () => page.evaluate(() => firstcome.hold("planned", { count: 3 }));
  assert.equal((await hold()).code, "no_pass");

  const places = await page.evaluate(async () => {
    const places = [];
    return [await firstcome.waitInQueue("concert", (place) => places.push(place)), ...places];
  });

  assert.equal(places[0].state, "admitted");
  assert.equal((await hold()).hold.items.length, 3);
  assert.equal((await page.evaluate(() => firstcome.joinWaitingList("planned", { count: 1 }))).entry.position, 1);
  await page.evaluate(() => firstcome.leaveWaitingList("planned"));
  assert.equal(await page.evaluate(() => firstcome.waitingEntry("planned")), null);
  assert.equal((await page.evaluate(() => firstcome.plan("planned"))).length, 3);
});

test("an entry in a draw is never called a win", async (t) => {
  await campaign("drawn", { admission: "draw", closes_at: inSeconds(600) });
  const { page } = await visit(t);

  assert.equal((await page.evaluate(() => firstcome.claim("drawn"))).outcome, "entered");
});
