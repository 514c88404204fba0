import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, test } from "node:test";

import { look, startStage } from "./stage.js";

const PHONE = { width: 360, height: 740 };
const MARKUP = '<img src=x onerror="alert(1)">민지';

let stage;
before(async () => {
  stage = await startStage();
});
after(() => stage.stop());

async function signedIn(t, view, viewport) {
  const page = await stage.open(t, `/console#${view}`, viewport);
  await page.getByLabel("Key").waitFor();
  await page.keyboard.type(stage.key);
  await page.keyboard.press("Enter");
  await page.getByRole("navigation").waitFor();
  return page;
}

test("a shopper claims a coupon, and the curl line on the page redeems it", async (t) => {
  const page = await stage.open(t, "/shop");

  await page.getByRole("button", { name: "Claim my coupon" }).click();

  await page.getByText("You won!").waitFor();
  await page.getByText("(issued)").waitFor();
  await look(page, "shop");
  assert.equal(JSON.parse(await stage.shell(await page.locator("#curl").textContent())).discount, 1498);
  await page.getByText("(redeemed)").waitFor();
});

test("a shopper holds seats against a timer, and another sees them taken", async (t) => {
  const [kim, lee] = [await stage.open(t, "/shop", PHONE), await stage.open(t, "/shop")];
  const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

  for (const name of ["B1", "B2", "Hold these seats"]) await press(kim, name);

  await kim.getByText(/6:\d\d to pay/).waitFor();
  await lee.getByRole("button", { name: "B2", exact: true, disabled: true }).waitFor();
  await kim.reload();
  await kim.getByText(/to pay/).waitFor();
  await look(kim, "shop-phone");
  await press(kim, "Let them go");
  for (const name of ["B2", "Hold these seats"]) await press(lee, name);
  await lee.getByText("They are yours").waitFor();
});

test("a wrong key is refused by name", async (t) => {
  const page = await stage.open(t, "/console/");

  await page.getByLabel("Key").fill("wrong");
  await page.keyboard.press("Enter");

  await page.getByRole("alert").getByText("unknown or revoked").waitFor();
});

test("an operator creates, watches and steers a campaign by keyboard", async (t) => {
  const page = await signedIn(t, "campaigns");
  const figure = (name, value) =>
    page
      .locator("dl div")
      .filter({ hasText: `${name}${value}` })
      .waitFor();
  await page.getByText("New campaign").waitFor();

  for (const key of ["Tab", "Enter", "Tab"]) await page.keyboard.press(key);
  for (const text of ["spring", "봄맞이 쿠폰", "50"])
    await page.keyboard.type(text).then(() => page.keyboard.press("Tab"));
  await page.keyboard.press("Enter");

  await page.getByRole("heading", { name: "봄맞이 쿠폰" }).waitFor();
  await stage.api("POST", "campaigns/spring/claims", { user_id: "kim" });
  await page.locator("figure").filter({ hasText: "Remaining49" }).waitFor();
  await page.getByRole("button", { name: "Pause" }).press("Enter");
  await figure("State", "paused");
  await page.getByLabel("New quantity").fill("60");
  await page.keyboard.press("Enter");
  await figure("Quantity", "60");
  page.once("dialog", (dialog) => dialog.dismiss());
  await page.getByRole("button", { name: "Cancel" }).press("Enter");
  page.once("dialog", (dialog) => dialog.accept());
  await page.getByRole("button", { name: "Close" }).press("Enter");
  await figure("State", "closed");
  await look(page, "campaign");
});

test("every view fits a phone and shows users' text as text", async (t) => {
  const receiver = createServer((_, response) => response.end());
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  t.after(() => receiver.close().closeAllConnections());
  const webhook = await stage.api("POST", "webhooks", {
    url: `http://127.0.0.1:${receiver.address().port}`,
    events: ["coupon.issued"],
  });
  await stage.api("POST", "campaigns", { id: "odd", name: MARKUP, quantity: 9 });
  await stage.api("POST", "inventories", { id: "odd", items: [{ id: MARKUP }, { id: "A1" }] });
  await stage.api("POST", "inventories/odd/holds", { user_id: MARKUP, items: [{ id: MARKUP }] });
  await stage.api("PUT", "campaigns/odd/grants/sorry", { user_ids: ["a"] });
  const { coupon } = await stage.api("POST", "campaigns/odd/claims", { user_id: MARKUP });
  const page = await signedIn(t, "campaigns", PHONE);
  const sees = async (name, text) => {
    await page.getByText(text).first().waitFor();
    assert.equal(await page.locator("img").count(), 0);
    await look(page, `phone-${name}`);
  };
  const follow = (name) => page.getByRole("link", { name, exact: true }).first().click();

  await sees("campaigns", MARKUP);
  await follow("odd");
  await page.getByText("done", { exact: true }).waitFor();
  await page.getByRole("button", { name: "Results" }).click();
  await sees("campaign", "Results of sorry");
  await follow(coupon.code);
  await sees("coupon", "Revoke it");
  await follow(MARKUP);
  await sees("user", `${MARKUP} × 1`);
  for (const name of ["Inventories", "odd"]) await follow(name);
  await page.locator("li.taken").getByText(MARKUP).waitFor();
  await sees("seats", "A1");
  for (const name of ["Webhooks", webhook.id]) await follow(name);
  await sees("deliveries", "delivered");
  await follow("Health");
  await page.getByRole("button", { name: "Run the audit" }).click();
  await sees("health", /\d+ of \d+ agree/);
  await follow("Sign out");
  await page.getByLabel("Key").waitFor();
});
