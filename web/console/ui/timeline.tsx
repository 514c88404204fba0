import type { ComponentChildren } from "preact";
import { Empty, type Tone } from "./parts.js";
import { Time } from "./time.js";

export interface Moment {
  /** Left out for how things stand now. */
  at?: string;
  title: ComponentChildren;
  detail?: ComponentChildren;
  tone?: Tone;
}

/** The newest comes first. Of two at one time, that is the later in the list. */
export function Timeline({ of }: { of: Moment[] }) {
  const instant = ({ at }: Moment) => (at ? Date.parse(at) : Number.MAX_SAFE_INTEGER);
  const moments = of.toSorted((one, other) => instant(one) - instant(other));
  if (moments.length === 0) return <Empty>Nothing has happened yet.</Empty>;
  const entries = moments.map(({ at, title, detail, tone = "plain" }, place) => (
    <li key={place} class={tone}>
      <div>
        <p class="moment">{title}</p>
        {detail && <div class="soft">{detail}</div>}
      </div>
      <span class="soft">{at ? <Time at={at} /> : "Now"}</span>
    </li>
  ));
  return <ol class="timeline">{entries.reverse()}</ol>;
}
