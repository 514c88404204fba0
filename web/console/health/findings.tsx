import { count } from "../ui/format.js";
import { to } from "../ui/location.js";
import { Notice } from "../ui/parts.js";
import { useFindings } from "./troubles.js";

const MOST_SHOWN = 8;

export function Findings() {
  const findings = useFindings();
  if (!findings) return <Notice tone="plain" title="Checking…" />;
  if (findings.length === 0) return <Notice tone="good" title="Everything is working" />;
  return (
    <section class="stack tight" aria-label="What is wrong">
      {findings.slice(0, MOST_SHOWN).map(({ tone, title, advice, href }) => (
        <Notice
          key={title + href}
          tone={tone}
          title={title}
          action={
            href && (
              <a class="button" href={href}>
                Open
              </a>
            )
          }
        >
          {advice}
        </Notice>
      ))}
      {findings.length > MOST_SHOWN && <p class="soft">And {findings.length - MOST_SHOWN} more.</p>}
    </section>
  );
}

/** For every page. */
export function HealthLight() {
  const findings = useFindings();
  const [worst] = findings ?? [];
  return (
    <a href={to([])} class={`badge light ${worst?.tone ?? (findings ? "good" : "plain")}`}>
      {findings ? (worst ? count(findings.length, "problem") : "All well") : "Checking"}
    </a>
  );
}
