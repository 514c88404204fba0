// Buttons that change something. Each is there only for a key that may do it.

import type { Role } from "@firstcome/api";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Store, useStore } from "../../common/store.js";
import { useTask } from "../../common/task.js";
import { ApiError, call, type Parameters, type Route, urlOf } from "../api/call.js";
import { download } from "../api/files.js";
import { refresh } from "../api/read.js";
import { may } from "../api/session.js";
import { here } from "../ui/location.js";
import type { Children } from "../ui/parts.js";
import { Said } from "../ui/parts.js";
import { notify } from "../ui/toast.js";
import { Failure, Form, type FormProps } from "./form.js";

/** A change is stored before the gate hears of it, so one that ends in doubt has often been made. */
export async function unlessMade(
  change: Promise<unknown>,
  isMade: () => Promise<unknown>,
  done: string,
): Promise<void> {
  try {
    await change;
    notify(done);
  } catch (error) {
    if (!(error instanceof ApiError && error.isDoubt && (await isMade().catch(() => false)))) throw error;
    notify(
      <>
        {done} It is saved, and was not confirmed everywhere: <Said text={error.message} />
      </>,
      "warn",
    );
  }
}

interface ActionProps {
  needs: Role;
  label: string;
  run: () => Promise<unknown>;
  /** What to say afterwards. */
  done?: string;
}

/** For what is easily undone. */
export function Action({ needs, label, run, done }: ActionProps) {
  const [isBusy, start] = useTask();
  const work = () =>
    run()
      .then(
        () => done && notify(done),
        (error) => notify(<Failure error={error} isOfChange />, "bad"),
      )
      .then(refresh);
  return may(needs) ? (
    <button type="button" class="button" aria-disabled={isBusy} onClick={() => start(work)}>
      {label}
    </button>
  ) : null;
}

/** Apart from its button, so that it stays open when a fresh reading takes that away. */
const dialog = new Store<(Children & { title: string; ignoresEscape?: boolean }) | undefined>(undefined);
const close = () => dialog.set(undefined);
here.listen(close);

export const showDialog = (title: string, children: ComponentChildren, ignoresEscape = false) =>
  dialog.set({ title, children, ignoresEscape });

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

interface AskProps extends Omit<FormProps, "submit" | "cancel"> {
  needs: Role;
  label: string;
  title: string;
  submit?: string;
  done?: string;
  isPrimary?: boolean;
}

/** Opens a form in a dialog. */
export function Ask({ needs, label, title, submit = label, done, isPrimary, run, ...form }: AskProps) {
  function open(): void {
    const finish: FormProps["run"] = async (values, key) => {
      await run(values, key);
      await refresh();
      if (done) notify(done);
      if (dialog.get() === own) close();
    };
    const own = {
      title,
      children: <Form {...form} submit={submit} run={finish} cancel={<CloseButton label="Not now" />} />,
    };
    dialog.set(own);
  }
  const look = isPrimary ? "button primary" : form.isDangerous ? "button careful" : "button";
  return may(needs) ? (
    <button type="button" class={look} onClick={open}>
      {label}
    </button>
  ) : null;
}

export function Export<R extends Route<"get">>({
  route,
  parameters,
  name,
}: {
  route: R;
  parameters: Parameters<"get", R>;
  name: string;
}) {
  const [[isBusy, start], [bytes, setBytes]] = [useTask(), useState(0)];
  const work = () =>
    download(urlOf(route, parameters), name, setBytes)
      .catch((error) =>
        notify(
          <>
            Nothing was saved. <Failure error={error} isOfChange={false} />
          </>,
          "bad",
        ),
      )
      .finally(() => setBytes(0));
  return (
    <button type="button" class="button" aria-disabled={isBusy} onClick={() => start(work)}>
      {bytes > 0 ? `Exporting: ${(bytes / 1e6).toFixed(1)} MB` : "Export CSV"}
    </button>
  );
}

const SINGULAR = { campaigns: "campaign", inventories: "inventory", queues: "queue" };

export function Pause({ of, id, state }: { of: keyof typeof SINGULAR; id: string; state: string }) {
  const isPaused = state === "paused";
  const isMade = async () => ((await call("get", `/v1/${of}/{id}`, { id })).state === "paused") !== isPaused;
  const done = `The ${SINGULAR[of]} is ${isPaused ? "resumed" : "paused"}.`;
  const run = () => unlessMade(call("post", `/v1/${of}/{id}/${isPaused ? "resume" : "pause"}`, { id }), isMade, done);
  return <Action needs="admin" label={isPaused ? "Resume" : "Pause"} run={run} />;
}
