import type { Campaign } from "@firstcome/api";
import { useRead } from "../api/read.js";
import { may } from "../api/session.js";
import { History } from "../changes/changes.js";
import { couponColumns } from "../coupons/coupon.js";
import { Draw, useEntrants } from "../draws/draw.js";
import { Export } from "../forms/export.js";
import { money, number, sums } from "../ui/format.js";
import { LiveChart, type Sample, useSamples } from "../ui/live-chart.js";
import { Loaded } from "../ui/loaded.js";
import { to } from "../ui/location.js";
import { Card, Figure, Figures, Heading, Meter, Notice, Share, Tabs } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { CampaignActions, Ending, GiveOne } from "./actions.js";
import { Codes } from "./codes.js";
import { Grants } from "./grants.js";
import { Imports } from "./imports.js";
import { CampaignBadge } from "./list.js";
import { Report } from "./report.js";
import { currencyOf, NextRounds, offerOf, Terms } from "./terms.js";
import { isLive, isOver, troublesOf } from "./troubles.js";

export function CampaignPage({ id }: { id: string }) {
  const reading = useRead("/v1/campaigns/{id}", { id }, { everyMs: 1000 });
  // While the gate is away, the counts are the ledger's, and would jump when it is back.
  const samples = useSamples(reading.data?.gate === "unavailable" ? undefined : reading.data, reading.readAt);
  return <Loaded of={reading}>{(campaign) => <CampaignView campaign={campaign} samples={samples} />}</Loaded>;
}

type Props = { campaign: Campaign };

function CampaignView({ campaign, samples }: Props & { samples: Sample<Campaign>[] }) {
  const { id, codes, admission, rounds } = campaign;
  const isImported = codes.source === "import";
  return (
    <>
      <Heading
        title={campaign.name}
        parent={["Campaigns", to(["campaigns"])]}
        badge={<CampaignBadge campaign={campaign} />}
        about={
          <>
            <code>{id}</code> · {offerOf(campaign)}
          </>
        }
      >
        <CampaignActions campaign={campaign} />
      </Heading>
      {troublesOf(campaign).map(({ tone, title, advice }) => (
        <Notice key={title} tone={tone} title={title}>
          {advice}
        </Notice>
      ))}
      <Counts campaign={campaign} />
      <Tabs
        of={{
          Summary: () => <Summary campaign={campaign} samples={samples} />,
          Report: () => <Report campaign={campaign} />,
          Rounds: rounds && (() => <RoundList campaign={campaign} />),
          Draw: admission === "draw" && (() => <Draw of="campaigns" id={id} zone={campaign.time_zone} />),
          Coupons: () => <Coupons campaign={campaign} />,
          Codes: campaign.pooled !== null && may("admin") && (() => <Codes campaign={campaign} />),
          Grants:
            !rounds &&
            admission !== "draw" &&
            !isImported &&
            codes.source !== "bearer" &&
            (() => <Grants campaign={campaign} />),
          Imports: isImported && (() => <Imports campaign={campaign} />),
          Timeline: may("admin") && (() => <History subject={id} kind="campaign" currency={currencyOf(campaign)} />),
        }}
      />
    </>
  );
}

function Counts({ campaign }: Props) {
  const { admitted, issued, quantity, budget, budget_used: used } = campaign;
  const [currency, entrants] = [currencyOf(campaign), useEntrants(campaign)];
  if (entrants > 0 && campaign.state !== "cancelled") {
    return (
      <Figures>
        <Figure label="Entries" value={entrants} />
        <Figure label="Coupons to win" value={quantity} />
      </Figures>
    );
  }
  return (
    <Figures>
      <Figure label="Claimed" value={admitted}>
        of {number(quantity)}
        <Meter value={admitted} of={quantity} label="Claimed" />
      </Figure>
      <Figure label={isOver(campaign) ? "Never claimed" : "Left"} value={campaign.remaining}>
        {admitted > issued
          ? `${number(admitted - issued)} still being stored`
          : campaign.turned_away > 0 && `${number(campaign.turned_away)} turned away`}
      </Figure>
      <Figure label="Redeemed" value={campaign.redeemed}>
        {budget?.uses
          ? `of at most ${number(budget.uses)}`
          : issued > 0 && `${Math.round((100 * campaign.redeemed) / issued)}% of those claimed`}
      </Figure>
      <Figure label="Discounts given" value={sums(campaign.given_away) || (currency ? money(0, currency) : "0")}>
        {budget?.amount && budget.currency && (
          <>
            of {money(budget.amount, budget.currency)}
            <Meter value={used?.amount ?? 0} of={budget.amount} label="Budget used" />
          </>
        )}
      </Figure>
    </Figures>
  );
}

function Summary({ campaign, samples }: Props & { samples: Sample<Campaign>[] }) {
  return (
    <>
      {isLive(campaign) && campaign.admission !== "draw" && (
        <div class="columns">
          <LiveChart
            title="Claims a second"
            samples={samples}
            isRate
            of={{ Won: (now) => now.admitted, "Turned away": (now) => now.turned_away + now.refused }}
          />
          <LiveChart
            title="Coupons"
            samples={samples}
            of={{ Left: (now) => now.remaining, "Being stored": (now) => now.admitted - now.issued }}
          />
        </div>
      )}
      <Card title="Terms">
        <Terms campaign={campaign} />
      </Card>
      <NextRounds campaign={campaign} />
      <Ending campaign={campaign} />
    </>
  );
}

function RoundList({ campaign: { id, tiers, time_zone: zone } }: Props) {
  return (
    <Card>
      <List
        route="/v1/campaigns/{id}/rounds"
        parameters={{ id }}
        keyOf={(round) => round.opens_at}
        empty="No round falls between its opening and its end."
        columns={[
          { heading: "Opens", cell: (round) => <Time at={round.opens_at} zone={zone} /> },
          { heading: "Issued", cell: (round) => <Share value={round.issued} of={round.quantity} label="Issued" /> },
          Boolean(tiers) && {
            heading: "By tier",
            cell: (round) =>
              round.tiers
                ?.map((tier, place) => `${tiers?.[place]?.name ?? tier.id}: ${number(tier.issued)}`)
                .join(" · "),
          },
        ]}
      />
    </Card>
  );
}

function Coupons({ campaign }: Props) {
  const { id } = campaign;
  const actions = (
    <>
      <GiveOne campaign={campaign} />
      <Export route="/v1/campaigns/{id}/coupons" parameters={{ id }} name={`${id}-coupons`} />
    </>
  );
  return (
    <Card title="Coupons that are out" actions={actions}>
      <List
        route="/v1/campaigns/{id}/coupons"
        parameters={{ id }}
        columns={couponColumns("user")}
        keyOf={({ code }) => code}
        empty="None has been issued."
      />
      <p class="hint">In the export, amounts are in the currency's smallest unit: 896 USD is $8.96.</p>
    </Card>
  );
}
