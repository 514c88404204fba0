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

interface Options<T> {
  /** The part that is this shopper's. When that changes, an action that got no answer has had one. */
  mine?: (value: T) => unknown;
  inputs?: unknown[];
  everyMs?: number;
}

export function useLive<T>(read: () => Promise<T>, { mine, inputs = [], everyMs }: Options<T>): Live<T> {
  const [watched, setWatched] = useState<Watched<T>>({ value: undefined, isStale: false });
  const [[isBusy, start], [message, say], watching] = [useTask(), useState(""), useRef<Watch>(null)];
  const standing = JSON.stringify(watched.value === undefined ? null : mine?.(watched.value));
  const standingBefore = useRef(standing);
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
      standingBefore.current = standing;
      const failed = (error: unknown) =>
        error instanceof FirstcomeError && error.problem.status < 500 ? inWords(error.problem) : UNKNOWN;
      const result = await action().catch(failed);
      if (typeof result === "string") say(result);
      else if (result?.outcome === "unknown") say(UNKNOWN);
      else if (result?.code) say(inWords({ code: result.code }));
      await watching.current?.refresh();
    });
  const isAnswered = message === UNKNOWN && standing !== standingBefore.current;
  return { ...watched, isBusy, message: isAnswered ? "" : message, act, say };
}

export function useCampaign(id: string) {
  return useLive(() => Promise.all([firstcome.status(id), firstcome.claims(id)]), { mine: ([, claims]) => claims });
}

/** On the server's clock. */
export function useSecondsUntil(time: string | null | undefined): number {
  useStore(ticks);
  return time ? Math.max((Date.parse(time) - firstcome.now()) / 1000, 0) : 0;
}
