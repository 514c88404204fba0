// Steering a campaign.

import type { Campaign } from "@firstcome/api";
import { call, once } from "../api/call.js";
import { may } from "../api/session.js";
import { useEntrants } from "../draws/draw.js";
import { Ask } from "../forms/actions.js";
import { Select, Text } from "../forms/fields.js";
import { Pause } from "../forms/pause.js";
import { unlessMade } from "../forms/unless-made.js";
import type { Values } from "../forms/values.js";
import { count } from "../ui/format.js";
import { go, to } from "../ui/location.js";
import { Card, Link } from "../ui/parts.js";
import { notify } from "../ui/toast.js";
import { isOver } from "./troubles.js";

function end({ id }: Campaign, verb: "close" | "cancel"): Promise<void> {
  const wanted = verb === "close" ? "closed" : "cancelled";
  const isMade = async () => (await call("get", "/v1/campaigns/{id}", { id })).state === wanted;
  return unlessMade(call("post", `/v1/campaigns/{id}/${verb}`, { id }), isMade, `The campaign is ${wanted}.`);
}

export function CampaignActions({ campaign }: { campaign: Campaign }) {
  if (!may("admin")) return null;
  return (
    <>
      {!isOver(campaign) && <Pause of="campaigns" id={campaign.id} state={campaign.state} />}
      <a class="button" href={to(["new-campaign"], { like: campaign.id })}>
        Copy
      </a>
      {campaign.state !== "cancelled" && (
        <a class="button" href={to(["campaigns", campaign.id, "edit"])}>
          Edit
        </a>
      )}
    </>
  );
}

/** Its dialog shows the counts of when it was opened, and a drop goes on meanwhile. */
export function Ending({ campaign }: { campaign: Campaign }) {
  const { id, state, admitted, redeemed, remaining } = campaign;
  const entrants = useEntrants(campaign);
  if (!may("admin") || (state === "cancelled" && admitted > 0)) return null;
  async function remove() {
    await call("delete", "/v1/campaigns/{id}", { id });
    go(to(["campaigns"]));
  }
  return (
    <Card title="End it">
      <p class="soft">None of these can be undone.</p>
      <div class="actions">
        {!isOver(campaign) && (
          <Ask
            needs="admin"
            label="Close"
            title="Close this campaign for good?"
            submit="Close the campaign"
            isDangerous
            run={() => end(campaign, "close")}
          >
            <p>
              {campaign.admission === "draw"
                ? `Nobody more can enter. The draw is still held at its time, among ${count(entrants, "entrant")}.`
                : `The ${count(remaining, "coupon")} that nobody has claimed will never be given out. Those that are out stay good.`}
            </p>
          </Ask>
        )}
        {state !== "cancelled" && (
          <Ask
            needs="admin"
            label="Cancel and revoke"
            title="Cancel this campaign for good?"
            submit="Cancel the campaign"
            isDangerous
            run={() => end(campaign, "cancel")}
          >
            <p>
              {entrants > 0 ? (
                <>
                  This calls the draw off for <strong>{count(entrants, "entrant")}</strong>, and nobody wins.
                </>
              ) : (
                <>
                  This revokes every coupon that is still good:{" "}
                  <strong>up to {count(admitted - redeemed, "coupon")}</strong>
                  {isOver(campaign) ? "" : ", and any that are won before you confirm"}. Those that were redeemed stay
                  so.
                </>
              )}
            </p>
          </Ask>
        )}
        {admitted + entrants === 0 && (
          <Ask
            needs="admin"
            label="Delete"
            title="Delete this campaign?"
            submit="Delete the campaign"
            done="The campaign is deleted."
            isDangerous
            run={remove}
          >
            <p>
              It has given out no coupons. Its id{campaign.pooled ? ` and its ${count(campaign.pooled, "code")}` : ""}{" "}
              can then be used again.
            </p>
          </Ask>
        )}
      </div>
    </Card>
  );
}

export function TierChoice({ campaign: { tiers } }: { campaign: Campaign }) {
  if (!tiers) return null;
  return (
    <Select
      name="tier"
      label="Tier"
      required
      options={[["", "Choose a tier"], ...tiers.map((tier): [string, string] => [tier.id, tier.name ?? tier.id])]}
    />
  );
}

export function GiveOne({ campaign }: { campaign: Campaign }) {
  const { id, state, codes, admission } = campaign;
  async function claim(values: Values, key: string) {
    const body = { user_id: values.text("user"), tier: values.text("tier") || null };
    const headers = { ...once(key).headers, prefer: "wait=5" };
    const { status, coupon } = await call("post", "/v1/campaigns/{id}/claims", { id }, body, { headers });
    if (status === "pending") throw new Error("the claim is still on its way; send it again to find out");
    notify(
      <>
        {body.user_id} has {coupon ? <Link kind="coupons" id={coupon.code} /> : "won a coupon"}.
      </>,
    );
  }
  if (state !== "open" || admission === "draw" || codes.source === "bearer" || codes.source === "import") return null;
  return (
    <Ask
      needs="server"
      label="Give one to a user"
      title="Claim a coupon for a user"
      submit="Give the coupon"
      run={claim}
    >
      <Text name="user" label="User" required hint="The campaign's limits apply." />
      <TierChoice campaign={campaign} />
    </Ask>
  );
}
