import type { ComponentChildren } from "preact";
import { ticks, useStore } from "../../common/store.js";
import type { Reading } from "../api/read.js";
import type { Children } from "./parts.js";
import { Notice, Said } from "./parts.js";
import { formatClock } from "./time.js";

const LATE_MS = 3000;

export function useIsStale({ data, error, readAt, everyMs }: Reading<unknown>): boolean {
  const now = useStore(ticks);
  return data !== undefined && (error !== null || (everyMs !== false && now - readAt > everyMs + LATE_MS));
}

/** Apart from `Loaded`, so that the clock's ticks do not redraw what it holds. */
function Freshness({ of, children }: Children & { of: Reading<unknown> }) {
  const isStale = useIsStale(of);
  return (
    <div class={isStale ? "loaded stale" : "loaded"}>
      {isStale && (
        <p class="stale-note warn" role="status">
          Out of date: last read at {formatClock(of.readAt)}
        </p>
      )}
      <div class="stack">{children}</div>
    </div>
  );
}

/** Draws what has been read, and greys it out when it is no longer fresh. */
export function Loaded<T>({ of, children }: { of: Reading<T>; children: (data: T) => ComponentChildren }) {
  if (of.data !== undefined) return <Freshness of={of}>{children(of.data)}</Freshness>;
  if (!of.error) return <p class="empty loading">Loading…</p>;
  return (
    <Notice tone="bad">
      <Said text={of.error.message} />
    </Notice>
  );
}
