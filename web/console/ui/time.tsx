// Times are shown with their zone: a campaign's own, or the one that the reader has chosen.

import { formatCountdown } from "@firstcome/client";
import { Temporal } from "temporal-polyfill";
import { saved, ticks, useStore } from "../../common/store.js";
import { LOCALE } from "./format.js";

export const readersZone = saved(localStorage, "zone", Intl.DateTimeFormat().resolvedOptions().timeZone);

export const zonesWith = (own: string) => [...new Set([own, "UTC", ...Intl.supportedValuesOf("timeZone")])].sort();

type Instant = string | number;
const formats = new Map<string, Intl.DateTimeFormat>();

function format(at: Instant, options: Intl.DateTimeFormatOptions): string {
  const key = JSON.stringify(options);
  const known = formats.get(key) ?? new Intl.DateTimeFormat(LOCALE, { hourCycle: "h23", ...options });
  formats.set(key, known);
  return known.format(new Date(at));
}

const DAY = { year: "numeric", month: "short", day: "numeric" } as const;
const CLOCK = { hour: "2-digit", minute: "2-digit", timeZoneName: "short" } as const;

/** With seconds, unless it is on the minute. */
export function formatTime(at: Instant, zone?: string | null): string {
  const second = new Date(at).getUTCSeconds() === 0 ? undefined : "2-digit";
  return format(at, { ...DAY, ...CLOCK, second, timeZone: zone ?? readersZone.get() });
}

export const formatClock = (at: Instant) => format(at, { timeStyle: "medium", timeZone: readersZone.get() });
export const formatDay = (day: string) => format(day, { ...DAY, timeZone: "UTC" });
export const formatShortDay = (day: string) => format(day, { ...DAY, year: undefined, timeZone: "UTC" });

/** As a `datetime-local` field has it. */
export function toWallTime(at: Instant | null | undefined, zone: string): string {
  if (!at) return "";
  const zoned = Temporal.Instant.fromEpochMilliseconds(new Date(at).getTime()).toZonedDateTimeISO(zone);
  return zoned.toPlainDateTime().toString({ smallestUnit: "minute" });
}

export function fromWallTime(wallTime: string, zone: string): string {
  return Temporal.PlainDateTime.from(wallTime).toZonedDateTime(zone).toInstant().toString();
}

export function endOfDay(day: string, zone: string): string {
  return Temporal.PlainDate.from(day).add({ days: 1 }).toZonedDateTime(zone).toInstant().toString();
}

export function Time({ at, zone }: { at: Instant | null | undefined; zone?: string | null }) {
  return at ? (
    <time dateTime={new Date(at).toISOString()}>{formatTime(at, zone)}</time>
  ) : (
    <span class="soft">None</span>
  );
}

export function Countdown({ until }: { until: string }) {
  return <>{formatCountdown((Date.parse(until) - useStore(ticks)) / 1000)}</>;
}
