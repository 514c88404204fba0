// The page keeps no state of its own about what is won or held. It acts, reads the server again, and draws that.

import { explain, FirstcomeError, type Problem, type Watch, type Watched, watch } from "@firstcome/client";
import { useEffect, useRef, useState } from "preact/hooks";
import { ticks, useStore } from "../common/store.js";
import { useTask } from "../common/task.js";
import { firstcome } from "./back-end.js";

const UNKNOWN = "We have not heard back yet. Trying again is safe: nothing is taken twice.";
const OWN_REFUSALS: Record<string, string> = {
  declined: "Your card was declined. Your coupons are still yours.",
  price_changed: "The total has changed. Please check it, and pay again.",
};

export const inWords = ({ code }: Pick<Problem, "code">) => OWN_REFUSALS[code] ?? explain(code);

/** A result of the client's, or what to say. */
type Outcome = { outcome: string; code?: string } | string | undefined;

export interface Live<T> extends Watched<T> {
  isBusy: boolean;
  /** What went wrong with the last action. */
  message: string;
  act(action: () => Promise<Outcome>): Promise<void>;
  say(message: string): void;
}

export function useLive<T>(read: () => Promise<T>, inputs: unknown[] = [], everyMs?: number): Live<T> {
  const [watched, setWatched] = useState<Watched<T>>({ value: undefined, isStale: false });
  const [[isBusy, start], [message, say], watching] = [useTask(), useState(""), useRef<Watch>(null)];
  useEffect(() => {
    watching.current = watch(
      read,
      (now) => setWatched((last) => ({ ...now, value: now.value ?? last.value })),
      everyMs,
    );
    return watching.current.stop;
  }, inputs);

  const act = (action: () => Promise<Outcome>) =>
    start(async () => {
      say("");
      const failed = (error: unknown) =>
        error instanceof FirstcomeError && error.problem.status < 500 ? inWords(error.problem) : UNKNOWN;
      const result = await action().catch(failed);
      if (typeof result === "string") say(result);
      else if (result?.outcome === "unknown") say(UNKNOWN);
      else if (result?.code) say(inWords({ code: result.code }));
      await watching.current?.refresh();
    });
  return { ...watched, isBusy, message, act, say };
}

/** On the server's clock. */
export function useSecondsUntil(time: string | null | undefined): number {
  useStore(ticks);
  return time ? Math.max((Date.parse(time) - firstcome.now()) / 1000, 0) : 0;
}
