// Every screen of the console, on a phone in the dark and on a wide screen in the light.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";

import { LONG_NAME, MARKUP, openSale } from "./sale.js";
import { look, PHONE, press, see, startStage } from "./stage.js";

const receiver = createServer((_, response) => response.writeHead(500).end());
let stage;
let sale;
before(async () => {
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  stage = await startStage();
  sale = await openSale(stage, `http://127.0.0.1:${receiver.address().port}`);
});
after(async () => {
  receiver.close().closeAllConnections();
  await stage.stop();
});

/** Each with something that it must show, and a button whose dialog is looked at too. */
const screens = () => ({
  overview: ["", "1 webhook is failing"],
  campaigns: ["campaigns", LONG_NAME],
  campaign: ["campaigns/spring", "15% off, up to ₩20,000, on orders of ₩30,000 or more.", "Cancel and revoke"],
  "campaign-week": ["campaigns/week", "Users whose grade is vip or gold, up to 3 coupons each"],
  report: ["campaigns/spring?tab=report", "Coupons by day"],
  rounds: ["campaigns/week?tab=rounds", "Half price: 0"],
  coupons: ["campaigns/odd?tab=coupons", "₩1,000 off", "Give one to a user"],
  codes: ["campaigns/flyers?tab=codes", "It has no codes left", "Upload codes"],
  grants: ["campaigns/app?tab=grants&grant=apology", "member-1000"],
  imports: ["campaigns/legacy?tab=imports", "Nothing has been imported."],
  draw: ["campaigns/sneakers?tab=draw", "Taking entries"],
  "new-campaign": ["new-campaign?like=week", "Tier 2"],
  "edit-campaign": ["campaigns/spring/edit", "can no longer change"],
  inventories: ["inventories", "concert"],
  "new-inventory": ["new-inventory", "What is for sale"],
  "seat-map": ["inventories/concert?item=Balcony-2-3", "Balcony, row 2, seat 3", "Edit"],
  items: ["inventories/concert?tab=items", "1층-1-1"],
  holds: ["inventories/concert?tab=holds&state=held", "minji"],
  "waiting-list": ["inventories/concert?tab=waiting", MARKUP],
  hold: [`holds/${sale.hold}`, "Held for another"],
  queues: ["queues", "door", "New queue"],
  queue: ["queues/door", "As users come."],
  search: ["search?text=s", "Results for"],
  user: ["users/minji", "Spent"],
  "blocked-user": [`users/${encodeURIComponent(MARKUP)}`, "This user is blocked"],
  blocked: ["blocked", MARKUP],
  coupon: [`coupons/${sale.code}`, "Partly refunded"],
  order: ["orders/A-1042", "linen-shirt × 1", "Refund"],
  changes: ["changes", "₩2,000,000"],
  webhooks: ["webhooks", "Failing", "New webhook"],
  webhook: [`webhooks/${sale.webhook}`, "HTTP 500"],
  keys: ["keys", "Helpdesk, evening shift", "New key"],
  health: ["health", "Every record could be processed."],
});

for (const [device, options] of Object.entries({
  phone: { viewport: PHONE, colorScheme: "dark" },
  desk: { viewport: { width: 1600, height: 900 } },
})) {
  test(`every screen fits a ${device}, passes axe, and shows users' text as text`, async (t) => {
    const page = await stage.signIn(t, "", options);
    for (const [name, [view, text, opener]] of Object.entries(screens())) {
      await page.goto(`${stage.url}/console#/${view}`);
      await see(page, text);
      await page.waitForFunction(() => !document.querySelector(".loading"));
      assert.equal(await page.locator("main img").count(), 0);
      await look(page, `${device}-${name}`);
      if (!opener) continue;
      await press(page, opener);
      await look(page, `${device}-${name}-dialog`);
      await page.keyboard.press("Escape");
    }
  });
}
