// The log of who changed what.

import type { Budget, Change, Discount } from "@firstcome/api";
import { QueryBox } from "../forms/query-box.js";
import { actorName, count, inWords, money, number, worth } from "../ui/format.js";
import { go, to, toHere, useParameter } from "../ui/location.js";
import { Card, Heading, Link } from "../ui/parts.js";
import { Paged } from "../ui/table.js";
import { formatTime } from "../ui/time.js";
import { type Moment, Timeline } from "../ui/timeline.js";

const PAGES = {
  campaign: "campaigns",
  inventory: "inventories",
  queue: "queues",
  coupon: "coupons",
  user: "users",
  webhook: "webhooks",
} as const;
const INSTANT = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

function shown(field: string, value: unknown, currency?: string | null): string {
  if (value === null || value === undefined) return "none";
  if (field === "discount") return worth(value as Discount);
  if (field === "budget") {
    const { amount, currency, uses } = value as Budget;
    return [amount && currency && money(amount, currency), uses && count(uses, "use")].filter(Boolean).join(", ");
  }
  if (typeof value === "number") {
    if (field !== "min_order") return number(value);
    return currency ? money(value, currency) : `${number(value)} in minor units`;
  }
  if (typeof value === "string") return INSTANT.test(value) ? formatTime(value) : value;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (field === "metadata") return JSON.stringify(value);
  if (Array.isArray(value)) return value.map((item) => shown(field, item, currency)).join("; ");
  const given = Object.entries(value).filter(([, part]) => part !== null);
  const own = (value as { discount?: Discount | null }).discount?.currency ?? currency;
  return given.map(([name, part]) => `${name.replaceAll("_", " ")} ${shown(name, part, own)}`).join(", ") || "none";
}

export function Difference({
  before,
  after,
  currency,
}: Pick<Change, "before" | "after"> & { currency?: string | null }) {
  const own = (after?.discount as Discount | undefined)?.currency ?? currency;
  const fields = Object.keys({ ...before, ...after }).filter(
    (field) => (before?.[field] ?? after?.[field] ?? null) !== null,
  );
  return (
    <ul class="difference">
      {fields.map((field) => (
        <li key={field}>
          {inWords(field)}: {before && <del>{shown(field, before[field], own)}</del>}
          {before && after && " → "}
          {after && <ins>{shown(field, after[field], own)}</ins>}
        </li>
      ))}
    </ul>
  );
}

function Subject({ action, subject, before, after }: Change) {
  const kind = Object.entries(PAGES).find(([name]) => action.startsWith(`${name}.`))?.[1];
  return kind && !action.endsWith(".deleted") ? (
    <Link kind={kind} id={subject} />
  ) : (
    <a href={to(["changes"], { subject })}>{String((after ?? before)?.name ?? subject)}</a>
  );
}

export function momentOf(change: Change, currency?: string | null): Moment {
  const { at, action, actor, before, after } = change;
  const who = actorName(actor.id, actor.name);
  const difference = <Difference before={before} after={after} currency={currency} />;
  return {
    at,
    tone: /cancelled|deleted|revoked|erased|\.blocked/.test(action) ? "bad" : /paused/.test(action) ? "warn" : "info",
    title: (
      <>
        {inWords(action)}: <Subject {...change} /> <span class="soft">by</span>{" "}
        <a href={to(["changes"], { actor: actor.id })}>{who}</a>
      </>
    ),
    detail:
      before && after
        ? difference
        : (before ?? after) && (
            <details>
              <summary>Details</summary>
              {difference}
            </details>
          ),
  };
}

interface HistoryProps {
  subject?: string;
  actor?: string;
  /** An id can be that of a campaign and of a queue. */
  kind?: string;
  currency?: string | null;
}

export function History({ subject, actor, kind, currency }: HistoryProps) {
  const isWanted = ({ action }: Change) => !kind || [kind, "draw"].includes(action.split(".")[0] ?? "");
  return (
    <Card>
      <Paged route="/v1/changes" parameters={{ subject, actor }}>
        {(changes) => (
          <Timeline
            of={changes
              .filter(isWanted)
              .map((change) => momentOf(change, currency))
              .reverse()}
          />
        )}
      </Paged>
    </Card>
  );
}

export function ChangesPage() {
  const [subject, actor] = [useParameter("subject"), useParameter("actor")];
  return (
    <>
      <Heading title="Log of changes" about="Who changed what, and from what. Claims and checkouts are not in it." />
      <div class="toolbar">
        <QueryBox
          label="Only changes to this id"
          value={subject}
          onSubmit={(subject) => go(toHere({ subject, page: undefined }))}
        />
        {actor && (
          <a class="button" href={toHere({ actor: undefined, page: undefined })}>
            Show changes by everybody
          </a>
        )}
      </div>
      <History subject={subject} actor={actor} />
    </>
  );
}
