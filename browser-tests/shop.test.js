// The example shop on a phone, with double taps, lost answers and reloads.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";

import { button, follow, look, loseAnswer, PHONE, press, see, startStage } from "./stage.js";

let stage;
before(async () => {
  stage = await startStage();
});
after(() => stage.stop());

const visit = (t, tab, options) => stage.open(t, `/shop#${tab}`, { viewport: PHONE, ...options });
const userOf = (page) => page.locator("footer code").textContent();
const holdsOf = async (page) =>
  (await stage.api("GET", `users/${await userOf(page)}/holds`)).data.map(({ state }) => state);

async function type(page, code) {
  await page.getByLabel("Have a code?").fill(code);
  await press(page, "Add");
}

// Most of their time goes to waiting for a queue or a draw.
describe("the shop", { concurrency: 3 }, () => {
  test("a draw shows the entry, and then the result that the server has", async (t) => {
    const page = await visit(t, "drops", { colorScheme: "dark" });
    await press(page, "Enter the draw");
    await see(page, "You are in");
    await page.reload();
    await see(page, "You are in");
    await look(page, "shop-draw");

    await button(page, "Enter the next draw").waitFor({ timeout: 120_000 });
    const { data } = await stage.api("GET", `users/${await userOf(page)}/coupons`);
    await see(page, data.length === 1 ? "You won!" : "You were not drawn");
  });

  test("a place in the queue outlasts a reload, and ends in a coupon", async (t) => {
    const page = await visit(t, "drops");
    await button(page, "Join the queue").waitFor();
    await stage.api("POST", "queues/example-queue/pause");
    await press(page, "Join the queue");
    await see(page, "on hold for a moment");
    const ahead = await page.locator(".place strong").textContent();
    await page.reload();
    assert.equal(await page.locator(".place strong").textContent(), ahead);
    await look(page, "shop-queue");

    await stage.api("POST", "queues/example-queue/resume");
    await press(page, "Get my coupon");
    await see(page, "You won!");
  });

  test("coupons are won, typed and spent once, through a declined card and a lost answer", async (t) => {
    const page = await visit(t, "coupons");
    await see(page, "Up to $12, on orders of $30 or more");
    await look(page, "shop-rounds");
    await button(page, "Get 20% off").dblclick();
    await type(page, "nonsense");
    await see(page, "We do not know that code");
    await type(page, " example ");
    await see(page, "Free shipping");
    assert.equal(await page.getByText("We do not know that code").count(), 0);
    await look(page, "shop-wallet");

    await follow(page, "Cart");
    await page.getByLabel("card is declined").check();
    await look(page, "shop-cart");
    await press(page, /^Pay \$/);
    await see(page, "Your card was declined");
    await page.getByLabel("card is declined").uncheck();
    const { lost } = await loseAnswer(page, "PUT", "**/shop/orders/*");
    await press(page, "Pay $66.50");
    await lost;
    await page.reload();
    await see(page, "You paid $66.50, and saved $17");

    await follow(page, "Coupons");
    await see(page, "Used");
    assert.equal(await page.getByText("You won!").count(), 0);
    const { data } = await stage.api("GET", `users/${await userOf(page)}/coupons`);
    assert.deepEqual(
      data.map(({ state }) => state),
      ["redeemed", "redeemed"],
    );
  });

  test("a double tap holds seats once, another shopper is told, and paid seats stay paid", async (t) => {
    const [kim, lee] = [
      await visit(t, "tickets"),
      await visit(t, "tickets", { viewport: { width: 1600, height: 900 } }),
    ];
    await press(lee, "A3");
    assert.ok((await button(kim, "A1").boundingBox()).width >= 44);

    await button(kim, "Best seats").dblclick({ delay: 150 });
    await see(kim, "We are holding A3 and A4");
    await see(lee, "Somebody else has just taken A3");
    await look(kim, "shop-seats");
    await look(lee, "shop-desk");
    assert.deepEqual(await holdsOf(kim), ["held"]);

    await loseAnswer(kim, "PUT", "**/payment");
    await press(kim, "Pay $90");
    await see(kim, "You have paid for A3 and A4");
    assert.equal(await kim.getByText("not heard back").count(), 0);
    await kim.reload();
    await see(kim, "You have paid for A3 and A4");
  });

  test("seats are picked by keyboard, one Tab from the button, and a lost answer strands no hold", async (t) => {
    const page = await visit(t, "tickets");
    await button(page, "G1").focus();
    for (const key of ["ArrowDown", "Space", "ArrowRight", "Space", "Tab"]) await page.keyboard.press(key);
    const { lost } = await loseAnswer(page, "POST", "**/holds");
    await page.keyboard.press("Enter");
    await lost;
    await page.reload();

    await see(page, "We are holding H1 and H2");
    await press(page, "Give up");
    await button(page, "Best seats").waitFor();
    assert.deepEqual(await holdsOf(page), ["released"]);
  });

  test("a returned record is offered to the first on the waiting list", async (t) => {
    const page = await visit(t, "tickets");
    await press(page, "Join the waiting list");
    await see(page, "You are number 1");
    await press(page, "Pretend that one is returned");
    await press(page, "Pay $32");
    await see(page, "You have paid for your copy");
  });

  test("a failed sign-in is tried again, and a slow server is owned up to", async (t) => {
    const page = await visit(t, "coupons", { prepare: (page) => page.route("**/session", (route) => route.abort()) });
    await see(page, "We cannot reach the shop");
    await page.unrouteAll();
    await see(page, "Pick one coupon");

    await page.route("**/v1/**", () => {});
    await see(page, "Reconnecting");
  });
});

test("a paused campaign offers no button", async (t) => {
  const page = await visit(t, "coupons");
  await button(page, "Get 10% off").waitFor();

  await stage.api("POST", "campaigns/example-rounds/pause");

  await see(page, "This is on hold");
  assert.equal(await button(page, /^Get/).count(), 0);
});
