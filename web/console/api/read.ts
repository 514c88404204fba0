// Reads that stay fresh while they are on the screen, and rest while the tab is hidden.

import { QueryClient, useQuery } from "@tanstack/preact-query";
import { useRef } from "preact/hooks";
import { type Answer, ApiError, call, type Parameters, type Route, urlOf } from "./call.js";
import { session } from "./session.js";

const USUAL_MS = 5000;
const TIMEOUT_MS = 6000;

export const cache = new QueryClient({ defaultOptions: { queries: { retry: false, networkMode: "always" } } });
session.listen(() => cache.clear());

export interface Reading<T> {
  data: T | undefined;
  error: Error | null;
  readAt: number;
  everyMs: number | false;
}

export interface Polling {
  /** `false` for what never changes. */
  everyMs?: number | false;
  enabled?: boolean;
}

export function useRead<R extends Route<"get">>(
  route: R,
  parameters: Parameters<"get", R>,
  { everyMs = USUAL_MS, enabled = true }: Polling = {},
): Reading<Answer<"get", R>> {
  const url = urlOf(route, parameters);
  const { data, error, dataUpdatedAt } = useQuery({
    queryKey: [url],
    queryFn: () => call("get", route, parameters, undefined, { timeoutMs: everyMs ? TIMEOUT_MS : undefined }),
    refetchInterval: ({ state }) => (state.error ? everyMs || USUAL_MS : everyMs),
    staleTime: everyMs ? 0 : Number.POSITIVE_INFINITY,
    structuralSharing: false,
    enabled,
  });
  // The library forgets the error while it tries again for a first answer, which would make a page flicker.
  const last = useRef({ url, error });
  if (error || data !== undefined || last.current.url !== url) last.current = { url, error };
  const standing = last.current.error;
  const isGone = standing instanceof ApiError && standing.status === 404;
  return { data: isGone ? undefined : data, error: standing, readAt: dataUpdatedAt, everyMs };
}

const REFRESH_WAIT_MS = 1000;

/** After a change. It does not wait long, as some other server may be away. */
export function refresh(): Promise<unknown> {
  return Promise.race([cache.invalidateQueries(), new Promise((resolve) => setTimeout(resolve, REFRESH_WAIT_MS))]);
}
