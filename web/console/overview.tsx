// The first page: what is wrong, what is live, and what comes next.

import type { Campaign, Inventory, Queue } from "@firstcome/api";
import { useRead } from "./api/read.js";
import { CAMPAIGN_COLUMNS, NewCampaignLink } from "./campaigns/list.js";
import { isLive, isOver } from "./campaigns/troubles.js";
import { Findings } from "./health/findings.js";
import { useCurrentCampaigns } from "./health/troubles.js";
import { QUEUE_COLUMNS, waitingIn } from "./queues/queues.js";
import { INVENTORY_COLUMNS } from "./stock/inventories.js";
import { Loaded } from "./ui/loaded.js";
import { to } from "./ui/location.js";
import { Card, Empty, Heading, Link } from "./ui/parts.js";
import { type Column, Table } from "./ui/table.js";
import { Countdown, Time } from "./ui/time.js";

const MOST_SHOWN = 7;

export function OverviewPage() {
  const [queues, inventories] = [useRead("/v1/queues", { limit: 1000 }), useRead("/v1/inventories", { limit: 1000 })];
  return (
    <>
      <Heading title="Overview">
        <NewCampaignLink />
      </Heading>
      <Findings />
      <Loaded of={useCurrentCampaigns()}>
        {({ data: campaigns }) => (
          <div class="columns uneven">
            <div class="stack">
              <Live
                title="Live campaigns"
                page="campaigns"
                columns={CAMPAIGN_COLUMNS}
                rows={campaigns.filter(isLive)}
              />
              <Loaded of={queues}>
                {({ data }) =>
                  data.some(waitingIn) && (
                    <Live
                      title="Queues with people in them"
                      page="queues"
                      columns={QUEUE_COLUMNS}
                      rows={data.filter(waitingIn)}
                    />
                  )
                }
              </Loaded>
              <Loaded of={inventories}>
                {({ data }) =>
                  data.some(isOnSale) && (
                    <Live title="On sale" page="inventories" columns={INVENTORY_COLUMNS} rows={data.filter(isOnSale)} />
                  )
                }
              </Loaded>
            </div>
            <ComingUp
              campaigns={campaigns}
              queues={queues.data?.data ?? []}
              inventories={inventories.data?.data ?? []}
            />
          </div>
        )}
      </Loaded>
    </>
  );
}

const isOnSale = ({ state }: Inventory) => state === "open" || state === "paused";

function Live<Row extends { id: string; created_at: string }>(props: {
  title: string;
  page: string;
  rows: Row[];
  columns: Column<Row>[];
}) {
  const { title, page, rows, columns } = props;
  const newest = rows.toSorted((one, other) => Date.parse(other.created_at) - Date.parse(one.created_at));
  return (
    <Card title={title} actions={rows.length > MOST_SHOWN && <a href={to([page])}>See all</a>}>
      <Table rows={newest.slice(0, MOST_SHOWN)} columns={columns} keyOf={({ id }) => id} empty="Nothing is live now." />
    </Card>
  );
}

function ComingUp({
  campaigns,
  inventories,
  queues,
}: {
  campaigns: Campaign[];
  inventories: Inventory[];
  queues: Queue[];
}) {
  const events = (
    kind: "campaigns" | "inventories" | "queues",
    id: string,
    name: string,
    times: Record<string, string | null | undefined>,
    zone?: string | null,
  ) =>
    Object.entries(times).flatMap(([what, at]) =>
      at && Date.parse(at) > Date.now() ? [{ kind, id, name, what, at, zone }] : [],
    );
  const coming = [
    ...campaigns
      .filter((campaign) => !isOver(campaign))
      .flatMap(({ id, name, rounds, next_rounds, opens_at, closes_at, admission, time_zone }) =>
        events(
          "campaigns",
          id,
          name,
          {
            Opens: rounds ? null : opens_at,
            "Next round": next_rounds?.[0],
            [admission === "draw" ? "Draw" : "Closes"]: closes_at,
          },
          time_zone,
        ),
      ),
    ...inventories.flatMap(({ id, opens_at, closes_at, draw }) =>
      events("inventories", id, id, { "Sale opens": opens_at, Draw: draw?.closes_at, "Sale closes": closes_at }),
    ),
    ...queues.flatMap(({ id, opens_at }) => events("queues", id, id, { "Queue opens": opens_at })),
  ].sort((one, other) => Date.parse(one.at) - Date.parse(other.at));
  return (
    <Card title="Coming up">
      {coming.length === 0 ? (
        <Empty>Nothing is scheduled.</Empty>
      ) : (
        <ol class="timeline coming">
          {coming.slice(0, MOST_SHOWN).map(({ kind, id, name, what, at, zone }) => (
            <li key={`${kind} ${id} ${what}`} class="info">
              <p class="moment">
                {what} in <Countdown until={at} />
              </p>
              <Link kind={kind} id={id}>
                {name}
              </Link>
              <span class="soft">
                <Time at={at} zone={zone} />
              </span>
            </li>
          ))}
        </ol>
      )}
    </Card>
  );
}
