// A form that can say what it will do before it does it.

import { type ComponentChildren, createContext } from "preact";
import { useContext, useEffect, useRef, useState } from "preact/hooks";
import { randomId, useStore } from "../../common/store.js";
import { useTask } from "../../common/task.js";
import { ApiError } from "../api/call.js";
import { uploaded } from "../api/files.js";
import { refresh } from "../api/read.js";
import { type Children, Notice, Said } from "../ui/parts.js";
import { type Draft, FieldError, Values } from "./values.js";

interface State {
  values: Values;
  set(changes: Draft, file?: File): void;
  error?: FieldError;
}

const Context = createContext<State>({ values: new Values({}), set() {} });
export const useForm = () => useContext(Context);

export interface FormProps extends Children {
  initial?: Draft;
  /** The button's text. */
  submit: string;
  isDangerous?: boolean;
  /** If it is given, what it returns takes the place of the fields before `run` can be called. */
  review?: (values: Values) => Promise<ComponentChildren>;
  /** `key` stays the same until something is typed, for a request that must not count twice. */
  run: (values: Values, key: string) => Promise<unknown>;
  /** Stands beside the button. */
  cancel?: ComponentChildren;
  onChange?: (draft: Draft) => void;
}

export function Form({ initial = {}, submit, isDangerous, review, run, cancel, onChange, children }: FormProps) {
  const [{ values, key }, setState] = useState(() => ({ values: new Values(initial), key: randomId() }));
  const [summary, setSummary] = useState<ComponentChildren>();
  const [failure, setFailure] = useState<{ error: unknown; isOfChange: boolean }>();
  const [isBusy, start] = useTask();
  const form = useRef<HTMLFormElement>(null);
  const isFinal = !review || summary !== undefined;
  const error = failure?.error instanceof FieldError ? failure.error : undefined;

  useEffect(() => onChange?.(values.draft), [values]);
  useEffect(() => {
    const wanted = form.current?.querySelector<HTMLElement>("[aria-invalid=true], .failure, .summary");
    wanted?.closest("details")?.setAttribute("open", "");
    wanted?.focus();
  }, [failure, summary]);

  const set = (changes: Draft, file?: File) =>
    setState(({ values }) => ({
      values: new Values({ ...values.draft, ...changes }, file ?? values.file),
      key: randomId(),
    }));

  async function send(): Promise<void> {
    setFailure(undefined);
    try {
      await (isFinal ? run(values, key) : review?.(values).then(setSummary));
    } catch (error) {
      setFailure({ error, isOfChange: isFinal });
      if (error instanceof FieldError) setSummary(undefined);
      else refresh();
    }
  }

  function back(): void {
    setSummary(undefined);
    setFailure(undefined);
  }

  return (
    <form
      ref={form}
      class="form"
      onSubmit={(event) => {
        event.preventDefault();
        start(send);
      }}
    >
      <Context.Provider value={{ values, set, error }}>
        <div class="stack" hidden={summary !== undefined} inert={isBusy && !failure}>
          {children}
        </div>
      </Context.Provider>
      {summary !== undefined && (
        <div class="stack summary" tabIndex={-1}>
          {summary}
        </div>
      )}
      {failure && !error && (
        <div class="failure" role="alert" tabIndex={-1}>
          <Notice tone="bad">
            <Failure {...failure} />
          </Notice>
        </div>
      )}
      <footer>
        {isBusy && !failure && <Progress />}
        {summary === undefined ? (
          cancel
        ) : (
          <button type="button" class="button" onClick={back}>
            Back
          </button>
        )}
        <button
          type="submit"
          class={isDangerous && isFinal ? "button dangerous" : "button primary"}
          aria-disabled={isBusy}
          onClick={(event) => event.detail > 1 && event.preventDefault()}
        >
          {isFinal ? submit : "Review"}
        </button>
      </footer>
    </form>
  );
}

export function Failure({ error, isOfChange }: { error: unknown; isOfChange: boolean }) {
  const isDoubt = isOfChange && error instanceof ApiError && error.isDoubt;
  return (
    <>
      {isDoubt && "This was not confirmed, and may have taken effect all the same. "}
      <Said text={error instanceof Error ? error.message : String(error)} />
    </>
  );
}

function Progress() {
  const sent = useStore(uploaded) ?? 1;
  return (
    <div class="progress soft">
      {sent < 1 ? `Sending the file: ${Math.floor(sent * 100)}%` : "Working…"}
      {sent < 1 ? (
        <progress aria-label="Sent" key="sending" value={sent} />
      ) : (
        <progress aria-label="Working" key="working" />
      )}
    </div>
  );
}
