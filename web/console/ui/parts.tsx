// The pieces that pages are made of.

import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { Icon } from "../../common/icon.js";
import { capitalised, inWords, number } from "./format.js";
import { to, toHere, useParameter } from "./location.js";
import { formatTime } from "./time.js";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";
export type Children = { children?: ComponentChildren };

interface HeadingProps extends Children {
  title: string;
  parent?: [label: string, href: string];
  badge?: ComponentChildren;
  about?: ComponentChildren;
}

export function Heading({ title, parent, badge, about, children }: HeadingProps) {
  useEffect(() => {
    document.title = `${title} · Firstcome`;
  }, [title]);
  return (
    <header class="heading">
      <div>
        {parent && (
          <a class="parent" href={parent[1]}>
            ← {parent[0]}
          </a>
        )}
        <div class="title">
          <h1>{title}</h1>
          {badge}
        </div>
        {about && <p class="soft">{about}</p>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export function Card({ title, actions, children }: Children & { title?: string; actions?: ComponentChildren }) {
  return (
    <section class="card">
      {title && (
        <header>
          <h2>{title}</h2>
          {actions && <div class="actions">{actions}</div>}
        </header>
      )}
      {children}
    </section>
  );
}

const TONES: [Tone, string][] = [
  ["good", "open issued confirmed delivered done granted imported agree available on accepted"],
  ["info", "scheduled redeemed running offered drawing entered sold"],
  ["warn", "paused locked held pending awaiting lag waiting skipped off"],
  ["bad", "cancelled revoked refused failed failing drift blocked"],
];

export function Badge({ state, label = inWords(state) }: { state: string; label?: string }) {
  const [tone] = TONES.find(([, states]) => states.split(" ").includes(state)) ?? ["plain"];
  return <span class={`badge ${tone}`}>{label}</span>;
}

export function Notice({
  tone,
  title,
  action,
  children,
}: Children & { tone: Tone; title?: string; action?: ComponentChildren }) {
  return (
    <div class={`notice ${tone}`}>
      <Icon name={tone === "good" ? "check" : tone === "info" ? "clock" : "alert"} size={20} />
      <div>
        {title && <strong>{title}</strong>}
        {children && <p>{children}</p>}
      </div>
      {action}
    </div>
  );
}

const FIELDS: Record<string, string> = {
  opens_at: "the opening",
  closes_at: "the closing",
  valid_until: "the last day",
  valid_days: "the days to spend it in",
  per_user_limit: "the limit for one user",
  min_order: "the minimum order",
};

const asOnScreen = (word: string) => (/^\d/.test(word) && Date.parse(word) ? formatTime(word) : (FIELDS[word] ?? word));

/** One of the gateway's messages, which quote in backticks. */
export function Said({ text }: { text: string }) {
  const sentence = capitalised(
    text.replaceAll(/`[^`]*`|\b[a-z]+(?:_[a-z]+)+\b|\d{4}-\d\d-\d\dT[\d:.]+Z/g, asOnScreen),
  ).replace(/[^.?]$/, "$&.");
  return <>{sentence.split("`").map((part, at) => (at % 2 === 1 ? <code key={at}>{part}</code> : part))}</>;
}

export const Empty = ({ children }: Children) => <p class="empty">{children}</p>;

export function Figures({ children }: Children) {
  return <dl class="figures">{children}</dl>;
}

export function Figure({ label, value, children }: Children & { label: string; value: ComponentChildren }) {
  return (
    <div>
      <dt>{label}</dt>
      <dd>
        <strong>{typeof value === "number" ? number(value) : value}</strong>
        {children}
      </dd>
    </div>
  );
}

export function Meter({ value, of, label }: { value: number; of: number; label: string }) {
  return <progress value={value} max={Math.max(of, 1)} aria-label={label} />;
}

/** A bar, with its numbers. */
export function Share({ value, of, label }: { value: number; of: number; label: string }) {
  return (
    <div class="share">
      <span>
        {number(value)} <span class="soft">of {number(of)}</span>
      </span>
      <Meter value={value} of={of} label={label} />
    </div>
  );
}

/** Those without a value are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }) {
  const given = Object.entries(of).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {given.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** The first is shown unless the URL names another. Those that are not functions are left out. */
export function Tabs({ of }: { of: Record<string, (() => ComponentChildren) | false | null | undefined> }) {
  const labels = Object.keys(of).filter((label) => of[label]);
  const asked = useParameter("tab");
  const current = labels.find((label) => label.toLowerCase() === asked) ?? labels[0] ?? "";
  const draw = of[current];
  return (
    <>
      <nav class="tabs" aria-label="Parts of this page">
        {labels.map((label) => (
          <a
            key={label}
            href={`${toHere({}).split("?")[0]}?tab=${label.toLowerCase()}`}
            aria-current={label === current && "page"}
          >
            {label}
          </a>
        ))}
      </nav>
      <div key={current} class="stack">
        {draw ? draw() : null}
      </div>
    </>
  );
}

/** A choice that is kept in the URL. */
export function Filter({ name, of }: { name: string; of: Record<string, string> }) {
  const current = useParameter(name);
  return (
    <nav class="filter" aria-label={`Filter by ${name}`}>
      {Object.entries(of).map(([label, value]) => (
        <a key={label} href={toHere({ [name]: value, page: undefined })} aria-current={value === current}>
          {label}
        </a>
      ))}
    </nav>
  );
}

type Kind = "campaigns" | "inventories" | "queues" | "users" | "coupons" | "orders" | "holds" | "webhooks";

export function Link({ kind, id, children }: Children & { kind: Kind; id: string | null | undefined }) {
  if (!id) return null;
  return <a href={to([kind, id])}>{children ?? (kind === "coupons" ? <code>{id}</code> : id)}</a>;
}
