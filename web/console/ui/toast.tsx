import { Store, useStore } from "../../common/store.js";
import { type Children, Notice, type Tone } from "./parts.js";

const SHOWN_MS = 5000;
const toast = new Store<(Children & { tone: Tone }) | undefined>(undefined);

/** Good news goes by itself. Anything else stays until it is dismissed, or replaced. */
export function notify(children: Children["children"], tone: Tone = "good"): void {
  const shown = { children, tone };
  toast.set(shown);
  if (tone === "good") setTimeout(() => toast.get() === shown && toast.set(undefined), SHOWN_MS);
}

export function Toast() {
  const shown = useStore(toast);
  const dismiss = (
    <button type="button" class="button" onClick={() => toast.set(undefined)}>
      Dismiss
    </button>
  );
  return (
    <div class="toast" role="status">
      {shown && <Notice {...shown} action={shown.tone !== "good" && dismiss} />}
    </div>
  );
}
