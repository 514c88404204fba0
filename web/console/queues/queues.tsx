import type { Queue } from "@firstcome/api";
import { formatCountdown } from "@firstcome/client";
import { call } from "../api/call.js";
import { useRead } from "../api/read.js";
import { may } from "../api/session.js";
import { History } from "../changes/changes.js";
import { Ask } from "../forms/actions.js";
import { Text } from "../forms/fields.js";
import { Pause } from "../forms/pause.js";
import { count, duration, number } from "../ui/format.js";
import { LiveChart, type Sample, useSamples } from "../ui/live-chart.js";
import { Loaded } from "../ui/loaded.js";
import { to } from "../ui/location.js";
import { Badge, Card, Facts, Figure, Figures, Heading, Link, Tabs } from "../ui/parts.js";
import { type Column, List } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { EditQueue, NewQueue } from "./settings.js";

export const waitingIn = ({ joined, serving }: Queue) => Math.max(joined - serving, 0);

export const QUEUE_COLUMNS: Column<Queue>[] = [
  { heading: "Queue", cell: ({ id }) => <Link kind="queues" id={id} /> },
  { heading: "State", cell: ({ state }) => <Badge state={state} /> },
  { heading: "Waiting", kind: "number", cell: (queue) => number(waitingIn(queue)) },
  { heading: "Let in", kind: "number", cell: (queue) => number(queue.admitted) },
  { heading: "A second", kind: "number", cell: (queue) => number(queue.rate) },
];

export function QueuesPage() {
  return (
    <>
      <Heading title="Queues" about="A waiting room lets a crowd in at a rate that your checkout can bear.">
        <NewQueue />
      </Heading>
      <Card>
        <List
          route="/v1/queues"
          parameters={{}}
          columns={QUEUE_COLUMNS}
          keyOf={({ id }) => id}
          empty="There are no queues."
        />
      </Card>
    </>
  );
}

export function QueuePage({ id }: { id: string }) {
  const reading = useRead("/v1/queues/{id}", { id }, { everyMs: 1000 });
  const samples = useSamples(reading.data, reading.readAt);
  return (
    <Loaded of={reading}>
      {(queue) => (
        <>
          <Heading title={id} parent={["Queues", to(["queues"])]} badge={<Badge state={queue.state} />}>
            <Pause of="queues" id={id} state={queue.state} />
            <EditQueue queue={queue} />
            <Ask
              needs="server"
              label="Remove a user"
              title="Take a user out of the queue"
              submit="Remove the user"
              done="The user is not in the queue now."
              run={(values) =>
                call("delete", "/v1/queues/{id}/entries/{user_id}", { id, user_id: values.text("user") })
              }
            >
              <Text name="user" label="User" required hint="The place is lost. The user can join again at the end." />
            </Ask>
          </Heading>
          <Figures>
            <Figure label="Waiting" value={waitingIn(queue)} />
            <Figure
              label="Longest wait"
              value={queue.state === "open" ? formatCountdown(waitingIn(queue) / queue.rate) : "–"}
            >
              at {count(queue.rate, "user")} a second
            </Figure>
            <Figure label="Let in" value={queue.admitted} />
            <Figure label="Joined" value={queue.joined} />
          </Figures>
          <Tabs
            of={{
              Summary: () => <Summary queue={queue} samples={samples} />,
              Timeline: may("admin") && (() => <History subject={id} kind="queue" />),
            }}
          />
        </>
      )}
    </Loaded>
  );
}

function Summary({ queue, samples }: { queue: Queue; samples: Sample<Queue>[] }) {
  return (
    <>
      <div class="columns">
        <LiveChart
          title="Users a second"
          samples={samples}
          isRate
          of={{ "Let in": (now) => now.admitted, Joining: (now) => now.joined }}
        />
        <LiveChart title="In the queue" samples={samples} of={{ Waiting: waitingIn }} />
      </div>
      <Card title="Settings">
        <Facts
          of={{
            "First let in": queue.opens_at && <Time at={queue.opens_at} />,
            Order: queue.shuffle ? "Those who come before it opens are shuffled." : "As users come.",
            "A turn lasts": duration(queue.pass_seconds),
            "Inside at once": queue.max_active ? `At most ${number(queue.max_active)}` : "No limit",
            "Who can join":
              queue.access === "users" ? "Browsers and apps, directly." : "Only your own servers, for a user.",
          }}
        />
      </Card>
    </>
  );
}
