import { Firstcome } from "./firstcome.js";
import { button, keepFresh, minutes, part } from "./page.js";
import { sellSeats } from "./seats.js";

/** @type {Record<string, string>} */
const REASONS = {
  sold_out: "Sorry, they are all gone.",
  paused: "Paused. Try again soon.",
  closed: "This drop has ended.",
  cancelled: "This drop was called off.",
};

addEventListener("unhandledrejection", ({ reason }) => {
  part("trouble").textContent = reason.message;
  if (reason.problem?.status === 401 || reason.problem?.status === 404) sessionStorage.removeItem("guest");
});

/** @returns {Promise<{user: string, token: string, campaign: string, inventory: string}>} */
async function signIn() {
  if (!sessionStorage.guest) {
    const response = await fetch("shop/session", { method: "POST" });
    if (!response.ok) throw new Error(await response.text());
    sessionStorage.guest = await response.text();
  }
  return JSON.parse(sessionStorage.guest);
}

const { user, token, campaign, inventory } = await signIn();
const firstcome = new Firstcome({ url: new URL(".", location.href).href, token });
part("user").textContent = user;

async function showWallet() {
  const coupons = await firstcome.wallet();
  const lines = coupons.map(({ code, state }) => `${code} (${state})`);
  // Redrawing the same text would undo a selection.
  if (lines.join("") === part("wallet").textContent) return;
  part("wallet").replaceChildren(
    ...lines.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
  );

  const unused = coupons.find((coupon) => coupon.state === "issued" && coupon.campaign === campaign);
  const order = JSON.stringify({ user_id: user, order_id: "order-1", amount: 9990, currency: "KRW" });
  part("redeem").hidden = !unused;
  part("curl").textContent = `curl $FIRSTCOME_URL/v1/coupons/${unused?.code}/redeem \\
  -H "Authorization: Bearer $FIRSTCOME_ADMIN_KEY" \\
  -d '${order}'`;
}

/** @param {string} news */
function tell(news) {
  part("claim-news").textContent = news;
}

button("claim").addEventListener("click", async () => {
  const result = await firstcome.claim(campaign, { waitSeconds: 5, onWait: () => tell("Hold on, we are checking…") });
  if (result.outcome === "won") tell("You won! It is in your wallet.");
  else if (result.outcome === "lost") tell(REASONS[result.code] ?? result.detail);
  else tell("We could not find out yet. Press again; that is safe.");
  await showWallet();
});

keepFresh(showWallet);
sellSeats(firstcome, inventory);
const { state } = await firstcome.untilOpen(campaign, (seconds) =>
  tell(seconds > 0 ? `Opens in ${minutes(seconds)}` : ""),
);
tell(REASONS[state] ?? "");
button("claim").disabled = false;
