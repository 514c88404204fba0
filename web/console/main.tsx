import "../common/theme.css";
import "./styles/frame.css";
import "./styles/parts.css";
import "./styles/forms.css";
import "./styles/data.css";
import { QueryClientProvider } from "@tanstack/preact-query";
import { render } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Icon } from "../common/icon.js";
import { useStore } from "../common/store.js";
import { cache } from "./api/read.js";
import { may, session } from "./api/session.js";
import { QueryBox } from "./forms/query-box.js";
import { HealthLight } from "./health/findings.js";
import { Page, ROUTES } from "./pages.js";
import { Brand, SignIn } from "./sign-in.js";
import { Dialog } from "./ui/dialog.js";
import { inWords } from "./ui/format.js";
import { go, here, to } from "./ui/location.js";
import { readersZone, zonesWith } from "./ui/time.js";
import { Toast } from "./ui/toast.js";

function Sidebar({ current }: { current: string }) {
  const [key, zone] = [session.get(), readersZone.get()];
  const [isOpen, setOpen] = useState(false);
  useLayoutEffect(() => here.listen(() => setOpen(false)), []);
  const links = ROUTES.filter(({ needs = "read" }) => may(needs)).map(
    ({ path, menu }) =>
      menu && (
        <a key={path} href={to([path])} aria-current={path === current && "page"}>
          <Icon name={menu[1]} />
          {menu[0]}
        </a>
      ),
  );
  return (
    <nav class="sidebar" aria-label="Console">
      <div class="toolbar">
        <Brand />
        <button type="button" class="opener" aria-label="Menu" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
          <Icon name="menu" size={22} />
        </button>
      </div>
      <div class={isOpen ? "menu open" : "menu"}>
        {links}
        <div class="account">
          <label>
            Times in
            <select value={zone} onChange={({ currentTarget }) => readersZone.set(currentTarget.value)}>
              {zonesWith(zone).map((zone) => (
                <option key={zone}>{zone}</option>
              ))}
            </select>
          </label>
          <p>
            <strong>{key?.name ?? (key?.id === "admin" ? "The admin key" : "A key without a name")}</strong>{" "}
            {inWords(key?.role ?? "")}
          </p>
          <button type="button" onClick={() => session.set(null)}>
            Sign out
          </button>
        </div>
      </div>
    </nav>
  );
}

function Console() {
  const [{ path, query }, zone, main] = [useStore(here), useStore(readersZone), useRef<HTMLElement>(null)];
  const page = to(path);
  useLayoutEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, history.state?.scrollY ?? 0);
  }, [page]);
  function search(text: string): void {
    cache.invalidateQueries();
    go(to(["search"], { text }));
  }
  return (
    <div class="frame">
      <Sidebar current={path[0] ?? ""} />
      <div class="content">
        <header class="top">
          <search>
            <QueryBox
              label="Find a campaign, user, code, order or hold"
              value={query.get("text") ?? ""}
              onSubmit={search}
            />
          </search>
          <HealthLight />
        </header>
        <main ref={main} tabIndex={-1}>
          <div key={page + zone} class="stack">
            <Page path={path} />
          </div>
        </main>
      </div>
      <Dialog />
      <Toast />
    </div>
  );
}

function App() {
  return <QueryClientProvider client={cache}>{useStore(session) ? <Console /> : <SignIn />}</QueryClientProvider>;
}

render(<App />, document.body);
