import type { Campaign } from "@firstcome/api";
import { call } from "../api/call.js";
import { useRead } from "../api/read.js";
import { Ask } from "../forms/actions.js";
import { Export } from "../forms/export.js";
import { Text } from "../forms/fields.js";
import { count, number } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { Badge, Card, Facts } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { Time } from "../ui/time.js";

const STATES = { open: "Taking entries", awaiting: "Waiting for its public number", drawing: "Drawing", done: "Drawn" };

/** How many have entered a campaign's draw, while that is still to be run. */
export function useEntrants({ id, admission }: Campaign): number {
  const draw = useRead("/v1/campaigns/{id}/draw", { id }, { everyMs: 2000, enabled: admission === "draw" }).data;
  return draw && draw.state !== "done" ? draw.entries : 0;
}

export function Draw({ of, id, zone }: { of: "campaigns" | "inventories"; id: string; zone?: string | null }) {
  const route = `/v1/${of}/{id}/draw` as const;
  return (
    <>
      <Loaded of={useRead(route, { id }, { everyMs: 2000 })}>
        {(draw) => (
          <Card
            title="The draw"
            actions={
              draw.state === "awaiting" && (
                <Ask
                  needs="admin"
                  label="Give the public number"
                  title="Run the draw"
                  submit="Draw the winners"
                  done="The draw has begun."
                  isPrimary
                  review={async (values) => (
                    <p>
                      This ranks {count(draw.entries, "entry", "entries")} by <code>{values.text("number")}</code>. It
                      can be done once, and cannot be undone.
                    </p>
                  )}
                  run={(values) => call("post", route, { id }, { public_number: values.text("number") })}
                >
                  <Text
                    name="number"
                    label="Public number"
                    required
                    hint={`Exactly as it was announced: ${draw.awaits}`}
                  />
                </Ask>
              )
            }
          >
            <Facts
              of={{
                State: <Badge state={draw.state} label={STATES[draw.state]} />,
                Entries: number(draw.entries),
                "Entries close": <Time at={draw.closes_at} zone={zone} />,
                "Public number": draw.public_number ?? draw.awaits,
                Commitment: <code>{draw.commitment}</code>,
                "Digest of the entries": draw.entries_digest && <code>{draw.entries_digest}</code>,
                Seed: draw.seed && <code>{draw.seed}</code>,
              }}
            />
          </Card>
        )}
      </Loaded>
      <Card title="Entries" actions={<Export route={`${route}/entries`} parameters={{ id }} name={`${id}-entries`} />}>
        <List
          route={`${route}/entries`}
          parameters={{ id }}
          keyOf={(entry) => entry.entry_id}
          empty="Nobody has entered."
          columns={[
            { heading: "Entry", cell: (entry) => <code>{entry.entry_id}</code> },
            {
              heading: "Result",
              cell: (entry) =>
                entry.won ? (
                  <Badge state="granted" label="Won" />
                ) : (
                  entry.passed_over && <Badge state="skipped" label="Passed over" />
                ),
            },
            { heading: "Rank", kind: "number", cell: (entry) => entry.rank && number(entry.rank) },
          ]}
        />
      </Card>
    </>
  );
}
