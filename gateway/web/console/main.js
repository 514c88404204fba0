// Signs in, and shows the view that the address names.

/** @import { View } from "./dom.js" */
import { get, session } from "./api.js";
import { campaign } from "./campaign.js";
import { campaigns } from "./campaigns.js";
import { alarm, card, field, fill, form, h } from "./dom.js";
import { health } from "./health.js";
import { inventories, inventory } from "./inventories.js";
import { support } from "./support.js";
import { deliveries, webhooks } from "./webhooks.js";

/** @type {Map<string, View[]>} For each section its view, and the view of one thing in it. */
const SECTIONS = new Map([
  ["campaigns", [campaigns, campaign]],
  ["inventories", [inventories, inventory]],
  ["support", [support, support]],
  ["webhooks", [webhooks, deliveries]],
  ["health", [health, health]],
]);

const main = /** @type {HTMLElement} */ (document.querySelector("main"));
const nav = /** @type {HTMLElement} */ (document.querySelector("nav"));
let leaving = new AbortController();

/** @type {View} */
function signIn() {
  const key = field("Key", "key", { type: "password", required: true, autocomplete: "current-password" });
  const submit = form("Sign in", [key], async ({ key }) => {
    session.signIn(key.trim());
    await get("v1/campaigns?limit=1");
    await show();
  });
  return [
    card(
      "Sign in",
      h("p", { className: "quiet" }, "With the admin key or an API key. It is kept in this tab only."),
      submit,
    ),
  ];
}

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const [left, trouble] = [leaving.signal, alarm()];
  const [named, id = ""] = location.hash.slice(1).split("/");
  if (named === "sign-out") {
    session.signOut();
    return location.replace("#");
  }
  const section = SECTIONS.has(named) ? named : "campaigns";
  const view = session.key() ? (SECTIONS.get(section)?.[id ? 1 : 0] ?? campaigns) : signIn;
  nav.hidden = view === signIn;
  for (const tab of nav.querySelectorAll("a")) tab.ariaCurrent = tab.hash === `#${section}` ? "page" : null;

  fill(main, trouble.element);
  await trouble.guard(async () => {
    const children = await view(decodeURIComponent(id), left);
    if (!left.aborted) fill(main, ...children);
  });
  (view === signIn ? main.querySelector("input") : main)?.focus({ preventScroll: true });
}

addEventListener("hashchange", show);
show();
