// What is wrong now, and what to do about it.

import type { Vitals } from "@firstcome/api";
import { ApiError, NO_ANSWER } from "../api/call.js";
import { useRead } from "../api/read.js";
import { may } from "../api/session.js";
import { type Trouble, troublesOf } from "../campaigns/troubles.js";
import { capitalised, count, number } from "../ui/format.js";
import { useIsStale } from "../ui/loaded.js";
import { to } from "../ui/location.js";

export type Finding = Trouble & { href?: string };

const OFTEN = { everyMs: 3000 };
const SLOW_RELAY_SECONDS = 10;
const LONG_BACKLOG = 1000;
const TELL = "Tell whoever runs Firstcome";

const ADVICE: [RegExp, string][] = [
  [/worker/i, `Winners get no coupons until one runs, and nothing is lost. ${TELL} to start a worker.`],
  [/redis/i, `Claims are turned away until it is back, and nothing is lost. ${TELL}.`],
  [/kafka/i, `Claims cannot be confirmed until it is back. ${TELL}.`],
  [/postgres|database/i, `Checkout, holds and changes fail until it is back. ${TELL}.`],
];

function ofGateway(error: Error | null, isLate: boolean): Finding[] {
  if (isLate || (error instanceof ApiError && error.status === NO_ANSWER)) {
    return [
      {
        tone: "bad",
        title: "The gateway does not answer",
        advice: `Shoppers may be getting errors. ${TELL}, unless your own connection is down.`,
      },
    ];
  }
  return (error?.message.split("; ") ?? []).map((fault) => ({
    tone: "bad",
    title: capitalised(fault),
    advice: ADVICE.find(([about]) => about.test(fault))?.[1] ?? `${TELL}.`,
  }));
}

function ofBacklogs(vitals: Vitals): Finding[] {
  const {
    unsettled_records: unsettled,
    unrelayed_seconds: delay,
    dead_letters: letters,
    failing_webhooks: webhooks,
  } = vitals;
  const health = to(["health"]);
  const findings: (Finding | false)[] = [
    unsettled > LONG_BACKLOG && {
      tone: "warn",
      title: "Coupons are slow to reach their winners",
      advice: "The workers are behind. Nothing is lost, and it is usual for a while after a rush.",
      href: health,
    },
    delay > SLOW_RELAY_SECONDS && {
      tone: "bad",
      title: `Changes have not reached Kafka for ${number(Math.round(delay))} seconds`,
      advice: `A restore of the database would lose them. ${TELL}.`,
      href: health,
    },
    letters > 0 && {
      tone: "warn",
      title: `${count(letters, "record")} could not be processed`,
      advice: `${TELL}: the runbook says what to do with dead letters.`,
      href: health,
    },
    webhooks.length > 0 && {
      tone: "warn",
      title: `${count(webhooks.length, "webhook is", "webhooks are")} failing`,
      advice: "Another system is missing events, which are tried again for a day. Check the receiver.",
      href: may("admin") ? to(webhooks.length === 1 ? ["webhooks", ...webhooks] : ["webhooks"]) : undefined,
    },
  ];
  return findings.filter((finding) => finding !== false);
}

export const useCurrentCampaigns = () => useRead("/v1/campaigns", { ended: false, limit: 1000 });

/** `undefined` until it is known that all is well, or that something is not. */
export function useFindings(): Finding[] | undefined {
  const [ready, vitals, campaigns] = [
    useRead("/readyz", {}, OFTEN),
    useRead("/v1/vitals", {}, OFTEN),
    useCurrentCampaigns(),
  ];
  const own = ofGateway(ready.error, useIsStale(ready) && !ready.error);
  const ofCampaigns = (campaigns.data?.data ?? []).flatMap((campaign) =>
    troublesOf(campaign).map((trouble) => ({
      ...trouble,
      title: `${campaign.name}: ${trouble.title.toLowerCase()}`,
      href: to(["campaigns", campaign.id], { tab: trouble.tab }),
    })),
  );
  const unread = own.length === 0 ? ofGateway(vitals.error ?? campaigns.error, false) : [];
  const findings = [...own, ...unread, ...(vitals.data ? ofBacklogs(vitals.data) : []), ...ofCampaigns];
  const isKnown = findings.length > 0 || (ready.data && vitals.data && campaigns.data);
  return isKnown ? findings.toSorted((one, other) => one.tone.localeCompare(other.tone)) : undefined;
}
