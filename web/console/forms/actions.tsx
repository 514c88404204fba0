// Buttons that change something. Each is there only for a key that may do it.

import type { Role } from "@firstcome/api";
import { useTask } from "../../common/task.js";
import { refresh } from "../api/read.js";
import { may } from "../api/session.js";
import { CloseButton, showDialog } from "../ui/dialog.js";
import { notify } from "../ui/toast.js";
import { Failure, Form, type FormProps } from "./form.js";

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
      close();
    };
    const close = showDialog(
      title,
      <Form {...form} submit={submit} run={finish} cancel={<CloseButton label="Not now" />} />,
    );
  }
  const look = isPrimary ? "button primary" : form.isDangerous ? "button careful" : "button";
  return may(needs) ? (
    <button type="button" class={look} onClick={open}>
      {label}
    </button>
  ) : null;
}
