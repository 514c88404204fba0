// The one modal dialog.

import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { Store, useStore } from "../../common/store.js";
import { here } from "./location.js";
import type { Children } from "./parts.js";

/** Apart from its button, so that it stays open when a fresh reading takes that away. */
const dialog = new Store<(Children & { title: string; ignoresEscape?: boolean }) | undefined>(undefined);
const close = () => dialog.set(undefined);
here.listen(close);

/** Returns what closes it, unless another has taken its place. */
export function showDialog(title: string, children: ComponentChildren, ignoresEscape = false): () => void {
  const own = { title, children, ignoresEscape };
  dialog.set(own);
  return () => dialog.get() === own && close();
}

export function CloseButton({ label }: { label: string }) {
  return (
    <button type="button" class="button" onClick={(event) => event.currentTarget.closest("dialog")?.close()}>
      {label}
    </button>
  );
}

export function Dialog() {
  const [shown, element, id] = [useStore(dialog), useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => {
    if (shown) element.current?.showModal();
    else element.current?.close();
    // The button that had the focus may be gone.
    if (document.activeElement === document.body)
      (shown ? element.current?.querySelector("input") : document.querySelector("main"))?.focus({
        preventScroll: true,
      });
  }, [shown]);
  return (
    <dialog
      ref={element}
      onKeyDown={(event) => event.key === "Escape" && shown?.ignoresEscape && event.preventDefault()}
      aria-labelledby={id}
      onClose={(event) => event.currentTarget.open || close()}
    >
      {shown && (
        <div key={shown.title} class="stack">
          <h2 id={id}>{shown.title}</h2>
          {shown.children}
        </div>
      )}
    </dialog>
  );
}
