import "../common/theme.css";
import "./style.css";
import { type ComponentType, render } from "preact";
import { Icon, type IconName } from "../common/icon.js";
import { Store, useStore } from "../common/store.js";
import { becomeAnotherGuest, type Catalog, guest, signIn } from "./back-end.js";
import { Cart } from "./cart.js";
import { Draw } from "./draw.js";
import { Note } from "./parts.js";
import { Queue } from "./queue.js";
import { Rounds } from "./rounds.js";
import { Seats } from "./seats.js";
import { WaitingList } from "./waiting-list.js";
import { Wallet } from "./wallet.js";

const SIGN_IN_AGAIN_MS = 2000;

const TABS: { name: string; icon: IconName; offers: ComponentType<Catalog>[] }[] = [
  { name: "Coupons", icon: "coupon", offers: [Rounds, Wallet] },
  { name: "Drops", icon: "star", offers: [Queue, Draw] },
  { name: "Tickets", icon: "seat", offers: [Seats, WaitingList] },
  { name: "Cart", icon: "bag", offers: [Cart] },
];
const hashOf = (tab: { name: string }) => `#${tab.name.toLowerCase()}`;

const hash = new Store(location.hash);
addEventListener("hashchange", () => {
  hash.set(location.hash);
  scrollTo(0, 0);
});

const isUnreachable = new Store(false);
function keepSigningIn(): void {
  signIn().catch(() => {
    isUnreachable.set(true);
    setTimeout(keepSigningIn, SIGN_IN_AGAIN_MS);
  });
}

function Shop() {
  const [session, asked, isAway] = [useStore(guest), useStore(hash), useStore(isUnreachable)];
  const current = TABS.find((tab) => hashOf(tab) === asked) ?? TABS[0];
  return (
    <>
      <header class="top">
        <h1>
          <img src="shop/icon.svg" alt="" width={30} height={30} /> Example Coffee
        </h1>
        <nav aria-label="Shop">
          {TABS.map((tab) => (
            <a key={tab.name} href={hashOf(tab)} aria-current={tab === current && "page"}>
              <Icon name={tab.icon} size={22} />
              {tab.name}
            </a>
          ))}
        </nav>
      </header>
      <main key={`${session?.user} ${current?.name}`}>
        {session ? (
          current?.offers.map((Offer, place) => <Offer key={place} {...session.catalog} />)
        ) : (
          <div role="status">
            <Note tone={isAway ? "warn" : "plain"}>
              {isAway ? "We cannot reach the shop, and keep trying." : "Opening the shop…"}
            </Note>
          </div>
        )}
      </main>
      <footer class="soft">
        <p>An example for Firstcome. Nothing is sold, and no card is charged.</p>
        {session && (
          <p>
            You are <code>{session.user}</code>.{" "}
            <button type="button" onClick={becomeAnotherGuest}>
              Be somebody else
            </button>
          </p>
        )}
      </footer>
    </>
  );
}

keepSigningIn();
render(<Shop />, document.body);
