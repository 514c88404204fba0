import { useRef, useState } from "preact/hooks";

/** The second half of a double tap must not land on the button that has taken the first one's place. */
const LEAST_BUSY_MS = 600;

/** Runs one piece of work at a time. Show `isBusy` by `aria-disabled`, which keeps the focus where it is. */
export function useTask(): [isBusy: boolean, run: (work: () => Promise<unknown>) => Promise<void>] {
  const [isBusy, setBusy] = useState(false);
  const isRunning = useRef(false);
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isRunning.current) return;
    isRunning.current = true;
    setBusy(true);
    const least = new Promise((resolve) => setTimeout(resolve, LEAST_BUSY_MS));
    try {
      await work();
    } finally {
      await least;
      isRunning.current = false;
      setBusy(false);
    }
  }
  return [isBusy, run];
}
