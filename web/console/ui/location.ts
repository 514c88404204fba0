// Where the console is. It is all in the URL's fragment, so every view and filter can be linked to and gone back to.

import { Store, useStore } from "../../common/store.js";

type Query = Record<string, string | undefined>;

function parse(): { path: string[]; query: URLSearchParams } {
  const [path = "", query] = location.hash.replace(/^#\/?/, "").split("?");
  // Unlike decodeURIComponent, this takes a link that was cut off in the middle of a letter.
  const decode = (part: string) => new URLSearchParams(`part=${part}`).get("part");
  return { path: path.split("/").map((part) => decode(part) || ""), query: new URLSearchParams(query) };
}

export const here = new Store(parse());

history.scrollRestoration = "manual";
addEventListener("scrollend", () => history.replaceState({ scrollY }, ""));
addEventListener("hashchange", () => here.set(parse()));

export function to(path: string[], query: Query = {}): string {
  const given = new URLSearchParams(Object.entries(query).flatMap(([name, value]) => (value ? [[name, value]] : [])));
  return `#/${path.map(encodeURIComponent).join("/")}${given.size > 0 ? `?${given}` : ""}`;
}

/** This page, with some of its filters changed. */
export function toHere(changes: Query): string {
  const { path, query } = here.get();
  return to(path, { ...Object.fromEntries(query), ...changes });
}

export function go(href: string): void {
  location.hash = href;
}

export function useParameter(name: string): string {
  return useStore(here).query.get(name) ?? "";
}
