// Keeps a page's picture of the server fresh.

export interface Watched<T> {
  /** The latest answer, once there has been one. */
  value: T | undefined;
  /** The last read failed, or this one is slow. Let the page show that. */
  isStale: boolean;
}

export interface Watch {
  /** Call it after every action, whatever its outcome. The answer to any earlier read is then dropped. */
  refresh(): Promise<void>;
  stop(): void;
}

const SLOW_MS = 3000;

/** Reads at once, and then about every `everyMs` while the page can be seen. */
export function watch<T>(read: () => Promise<T>, onChange: (watched: Watched<T>) => void, everyMs = 2000): Watch {
  let [value, latest, isStopped] = [undefined as T | undefined, 0, false];
  let timer: ReturnType<typeof setTimeout> | undefined;
  const schedule = (next: () => void, milliseconds: number) => {
    clearTimeout(timer);
    timer = setTimeout(next, milliseconds);
  };
  // At random, so that a crowd's reads do not come together.
  const later = () =>
    schedule(() => (globalThis.document?.hidden ? later() : refresh()), everyMs * (0.75 + Math.random() / 2));

  async function refresh(): Promise<void> {
    if (isStopped) return;
    const turn = ++latest;
    schedule(() => onChange({ value, isStale: true }), SLOW_MS);
    const [answer] = await Promise.allSettled([read()]);
    if (turn !== latest || isStopped) return;
    if (answer.status === "fulfilled") value = answer.value;
    later();
    onChange({ value, isStale: answer.status === "rejected" });
  }

  refresh();
  return {
    refresh,
    stop() {
      isStopped = true;
      clearTimeout(timer);
    },
  };
}
