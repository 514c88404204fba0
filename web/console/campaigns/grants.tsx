import type { Campaign, SkipReason } from "@firstcome/api";
import { call } from "../api/call.js";
import { upload } from "../api/files.js";
import { Ask } from "../forms/actions.js";
import { Export } from "../forms/export.js";
import { Id } from "../forms/fields.js";
import { chosenColumn, chosenFile, FileChoice } from "../forms/file.js";
import { FieldError, type Values } from "../forms/values.js";
import { count, money, number, worth } from "../ui/format.js";
import { toHere, useParameter } from "../ui/location.js";
import { Badge, Card, Facts, Link, Notice, Share } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { TierChoice } from "./actions.js";
import { budgetOf } from "./terms.js";
import { isOver } from "./troubles.js";

const ROUTE = "/v1/campaigns/{id}/grants/{grant}";
const REASONS: Record<SkipReason, string> = {
  already_holds: "Had this coupon already",
  blocked: "Is blocked",
  out_of_stock: "The coupons ran out",
  rejected: "A rule of your database refused it",
  closed: "The campaign had closed",
  cancelled: "It was cancelled",
};

export function Grants({ campaign }: { campaign: Campaign }) {
  const [{ id }, shown] = [campaign, useParameter("grant")];
  return (
    <>
      <Card title="Coupons for a list of users" actions={!isOver(campaign) && <NewGrant campaign={campaign} />}>
        <List
          route="/v1/campaigns/{id}/grants"
          parameters={{ id }}
          everyMs={1000}
          keyOf={(grant) => grant.id}
          empty="A grant gives one coupon to each user in a file."
          columns={[
            {
              heading: "Grant",
              cell: (grant) => <a href={toHere({ grant: grant.id, results: undefined })}>{grant.id}</a>,
            },
            { heading: "State", cell: ({ state }) => <Badge state={state} /> },
            {
              heading: "Progress",
              cell: (grant) => <Share value={grant.granted + grant.skipped} of={grant.total} label="Progress" />,
            },
            { heading: "Sent", cell: (grant) => <Time at={grant.created_at} /> },
            { heading: "Granted", kind: "number", cell: (grant) => number(grant.granted) },
            { heading: "Skipped", kind: "number", cell: (grant) => number(grant.skipped) },
            {
              heading: "Actions",
              kind: "buttons",
              cell: ({ id: grant, state, total, granted, skipped }) =>
                state === "running" && (
                  <Ask
                    needs="admin"
                    label="Stop"
                    title={`Stop ${grant} for good?`}
                    submit="Stop the grant"
                    done="It is stopped."
                    isDangerous
                    run={() => call("post", `${ROUTE}/cancel`, { id, grant })}
                  >
                    <p>
                      Up to {count(total - granted - skipped, "user")} will get no coupon. Those who have one keep it.
                    </p>
                  </Ask>
                ),
            },
          ]}
        />
      </Card>
      {shown && <Results id={id} grant={shown} />}
    </>
  );
}

function Results({ id, grant }: { id: string; grant: string }) {
  return (
    <Card
      title={`Results of ${grant}`}
      actions={<Export route={`${ROUTE}/results`} parameters={{ id, grant }} name={`${id}-${grant}`} />}
    >
      <List
        route={`${ROUTE}/results`}
        parameters={{ id, grant }}
        pager="results"
        everyMs={2000}
        keyOf={(result) => result.user_id}
        empty="It has no users."
        columns={[
          { heading: "User", cell: (result) => <Link kind="users" id={result.user_id} /> },
          { heading: "Outcome", cell: ({ outcome }) => <Badge state={outcome} /> },
          { heading: "Reason", cell: ({ reason }) => reason && REASONS[reason] },
        ]}
      />
    </Card>
  );
}

function NewGrant({ campaign }: { campaign: Campaign }) {
  function send(values: Values, dry_run: boolean) {
    const parameters = {
      id: campaign.id,
      grant: values.text("id"),
      tier: values.text("tier"),
      column: chosenColumn(values, "user_id"),
      dry_run,
    };
    return upload("put", ROUTE, parameters, chosenFile(values));
  }
  async function review(values: Values) {
    const forecast = await send(values, true);
    if (!("would_grant" in forecast) || forecast.would_grant === undefined)
      throw new FieldError("id", "A grant has this name already.");
    const { would_grant: granted, remaining = 0 } = forecast;
    const discount = campaign.tiers?.find(({ id }) => id === values.text("tier"))?.discount ?? campaign.discount;
    const each = discount?.amount ?? discount?.max_amount;
    if (!forecast.fits)
      throw new Error(
        `${count(granted, "user")} would get a coupon, and ${number(remaining)} are left; raise the quantity first`,
      );
    return (
      <>
        <p>
          <strong>{count(granted, "user")}</strong> will get a coupon. Afterwards they can only be revoked one by one,
          or with the whole campaign.
        </p>
        {campaign.budget && (
          <Notice tone="warn" title="This campaign has a budget">
            {budgetOf(campaign.budget)} These coupons count against it too.
          </Notice>
        )}
        <Facts
          of={{
            "Each is worth": worth(discount),
            "They can cost": each && discount?.currency && `At most ${money(each * granted, discount.currency)}`,
            "Users in the file": number(forecast.total),
            "Repeated rows": number(forecast.repeated),
            "Have it already": number(forecast.already_holds ?? 0),
            Blocked: number(forecast.blocked ?? 0),
            "Coupons left after it": number(remaining - granted),
          }}
        />
      </>
    );
  }
  return (
    <Ask
      needs="admin"
      label="New grant"
      title="Give coupons to a list of users"
      submit="Give the coupons"
      done="The grant has begun."
      isPrimary
      review={review}
      run={(values) => send(values, false)}
    >
      <Id label="Name of this grant" placeholder="outage-march" />
      <TierChoice campaign={campaign} />
      <FileChoice
        columns={[{ name: "user_id", label: "Column of users" }]}
        hint="Nothing is given before you have reviewed it."
      />
    </Ask>
  );
}
