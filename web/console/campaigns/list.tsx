import type { Campaign } from "@firstcome/api";
import { may } from "../api/session.js";
import { QueryBox } from "../forms/query-box.js";
import { number } from "../ui/format.js";
import { go, to, toHere, useParameter } from "../ui/location.js";
import { Badge, Card, Filter, Heading, Link, Share } from "../ui/parts.js";
import { type Column, List } from "../ui/table.js";
import { offerOf } from "./terms.js";
import { isOver, lacksCodes } from "./troubles.js";

export function CampaignBadge({ campaign }: { campaign: Campaign }) {
  if (campaign.gate === "unavailable" && campaign.state === "open")
    return <Badge state="failing" label="Unavailable" />;
  if (campaign.codes.source === "import" && !isOver(campaign)) return <Badge state="running" label="For imports" />;
  return campaign.state === "sold_out" && lacksCodes(campaign) ? (
    <Badge state="waiting" label="No codes" />
  ) : (
    <Badge state={campaign.state} />
  );
}

export const CAMPAIGN_COLUMNS: Column<Campaign>[] = [
  {
    heading: "Campaign",
    cell: (campaign) => (
      <div class="named">
        <Link kind="campaigns" id={campaign.id}>
          {campaign.name}
        </Link>
        <span class="soft">{offerOf(campaign)}</span>
      </div>
    ),
  },
  { heading: "State", cell: (campaign) => <CampaignBadge campaign={campaign} /> },
  { heading: "Claimed", cell: ({ admitted, quantity }) => <Share value={admitted} of={quantity} label="Claimed" /> },
  { heading: "Redeemed", kind: "number", cell: (campaign) => number(campaign.redeemed) },
];

export function NewCampaignLink() {
  return may("admin") ? (
    <a class="button primary" href={to(["new-campaign"])}>
      New campaign
    </a>
  ) : null;
}

export function CampaignsPage() {
  const [search, show] = [useParameter("search"), useParameter("show")];
  return (
    <>
      <Heading title="Campaigns">
        <NewCampaignLink />
      </Heading>
      <div class="toolbar">
        <Filter name="show" of={{ Current: "", Ended: "ended", All: "all" }} />
        <QueryBox
          label="Filter by name"
          value={search}
          onSubmit={(search) => go(toHere({ search, page: undefined }))}
        />
      </div>
      <Card>
        <List
          route="/v1/campaigns"
          parameters={{ search, ended: show === "all" ? undefined : show === "ended" }}
          columns={CAMPAIGN_COLUMNS}
          keyOf={({ id }) => id}
          empty={search ? `No campaign here has “${search}” in its name.` : "There are no campaigns here."}
        />
      </Card>
    </>
  );
}
