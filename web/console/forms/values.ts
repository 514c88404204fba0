// What has been typed into a form, and what it means.

import { parseMoney } from "@firstcome/client";
import { fromWallTime } from "../ui/time.js";

export type Draft = Record<string, string>;

export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

/** A field that is blank reads as `null`. */
export class Values {
  constructor(
    readonly draft: Draft,
    readonly file?: File,
  ) {}

  text(name: string): string {
    return this.draft[name]?.trim() ?? "";
  }

  isOn(name: string): boolean {
    return this.text(name) !== "";
  }

  list(name: string): string[] {
    return fromList(this.text(name));
  }

  count(name: string): number | null {
    const parse = (text: string) =>
      /^(\d+|\d{1,3}(,\d{3})+)$/.test(text) ? Number(text.replaceAll(",", "")) : undefined;
    return this.parsed(name, parse, "Write a whole number, such as 1,000.");
  }

  neededCount(name: string): number {
    const count = this.count(name);
    if (count === null) throw new FieldError(name, "This is needed.");
    return count;
  }

  money(name: string, currency: string): number | null {
    if (!currency && this.isOn(name)) throw new FieldError("currency", "Choose the currency of the amounts.");
    const problem = `Write an amount of ${currency} in digits, with a point before any decimals that it has.`;
    return this.parsed(name, (text) => parseMoney(text, currency), problem);
  }

  seconds(nameOfMinutes: string): number | null {
    const parse = (text: string) => (/^\d+(\.\d+)?$/.test(text) ? Math.round(Number(text) * 60) : undefined);
    return this.parsed(nameOfMinutes, parse, "Write a number of minutes, such as 7 or 0.5.");
  }

  time(name: string, zone: string): string | null {
    return this.parsed(name, (text) => fromWallTime(text, zone), "This is not a date and time.");
  }

  parsed<T>(name: string, parse: (text: string) => T | undefined, problem: string): T | null {
    if (!this.isOn(name)) return null;
    try {
      const value = parse(this.text(name));
      if (value !== undefined) return value;
    } catch {
      // The field's own words say more than the parser's.
    }
    throw new FieldError(name, problem);
  }
}

/** With commas between them. One that has a comma of its own stands in quotes. */
export const toList = (items: string[] | null | undefined) =>
  (items ?? []).map((item) => (/[,"]/.test(item) ? JSON.stringify(item) : item)).join(", ");

export function fromList(text: string): string[] {
  const items = text.match(/\s*"(?:[^"\\]|\\["\\])*"\s*(?=,|$)|[^,]+/g) ?? [];
  return items
    .map((item) => item.trim().replace(/^"(.*)"$/, (_, quoted) => quoted.replaceAll(/\\(["\\])/g, "$1")))
    .filter(Boolean);
}

export const toText = (value: number | string | null | undefined) => String(value ?? "");
export const toMinutes = (seconds: number | null | undefined) =>
  seconds ? String(Number((seconds / 60).toFixed(3))) : "";

/** So that an edit leaves alone what was not touched, also if somebody else has changed that meanwhile. */
export function changed<T extends object>(before: T, after: T): Partial<T> {
  const differs = ([name, value]: [string, unknown]) =>
    JSON.stringify(value) !== JSON.stringify(before[name as keyof T]);
  return Object.fromEntries(Object.entries(after).filter(differs)) as Partial<T>;
}
