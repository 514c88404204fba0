import type { Delivery, Webhook } from "@firstcome/api";
import { useQuery } from "@tanstack/preact-query";
import { type Body, call } from "../api/call.js";
import { useRead } from "../api/read.js";
import { History } from "../changes/changes.js";
import { Action, Ask } from "../forms/actions.js";
import { Checks, Text } from "../forms/fields.js";
import { FieldError, type Values } from "../forms/values.js";
import { CloseButton, showDialog } from "../ui/dialog.js";
import { count } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { go, to } from "../ui/location.js";
import { Badge, Card, Heading, Link, Notice, Tabs } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { Timeline } from "../ui/timeline.js";
import { showSecret } from "./secret.js";

type EventType = Body<"post", "/v1/webhooks">["events"][number];

/** The kinds of event are read from the gateway's own description. */
function useEventTypes(): string[] {
  const read = async () => (await fetch("openapi.json")).json();
  const { data } = useQuery({ queryKey: ["openapi.json"], queryFn: read, staleTime: Infinity });
  return (
    data?.paths["/v1/webhooks"].post.requestBody.content["application/json"].schema.properties.events.items.enum ?? []
  );
}

function Fields() {
  return (
    <>
      <Text name="url" label="Address" type="url" required placeholder="https://shop.example/hooks" />
      <Checks name="events" label="Events" options={useEventTypes().map((event) => [event, event])} />
    </>
  );
}

function definitionOf(values: Values) {
  if (!values.isOn("events")) throw new FieldError("events", "Choose at least one event.");
  return { url: values.text("url"), events: values.list("events") as EventType[] };
}

/** An address can have a password or a token in it. */
const shortened = (url: string) => new URL(url).host + new URL(url).pathname;

function useIsFailing(id: string): boolean {
  return useRead("/v1/vitals", {}).data?.failing_webhooks.includes(id) ?? false;
}

function WebhookBadge({ id, enabled }: Webhook) {
  const isFailing = useIsFailing(id);
  return <Badge state={enabled ? (isFailing ? "failing" : "on") : "off"} />;
}

export function WebhooksPage() {
  async function create(values: Values) {
    const definition = definitionOf(values);
    const isTwin = ({ url, events }: Webhook) =>
      url === new URL(definition.url).href && events.toSorted().join() === definition.events.toSorted().join();
    // After a lost answer, the API would make a second one.
    if ((await call("get", "/v1/webhooks", { limit: 1000 })).data.some(isTwin)) {
      throw new FieldError("url", "This webhook exists. If you have not seen its secret, open it and make a new one.");
    }
    showSecret("The signing secret", (await call("post", "/v1/webhooks", {}, definition)).secret);
  }
  return (
    <>
      <Heading title="Webhooks" about="They tell your other systems what happens here.">
        <Ask needs="admin" label="New webhook" title="New webhook" submit="Create the webhook" isPrimary run={create}>
          <Fields />
        </Ask>
      </Heading>
      <Card>
        <List
          route="/v1/webhooks"
          parameters={{}}
          keyOf={({ id }) => id}
          empty="There are no webhooks."
          columns={[
            {
              heading: "Receiver",
              cell: ({ id, url }) => (
                <Link kind="webhooks" id={id}>
                  {shortened(url)}
                </Link>
              ),
            },
            { heading: "State", cell: (webhook) => <WebhookBadge {...webhook} /> },
            {
              heading: "Events",
              cell: ({ events }) => (events.length > 3 ? count(events.length, "kind") : events.join(", ")),
            },
          ]}
        />
      </Card>
    </>
  );
}

export function WebhookPage({ id }: { id: string }) {
  const isFailing = useIsFailing(id);
  return (
    <Loaded of={useRead("/v1/webhooks/{id}", { id })}>
      {(webhook) => (
        <>
          <Heading
            title={shortened(webhook.url)}
            parent={["Webhooks", to(["webhooks"])]}
            badge={<WebhookBadge {...webhook} />}
            about={webhook.events.join(", ")}
          >
            <WebhookActions webhook={webhook} />
          </Heading>
          {isFailing && (
            <Notice tone="bad" title="The receiver is not taking its events">
              Each is tried again for a day.{" "}
              {webhook.backing_off_until && (
                <>
                  The next try is at <Time at={webhook.backing_off_until} />.
                </>
              )}
            </Notice>
          )}
          <Tabs of={{ Deliveries: () => <Deliveries id={id} />, Timeline: () => <History subject={id} /> }} />
        </>
      )}
    </Loaded>
  );
}

function WebhookActions({ webhook: { id, url, events, enabled } }: { webhook: Webhook }) {
  const route = "/v1/webhooks/{id}";
  const rotate = async () =>
    showSecret("The new signing secret", (await call("post", `${route}/rotate`, { id })).secret);
  const remove = () => call("delete", route, { id }).then(() => go(to(["webhooks"])));
  return (
    <>
      <Action
        needs="admin"
        label={enabled ? "Turn off" : "Turn on"}
        run={() => call("patch", route, { id }, { enabled: !enabled })}
      />
      <Ask
        needs="admin"
        label="Edit"
        title="Edit the webhook"
        submit="Save"
        done="The webhook is changed."
        initial={{ url, events: events.join() }}
        run={(values) => call("patch", route, { id }, definitionOf(values))}
      >
        <Fields />
      </Ask>
      <Ask needs="admin" label="New secret" title="Replace the signing secret?" submit="Replace it" run={rotate}>
        <p>For a day, deliveries are signed with both the old and the new one.</p>
      </Ask>
      <Ask
        needs="admin"
        label="Delete"
        title="Delete this webhook?"
        submit="Delete the webhook"
        done="The webhook is deleted."
        isDangerous
        run={remove}
      >
        <p>
          Its receiver stops getting {count(events.length, "kind")} of event. All its deliveries go with it, also those
          that are still to be sent.
        </p>
      </Ask>
    </>
  );
}

const answerOf = ({ status, error }: Delivery["attempts"][number]) => (status ? `HTTP ${status}` : error);

function aboutOf({ payload, id }: Delivery): string {
  const { data = {} } = JSON.parse(payload);
  return [data.code ?? data.id, data.user_id].filter(Boolean).join(" · ") || id;
}

function inspect(delivery: Delivery): void {
  showDialog(
    delivery.event_type,
    <div class="form">
      <Timeline
        of={[
          { at: delivery.queued_at, title: "Queued" },
          ...delivery.attempts.map((attempt) => ({ at: attempt.at, title: answerOf(attempt) })),
        ]}
      />
      <pre>{JSON.stringify(JSON.parse(delivery.payload), null, 2)}</pre>
      <footer>
        <CloseButton label="Close" />
      </footer>
    </div>,
  );
}

function Deliveries({ id }: { id: string }) {
  return (
    <Card>
      <List
        route="/v1/webhooks/{id}/deliveries"
        parameters={{ id }}
        everyMs={2000}
        keyOf={(delivery) => delivery.id}
        empty="Nothing has been sent."
        columns={[
          {
            heading: "Event",
            cell: (delivery) => (
              <div class="named">
                {delivery.event_type}
                <span class="soft">{aboutOf(delivery)}</span>
              </div>
            ),
          },
          { heading: "State", cell: ({ state }) => <Badge state={state} /> },
          {
            heading: "Last answer",
            cell: ({ attempts }) => attempts.slice(-1).map((last) => `${answerOf(last)}, on try ${attempts.length}`),
          },
          { heading: "Queued", cell: (delivery) => <Time at={delivery.queued_at} /> },
          {
            heading: "Actions",
            kind: "buttons",
            cell: (delivery) => (
              <>
                <button type="button" class="button" onClick={() => inspect(delivery)}>
                  Inspect
                </button>
                <Action
                  needs="admin"
                  label="Resend"
                  done="It is queued again."
                  run={() =>
                    call("post", "/v1/webhooks/{id}/deliveries/{delivery}/resend", { id, delivery: delivery.id })
                  }
                />
              </>
            ),
          },
        ]}
      />
    </Card>
  );
}
