// The shop's own server, which signs the shopper in and takes payments. All else goes straight to Firstcome.

import { Firstcome, FirstcomeError, formatMoney } from "@firstcome/client";
import { Store, saved } from "../common/store.js";

export interface Product {
  id: string;
  name: string;
  price: number;
}

export interface Catalog {
  currency: string;
  products: Product[];
  seatPrices: Record<string, number>;
  recordPrice: number;
  rounds: string;
  sharedCode: string;
  queue: string;
  queued: string;
  hall: string;
  records: string;
  record: string;
}

const TIMEOUT_MS = 15_000;
export const LOCALE = "en-US";

const token = saved(localStorage, "shop-token", "");
export const guest = new Store<{ user: string; catalog: Catalog } | undefined>(undefined);

/** It throws a `FirstcomeError` if it was refused, and anything else if the outcome is not known. */
export async function backEnd<T>(method: string, path: string, body?: object): Promise<T> {
  const response = await fetch(`shop/${path}`, {
    method,
    headers: { authorization: `Bearer ${token.get()}`, "content-type": "application/json" },
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  if (response.status >= 500) throw new Error(`the shop answered ${response.status}`);
  if (!response.ok) throw new FirstcomeError(await response.json());
  return response.json();
}

export async function signIn(): Promise<string> {
  const session = await backEnd<{ user: string; token: string; catalog: Catalog }>("POST", "session");
  token.set(session.token);
  guest.set(session);
  return session.token;
}

export function becomeAnotherGuest(): void {
  token.set("");
  location.reload();
}

export const firstcome = new Firstcome({
  url: new URL(".", location.href).href,
  token: ({ refused }) => (refused ? signIn() : token.get()),
});

export const price = (amount: number) => formatMoney(amount, guest.get()?.catalog.currency ?? "USD", LOCALE);

const kept = new Map<string, Store<unknown>>();

/** What this guest has begun, so that a reload can finish it. */
export function guests<T>(name: string, initial: T): Store<T> {
  const key = `shop.${guest.get()?.user}.${name}`;
  if (!kept.has(key)) kept.set(key, saved<unknown>(localStorage, key, initial));
  return kept.get(key) as Store<T>;
}
