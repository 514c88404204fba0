// What keeps a campaign from doing its job.

import type { Campaign } from "@firstcome/api";

export interface Trouble {
  tone: "bad" | "warn";
  title: string;
  advice: string;
  /** The tab on which it is mended. */
  tab?: string;
}

export const isOver = ({ state }: Campaign) => state === "closed" || state === "cancelled";
export const isLive = (campaign: Campaign) =>
  !isOver(campaign) && campaign.state !== "scheduled" && campaign.codes.source !== "import";
export const lacksCodes = (campaign: Campaign) =>
  !isOver(campaign) &&
  campaign.pooled !== null &&
  campaign.pooled <= campaign.admitted &&
  campaign.admitted < campaign.quantity;

export function troublesOf(campaign: Campaign): Trouble[] {
  const { budget, budget_used: used, draw, state } = campaign;
  const isSpent =
    (used?.amount ?? 0) >= (budget?.amount ?? Infinity) || (used?.uses ?? 0) >= (budget?.uses ?? Infinity);
  const troubles: (Trouble | false)[] = [
    campaign.gate === "unavailable" &&
      !isOver(campaign) && {
        tone: "bad",
        title: "Claims are being turned away",
        advice:
          "Its gate is closed. That takes a few seconds after an edit; otherwise Redis or the workers need attention.",
      },
    lacksCodes(campaign) && {
      tone: "warn",
      title: "It has no codes left",
      advice: "Nobody can get a coupon until you add some.",
      tab: "codes",
    },
    campaign.codes.source === "bearer" &&
      !isOver(campaign) &&
      (campaign.pooled ?? 0) > campaign.quantity && {
        tone: "warn",
        title: "It has more printed codes than coupons",
        advice: "The last to type theirs will be refused. Raise its coupons in all, unless that is meant.",
      },
    isSpent &&
      state !== "cancelled" && {
        tone: "warn",
        title: "Its budget is used up",
        advice: "Checkout refuses its coupons. Raise the budget, or close the campaign so that no more are won.",
      },
    Boolean(draw?.awaits) &&
      state === "closed" &&
      campaign.issued === 0 &&
      Date.parse(campaign.closes_at ?? "") < Date.now() && {
        tone: "warn",
        title: "Its draw has no winners",
        advice: "If it is still waiting for its public number, give that under Draw.",
        tab: "draw",
      },
  ];
  return troubles.filter((trouble) => trouble !== false);
}
