import { parseMoney } from "@firstcome/client";
import type { ComponentChildren, InputHTMLAttributes } from "preact";
import { useId } from "preact/hooks";
import { useRead } from "../api/read.js";
import { money } from "../ui/format.js";
import type { Children } from "../ui/parts.js";
import { readersZone } from "../ui/time.js";
import { useForm } from "./form.js";

export interface FieldProps {
  name: string;
  label: string;
  hint?: ComponentChildren;
  required?: boolean;
  disabled?: boolean;
}

interface Control {
  id: string;
  value: string;
  required?: boolean;
  disabled?: boolean;
  "aria-describedby": string;
  "aria-invalid": boolean;
  onInput(event: { currentTarget: { value: string } }): void;
}

export function Field({
  name,
  label,
  hint,
  required,
  disabled,
  children,
}: FieldProps & { children: (control: Control) => ComponentChildren }) {
  const [{ values, set, error }, id] = [useForm(), useId()];
  const problem = error?.field === name ? error.message : undefined;
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({
        id,
        value: values.draft[name] ?? "",
        required,
        disabled,
        "aria-describedby": `${id}-hint`,
        "aria-invalid": problem !== undefined,
        onInput: ({ currentTarget }) => set({ [name]: currentTarget.value }),
      })}
      <p id={`${id}-hint`} class={problem ? "hint problem" : "hint"}>
        {problem ?? hint}
      </p>
    </div>
  );
}

type TextProps = FieldProps &
  Pick<InputHTMLAttributes, "placeholder" | "inputMode" | "pattern" | "autoFocus"> & {
    type?: "text" | "date" | "datetime-local" | "url" | "password";
    unit?: string;
  };

export function Text({ placeholder, inputMode, pattern, autoFocus, type = "text", unit, ...field }: TextProps) {
  const looks = { placeholder, inputMode, pattern, autoFocus, type: type as "text" };
  return (
    <Field {...field}>
      {(control) => (
        <div class="control">
          <input {...control} {...looks} autoComplete="off" />
          {unit && <span class="soft">{unit}</span>}
        </div>
      )}
    </Field>
  );
}

export const Count = (props: TextProps) => <Text inputMode="numeric" {...props} />;
export const Minutes = (props: TextProps) => <Text inputMode="decimal" unit="minutes" {...props} />;

export function Id(props: Partial<TextProps>) {
  const hint = "Latin letters, digits, - _ and . It cannot be changed later.";
  return <Text name="id" label="Id" required pattern="[A-Za-z0-9][A-Za-z0-9._\-]{0,63}" hint={hint} {...props} />;
}

/** It says the amount back as it is typed. */
export function Money({ currency, hint, ...field }: TextProps & { currency: string }) {
  const amount = currency ? parseMoney(useForm().values.text(field.name), currency) : undefined;
  return <Text {...field} inputMode="decimal" unit={currency} hint={amount ? money(amount, currency) : hint} />;
}

export function When({ zone = readersZone.get(), hint, ...field }: FieldProps & { zone?: string }) {
  return (
    <Text
      {...field}
      type="datetime-local"
      hint={
        <>
          In {zone}. {hint}
        </>
      }
    />
  );
}

export function Lines({ placeholder, ...field }: FieldProps & { placeholder?: string }) {
  return <Field {...field}>{(control) => <textarea {...control} rows={2} placeholder={placeholder} />}</Field>;
}

export type Option = [value: string, label: string, about?: string];

export function Select({ options, ...field }: FieldProps & { options: Option[] }) {
  return (
    <Field {...field}>
      {(control) => (
        <select {...control}>
          {options.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

export function Choice({ name, label, options, disabled }: FieldProps & { options: Option[] }) {
  const [{ values, set }, group] = [useForm(), useId()];
  return (
    <fieldset class="choice" disabled={disabled}>
      <legend>{label}</legend>
      {options.map(([value, label, about]) => (
        <label key={value}>
          <input
            type="radio"
            name={group}
            checked={values.text(name) === value}
            onChange={() => set({ [name]: value })}
          />
          <span>
            {label} <span class="hint">{about}</span>
          </span>
        </label>
      ))}
    </fieldset>
  );
}

export function Check({ name, label, hint, disabled }: FieldProps) {
  const { values, set } = useForm();
  return (
    <label class="check">
      <input
        type="checkbox"
        checked={values.isOn(name)}
        disabled={disabled}
        onChange={() => set({ [name]: values.isOn(name) ? "" : "on" })}
      />
      <span>
        {label} <span class="hint">{hint}</span>
      </span>
    </label>
  );
}

/** Read it with `Values.list`. */
export function Checks({ name, label, options, disabled }: FieldProps & { options: Option[] }) {
  const { values, set, error } = useForm();
  const [chosen, isWrong] = [values.list(name), error?.field === name];
  const toggle = (toggled: string) =>
    set({
      [name]: options
        .map(([value]) => value)
        .filter((value) => chosen.includes(value) !== (value === toggled))
        .join(),
    });
  return (
    <fieldset class="checks" disabled={disabled}>
      <legend>{label}</legend>
      {options.map(([value, label]) => (
        <label key={value} class="check">
          <input
            type="checkbox"
            checked={chosen.includes(value)}
            aria-invalid={isWrong}
            onChange={() => toggle(value)}
          />
          {label}
        </label>
      ))}
      {options.length > 10 && (
        <button type="button" class="button" onClick={() => set({ [name]: options.map(([value]) => value).join() })}>
          Choose all
        </button>
      )}
      {isWrong && <p class="hint problem">{error?.message}</p>}
    </fieldset>
  );
}

export const Row = ({ children }: Children) => <div class="row">{children}</div>;

export const Reason = ({ required }: { required?: boolean }) => (
  <Text name="reason" label="Reason" required={required} hint="It is kept in the coupon's history." />
);

export function Access(props: { disabled?: boolean }) {
  const hint = "With their own sign-in. Otherwise only your servers can, and it is not public.";
  return <Check name="access" label="Shoppers' browsers and apps may call it directly" hint={hint} {...props} />;
}

export function QueueChoice() {
  const queues = useRead("/v1/queues", { limit: 1000 }, { everyMs: 30_000 }).data?.data ?? [];
  const ids = new Set([...useForm().values.list("queue"), ...queues.map(({ id }) => id)]);
  const options = [...ids].map((id): Option => [id, id]);
  return <Select name="queue" label="Queue in front of it" options={[["", "None"], ...options]} />;
}
