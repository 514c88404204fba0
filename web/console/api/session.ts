// Who is signed in. The key stays in this tab.

import type { OwnKey, Role } from "@firstcome/api";
import { Store, saved } from "../../common/store.js";

export const session = saved<(OwnKey & { secret: string }) | null>(sessionStorage, "session", null);

/** Why the last session ended, unless that was asked for. */
export const signedOutBecause = new Store("");

export function may(needed: Role): boolean {
  const role = session.get()?.role;
  return needed === "read" || role === needed || role === "admin";
}
