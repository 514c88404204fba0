// A value outside the tree of components, which those that use it follow.

import { useLayoutEffect, useReducer } from "preact/hooks";

export class Store<T> {
  #value: T;
  readonly #listeners = new Set<() => void>();

  constructor(value: T) {
    this.#value = value;
  }

  get(): T {
    return this.#value;
  }

  set(value: T): void {
    this.#value = value;
    for (const listener of this.#listeners) listener();
  }

  /** Returns the function that ends it. */
  listen(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  useLayoutEffect(() => store.listen(redraw), [store]);
  return store.get();
}

/** One that outlasts a reload. */
export function saved<T>(storage: Storage, name: string, initial: T): Store<T> {
  const key = `firstcome.${name}`;
  const store = new Store<T>(JSON.parse(storage.getItem(key) ?? "null") ?? initial);
  store.listen(() => storage.setItem(key, JSON.stringify(store.get() ?? null)));
  return store;
}

/** The device's time, each second. */
export const ticks = new Store(Date.now());
setInterval(() => ticks.set(Date.now()), 1000);

/** `crypto.randomUUID` needs HTTPS, which a private network may not have. */
export function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join("");
}
