// What a marketer, a support agent and an operator do in the console, also when things go wrong.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { after, before, test } from "node:test";

import { seats } from "./sale.js";
import { button, fill, follow, look, loseAnswer, press, see, startStage } from "./stage.js";

let stage;
before(async () => {
  stage = await startStage();
});
after(() => stage.stop());

const campaign = (id, terms) => stage.api("POST", "campaigns", { id, name: id, quantity: 100, ...terms });
const read = (id) => stage.api("GET", `campaigns/${id}`);
const claim = async (id, user_id) => (await stage.api("POST", `campaigns/${id}/claims`, { user_id })).coupon.code;
const confirm = (page, name) => press(page.getByRole("dialog"), name);
const attach = (page, content) =>
  page.getByLabel("CSV file").setInputFiles({ name: "a.csv", mimeType: "text/csv", buffer: Buffer.from(content) });

async function search(page, text) {
  await page.getByRole("search").getByRole("searchbox").fill(text);
  await page.keyboard.press("Enter");
}

test("a key in Hangul or a wrong one is refused in words, and a revoked one is signed out", async (t) => {
  const page = await stage.open(t, "/console/");
  for (const [key, words] of [
    ["비밀", "another language"],
    ["wrong", "unknown, or has been revoked"],
  ]) {
    await fill(page, { Key: key });
    await press(page, "Sign in");
    await see(page, words);
  }
  await look(page, "sign-in");
  assert.ok(!(await page.evaluate(() => JSON.stringify(sessionStorage))).includes("wrong"));

  const { id, key } = await stage.api("POST", "keys", { role: "read", name: "Finance" });
  await fill(page, { Key: key });
  await press(page, "Sign in");
  await see(page, "Finance");
  await stage.api("DELETE", `keys/${id}`);
  await see(page, "no longer accepted");
});

test("a sale week is typed in dollars, said back with its cost, and outlasts a reload and a lost answer", async (t) => {
  const page = await stage.signIn(t, "new-campaign");
  await page.getByLabel("In rounds").check();
  await page.getByLabel("several tiers").check();
  await fill(page, {
    Name: "Spring week",
    "Coupons in all": "14,000",
    "Rounds open at": "9:00, 20:00",
    Currency: "USD",
  });
  await fill(page, { "Time zone": "America/New_York", Opens: "2040-03-08T00:00", Closes: "2040-03-15T00:00" });
  await fill(page, { "Coupons in each round": "100", Discount: "amount", "Amount off": "3,50" });
  await press(page, "Review");
  await see(page, "Write an amount of USD");
  await fill(page, { "Amount off": "3" });
  await press(page, "Add a tier");
  await fill(page, { "Tier name": "반값", "Coupons in each round": "10", "Percent off": "50" });
  await press(page, "Review");
  await see(page, "Nothing limits what it can cost");

  await page.reload();
  await fill(page, { "Up to": "40.5" });
  await press(page, "Review");
  await see(page, "It can cost at most $9,870");
  await see(page, "1,540 coupons in 14 rounds");
  await see(page, "Mar 8, 2040, 09:00 EST");
  await look(page, "review");
  await loseAnswer(page, "POST", "**/v1/campaigns");
  await button(page, "Create the campaign").dblclick();

  await see(page, "The campaign is created. It is saved");
  await see(page, "50% off, up to $40.50");
  const { tiers, opens_at, closes_at, per_user_limit } = await read("spring-week");
  assert.deepEqual([tiers[0].discount.amount, tiers[1].discount.max_amount, per_user_limit], [300, 4050, null]);
  assert.deepEqual([opens_at, closes_at], ["2040-03-08T05:00:00Z", "2040-03-15T04:00:00Z"]);
});

test("an edit sends only what was touched, a double tap pauses once, and an end says how many it affects", async (t) => {
  await campaign("steered", { discount: { percent: 7.5 }, valid_until: "2040-01-01T12:34:56Z" });
  await Promise.all(["kim", "lee"].map((user) => claim("steered", user)));
  const page = await stage.signIn(t, "campaigns/steered/edit");
  await fill(page, { "Coupons in all": "150" });
  await stage.api("PATCH", "campaigns/steered", { name: "Renamed meanwhile" });
  await page.keyboard.press("Enter");
  await see(page, "Quantity: 100 → 150");
  await press(page, "Save the changes");
  await see(page, "of 150");
  const { name, valid_until } = await read("steered");
  assert.deepEqual([name, valid_until], ["Renamed meanwhile", "2040-01-01T12:34:56Z"]);

  await button(page, "Pause").dblclick({ delay: 100 });
  await button(page, "Resume").and(page.locator("[aria-disabled=false]")).waitFor();
  assert.equal((await read("steered")).state, "paused");

  await press(page, "Cancel and revoke");
  await see(page, "up to 2 coupons");
  await confirm(page, "Cancel the campaign");
  await see(page, "The campaign is cancelled.");
  await button(page, /Resume|Pause|Close|Cancel and/)
    .first()
    .waitFor({ state: "detached" });
});

test("a percentage that has had claims can be given a budget", async (t) => {
  await campaign("unbounded", { discount: { percent: 10 } });
  await claim("unbounded", "kim");
  const page = await stage.signIn(t, "campaigns/unbounded/edit");
  await page.getByLabel("Currency").selectOption("USD");
  await fill(page, { Budget: "50" });
  await press(page, "Review");
  await press(page, "Save the changes");
  await see(page, "The campaign is changed.");
  const { budget, discount } = await read("unbounded");
  assert.deepEqual([budget.amount, budget.currency, discount], [5000, "USD", { percent: 10 }]);
});

test("a copy keeps every term, also those that the form cannot type", async (t) => {
  const odd = {
    eligible: { city: ["Seoul, KR", 'the "Bay"'] },
    applies_to: { tags: ["a,b"] },
    valid_until: "2040-12-01T12:00:00Z",
  };
  const times = { time_zone: "America/New_York", opens_at: "2040-02-01T15:00:00Z", closes_at: "2040-02-15T15:00:00Z" };
  const { id, name, created_at, ...terms } = await campaign("original", {
    ...odd,
    ...times,
    discount: { amount: 896, currency: "USD" },
  });
  const page = await stage.signIn(t, "campaigns/original");

  await follow(page, "Copy");
  await fill(page, { Closes: "2020-01-01T00:00" });
  await press(page, "Review");
  await see(page, "This time has passed.");
  await fill(page, { Closes: "2040-02-15T10:00" });
  await press(page, "Review");
  await press(page, "Create the campaign");

  await see(page, "The campaign is created.");
  assert.partialDeepStrictEqual(await read("original-copy"), terms);
});

test("a report is exported in the currency's own units", async (t) => {
  await campaign("reported", { discount: { amount: 896, currency: "USD" } });
  const order = { order_id: "r1", user_id: "kim", amount: 5000, currency: "USD" };
  await stage.api("POST", `coupons/${await claim("reported", "kim")}/redeem`, order);
  const page = await stage.signIn(t, "campaigns/reported?tab=report");

  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export CSV")]);

  assert.match(readFileSync(await download.path(), "utf8"), /,1,0,8\.96,USD\r\n$/);
});

test("a webhook whose answer was lost is not made twice, and Escape loses no secret", async (t) => {
  const page = await stage.signIn(t, "webhooks");
  await press(page, "New webhook");
  await fill(page, { Address: `${stage.url}/hooks` });
  await page.getByLabel("queue.paused").check();
  await loseAnswer(page, "POST", "**/v1/webhooks");
  await confirm(page, "Create the webhook");
  await see(page, "may have taken effect");
  await confirm(page, "Create the webhook");
  await see(page, "This webhook exists.");
  await confirm(page, "Not now");

  await page
    .getByRole("main")
    .getByRole("link", { name: /\/hooks/ })
    .click();
  await press(page, "New secret");
  await confirm(page, "Replace it");
  await see(page, "Copy it now");
  await page.keyboard.press("Escape");
  await confirm(page, "I have copied it");
  assert.equal((await stage.api("GET", "webhooks")).data.length, 1);
});

test("files are previewed, their columns chosen, and nothing is stored before that", async (t) => {
  await campaign("sorry", { codes: { source: "pool" } });
  const page = await stage.signIn(t, "campaigns/sorry?tab=codes");
  await see(page, "No codes");
  await press(page, "Upload codes");
  await attach(page, "Vouchers\r\n\r\nBatch;Voucher\r\nA;V-1\r\nA;V-2\r\nA;V-3\r\n");
  await fill(page, { "Column of codes": "Voucher" });
  await confirm(page, "Add the codes");
  await see(page, "3 codes, 3 unused");

  await follow(page, "Grants");
  await press(page, "New grant");
  await attach(page, Buffer.from("c0ccb8a72cbec6c0ccb5f00ab9cec1f62c75310ab9cec1f62c75320ab9cec1f62c75310a", "hex"));
  await fill(page, { Encoding: "cp949", "Name of this grant": "march" });
  await see(page, "민지");
  await fill(page, { "Column of users": "아이디" });
  await look(page, "file");
  await confirm(page, "Review");
  await see(page, "2 users will get a coupon");
  assert.deepEqual((await stage.api("GET", "campaigns/sorry/grants")).data, []);
  await confirm(page, "Give the coupons");
  await follow(page, "march");
  await page.getByRole("row", { name: "u2 Granted" }).waitFor();

  await follow(page, "Coupons");
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export CSV")]);
  assert.match(readFileSync(await download.path(), "utf8"), /^\uFEFFcode,.*\r\n(V-\d,sorry,u[12],.*\r\n){2}$/);
});

test("coupons are imported from a file with other headings, and a bad row is named", async (t) => {
  await campaign("legacy", { codes: { source: "import" }, time_zone: "Asia/Seoul" });
  const page = await stage.signIn(t, "campaigns/legacy?tab=imports");
  await press(page, "Import coupons");
  const send = async (expiry) => {
    await attach(page, `Voucher,Member,Expiry,Status\nOLD-1,kim,2040-03-31,used\nOLD-2,lee,${expiry},active\n`);
    await see(page, expiry);
    await fill(page, {
      "Name of this import": "monday",
      "Column of codes": "Voucher",
      "Column of users": "Member",
      Expiry: "Expiry",
      State: "Status",
    });
    await confirm(page, "Review");
  };
  await send("soon");
  await see(page, "Line 3");
  await send("2040-04-01");
  await confirm(page, "Import");
  await see(page, "New coupons: 2");
  const { state, expires_at } = await stage.api("GET", "coupons/OLD-1");
  assert.deepEqual([state, expires_at], ["redeemed", "2040-03-31T15:00:00Z"]);
});

test("support finds a code, corrects it and blocks its user, and each role sees only its own buttons", async (t) => {
  await campaign("helped", { discount: { amount: 300, currency: "USD" } });
  const code = await claim("helped", "park/1");
  const as = async (role, view) => stage.signIn(t, view, { bearer: (await stage.api("POST", "keys", { role })).key });
  const buttons = (page) => page.getByRole("main").getByRole("button").allTextContents();
  const page = await as("support", "");

  await search(page, code.toLowerCase());
  await see(page, "The whole order.");
  assert.deepEqual(await buttons(page), ["Revoke"]);
  await press(page, "Revoke");
  await fill(page, { Reason: "A chargeback" });
  await confirm(page, "Revoke");
  await see(page, "“A chargeback”");
  await follow(page, "park/1");
  await press(page, "Block");
  await confirm(page, "Block");
  await see(page, "This user is blocked");
  await search(page, "newcomer");
  await see(page, "Nothing was found");
  await claim("helped", "newcomer");
  await search(page, "newcomer");
  await page.getByRole("heading", { name: "newcomer", exact: true }).waitFor();

  const reader = await as("read", "campaigns/helped");
  await see(reader, "Terms");
  assert.deepEqual(await buttons(reader), []);
  assert.equal(await reader.getByRole("link", { name: /Keys|Webhooks|Edit|Timeline/ }).count(), 0);
});

test("a list keeps its filter, page, scroll and focus through a refresh, Back and a reload", async (t) => {
  await Promise.all(Array.from({ length: 50 }, (_, number) => campaign(`many-${number + 10}`)));
  const page = await stage.signIn(t, "campaigns");
  await page.getByLabel("Filter by name").fill("MANY");
  await page.keyboard.press("Enter");
  await page.getByRole("row").nth(1).getByText("many-10").waitFor();
  await follow(page, "Next");
  const last = page.getByRole("link", { name: "many-59" });
  await last.focus();
  await claim("many-59", "kim");
  await see(page, "1 of 100");
  const scrolled = await page.evaluate(() => scrollY);
  assert.ok(scrolled > 0);

  await page.keyboard.press("Enter");
  await see(page, "Terms");
  await page.goBack();
  await page.waitForFunction((y) => scrollY === y, scrolled);
  await page.reload();
  await last.waitFor();
  assert.equal(await page.getByLabel("Filter by name").inputValue(), "MANY");
});

test("a hall of 50,000 is made from a file, drawn whole, and steered by keyboard", async (t) => {
  const plan = seats([..."ABCDEFGHIJKLMNOPQRST"], 50, 50).map((seat) => Object.values(seat).join());
  const page = await stage.signIn(t, "new-inventory");
  await attach(page, `id,section,row,Seat No\n${plan.join("\n")}\n`);
  await see(page, "A-1-5");
  await fill(page, { Id: "stadium", Number: "Seat No" });
  await press(page, "Review");
  await see(page, "50,000 items");
  await press(page, "Create the inventory");
  await see(page, "Free 50,000");

  await stage.api("POST", "inventories/stadium/holds", { user_id: "kim", items: [{ id: "A-2-2" }] });
  await press(page, "Box office");
  await page.getByLabel("Sell", { exact: true }).check();
  await fill(page, { "For the user": "lee", "Order number": "o", "In the section": "T" });
  await confirm(page, "Do it");
  await see(page, "Sold, in order o");
  await page.goBack();
  await see(page, "Sold 1");
  await look(page, "stadium");
  await page.getByRole("application").focus();
  for (const [key, seat] of [
    ["ArrowRight", "A-1-1: Free"],
    ["ArrowRight", "A-1-2: Free"],
    ["ArrowDown", "A-2-2: Held"],
  ]) {
    await page.keyboard.press(key);
    await see(page, seat);
  }

  await follow(page, "Items");
  await press(page, "Add an item");
  await fill(page, { "Its id": "A-1-l", Units: "1" });
  await confirm(page, "Review");
  await see(page, "This adds A-1-l as a new item");
});

test("a gateway that hangs turns the light red and greys the figures", async (t) => {
  await campaign("hung");
  const page = await stage.signIn(t, "campaigns/hung");
  await see(page, "Terms");

  await page.route(/\/v1\/|readyz/, () => {});

  await see(page, "Out of date");
  await page.locator(".light.bad").waitFor();
  await look(page, "stale");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await page.locator(".stale, .light.bad").first().waitFor({ state: "detached" });
});

test("with Redis away, the first page says so, and a pause that took effect is not called a failure", async (t) => {
  await campaign("outage");
  const page = await stage.signIn(t, "campaigns/outage");
  await see(page, "Terms");

  await stage.withoutRedis(async () => {
    await press(page, "Pause");
    await see(page, "The campaign is paused. It is saved");
    await follow(page, "Overview");
    await see(page, "Claims are turned away until it is back");
    await look(page, "outage");
  });

  assert.equal((await read("outage")).state, "paused");
});
