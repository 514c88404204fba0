// The public API, typed by its OpenAPI document.

import type { Problem, paths } from "@firstcome/api";
import { session, signedOutBecause } from "./session.js";

export type Method = "get" | "post" | "put" | "patch" | "delete";
export type Route<M extends Method> = {
  [R in keyof paths]: paths[R][M] extends { responses: object } ? R : never;
}[keyof paths];

type Given<T> = [NonNullable<T>] extends [never] ? unknown : NonNullable<T>;
/** Those of the path and of the query, together. */
export type Parameters<M extends Method, R extends keyof paths> = paths[R][M] extends {
  parameters: { path?: infer Path; query?: infer Query };
}
  ? Given<Path> & Given<Query>
  : never;

type Json<T> = T extends { content: { "application/json": infer Content } } ? Content : never;
export type Body<M extends Method, R extends keyof paths> = paths[R][M] extends { requestBody?: infer B }
  ? Json<B>
  : never;
export type Answer<M extends Method, R extends keyof paths> = paths[R][M] extends { responses: infer All }
  ? Json<All[keyof All & (200 | 201 | 202)]>
  : never;

export class ApiError extends Error {
  constructor(
    readonly status: number,
    detail: string,
  ) {
    super(detail);
  }

  /** A change that ends so may have been made all the same. */
  get isDoubt(): boolean {
    return this.status === NO_ANSWER || this.status >= 500;
  }
}

export const NO_ANSWER = 0;
export const noAnswer = () => new ApiError(NO_ANSWER, "the gateway does not answer");

/** It is relative, so that the console works behind a proxy's prefix. */
export function urlOf(route: string, parameters: unknown): string {
  const query = new Map(Object.entries(parameters ?? {}).filter(([, value]) => value != null && value !== ""));
  const path = route.slice(1).replaceAll(/\{(\w+)\}/g, (_, name) => {
    const value = query.get(name);
    query.delete(name);
    return encodeURIComponent(value ?? "");
  });
  return query.size === 0 ? path : `${path}?${new URLSearchParams([...query])}`;
}

export function authorization(): Record<string, string> {
  return { authorization: `Bearer ${session.get()?.secret}` };
}

export async function refusal(response: Response): Promise<ApiError> {
  const problem: Partial<Problem> = await response.json().catch(() => ({}));
  if (response.status === 401 && session.get()) {
    signedOutBecause.set("This key is no longer accepted. Sign in with another.");
    session.set(null);
  }
  return new ApiError(response.status, problem.detail ?? `the gateway answered ${response.status}`);
}

export interface Options {
  headers?: Record<string, string>;
  timeoutMs?: number;
}

const CHANGE_TIMEOUT_MS = 120_000;

export async function call<M extends Method, R extends Route<M>>(
  method: M,
  route: R,
  parameters: Parameters<M, R>,
  body?: Body<M, R>,
  { headers, timeoutMs = CHANGE_TIMEOUT_MS }: Options = {},
): Promise<Answer<M, R>> {
  try {
    const response = await fetch(urlOf(route, parameters), {
      method: method.toUpperCase(),
      headers: { ...authorization(), "content-type": "application/json", ...headers },
      body: JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(timeoutMs),
    });
    if (!response.ok) throw await refusal(response);
    return await (response.status === 204 ? null : response.json());
  } catch (error) {
    throw error instanceof ApiError ? error : noAnswer();
  }
}

/** Lets a form be sent again, after a lost answer, without adding more. */
export const once = (key: string): Options => ({ headers: { "idempotency-key": key } });

/** `undefined` in place of a 404. */
export function ifFound<T>(answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error) =>
    error instanceof ApiError && error.status === 404 ? undefined : Promise.reject(error),
  );
}
