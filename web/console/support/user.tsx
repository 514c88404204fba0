import type { Coupon, Hold } from "@firstcome/api";
import { call } from "../api/call.js";
import { useRead } from "../api/read.js";
import { may } from "../api/session.js";
import { momentOf } from "../changes/changes.js";
import { couponColumns } from "../coupons/coupon.js";
import { Ask } from "../forms/actions.js";
import { Text } from "../forms/fields.js";
import { FieldError, type Values } from "../forms/values.js";
import { holdColumns, momentsOfHold } from "../stock/hold.js";
import { count, discountOff, inWords, worth } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { to } from "../ui/location.js";
import { Badge, Card, Heading, Link, Notice, Tabs } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { type Moment, Timeline } from "../ui/timeline.js";
import { Block, Unblock } from "./blocked.js";

const MOST_OF_A_KIND = 200;

export function UserPage({ id: user_id }: { id: string }) {
  return (
    <Loaded of={useRead("/v1/users/{user_id}", { user_id })}>
      {({ blocked }) => (
        <>
          <Heading title={user_id} about="User" badge={blocked && <Badge state="blocked" />}>
            {blocked ? <Unblock user={user_id} /> : <Block user={user_id} />}
            <Erase user_id={user_id} />
          </Heading>
          {blocked && (
            <Notice tone="bad" title="This user is blocked">
              Claims, holds and queues are refused. Coupons that were won before stay good.
            </Notice>
          )}
          <Tabs
            of={{
              Timeline: () => <UserTimeline user_id={user_id} />,
              Coupons: () => (
                <Card>
                  <List
                    route="/v1/users/{user_id}/coupons"
                    parameters={{ user_id }}
                    columns={couponColumns("campaign")}
                    keyOf={({ code }) => code}
                    empty="This user has no coupons."
                  />
                </Card>
              ),
              Claims: () => <Claims user_id={user_id} />,
              Holds: () => (
                <Card>
                  <List
                    route="/v1/users/{user_id}/holds"
                    parameters={{ user_id }}
                    columns={holdColumns("inventory")}
                    keyOf={({ id }) => id}
                    empty="This user has held nothing."
                  />
                </Card>
              ),
            }}
          />
        </>
      )}
    </Loaded>
  );
}

function momentsOfCoupon(coupon: Coupon): Moment[] {
  const { code, state, currency, order_id: order } = coupon;
  const link = <Link kind="coupons" id={code} />;
  const got: Moment = {
    at: coupon.issued_at,
    tone: "good",
    title: (
      <>
        Got {link} {state !== "issued" && <Badge state={state} />}
      </>
    ),
    detail: `${coupon.campaign_name} · ${worth(coupon.offer, coupon.min_order)}`,
  };
  if (!coupon.redeemed_at) return [got];
  const detail = currency && discountOff(currency, coupon.discount, coupon.amount);
  const title = (
    <>
      Spent {link}
      {order && (
        <>
          {" "}
          on order <a href={to(["search"], { text: order })}>{order}</a>
        </>
      )}
    </>
  );
  return [got, { at: coupon.redeemed_at, tone: "info", title, detail }];
}

function summaryOfHold(hold: Hold): Moment[] {
  const [taken, end] = momentsOfHold(hold);
  return taken ? [{ ...taken, detail: end?.title }] : [];
}

function UserTimeline({ user_id }: { user_id: string }) {
  const page = { user_id, limit: MOST_OF_A_KIND };
  const holds = useRead("/v1/users/{user_id}/holds", page);
  const changes = useRead("/v1/changes", { subject: user_id }, { enabled: may("admin") }).data?.data ?? [];
  const ofUser = changes
    .filter(({ action }) => action.startsWith("user."))
    .map((change) => ({ ...momentOf(change), detail: undefined }));
  return (
    <Card>
      <Loaded of={useRead("/v1/users/{user_id}/coupons", page)}>
        {(coupons) => (
          <Loaded of={holds}>
            {(holds) => (
              <>
                <Timeline
                  of={[
                    ...coupons.data.flatMap(momentsOfCoupon),
                    ...holds.data.flatMap(summaryOfHold),
                    ...ofUser.reverse(),
                  ]}
                />
                {(coupons.next_cursor ?? holds.next_cursor) && (
                  <p class="soft">There are more coupons or holds than this shows. The other tabs have them all.</p>
                )}
              </>
            )}
          </Loaded>
        )}
      </Loaded>
    </Card>
  );
}

function Claims({ user_id }: { user_id: string }) {
  return (
    <Card>
      <List
        route="/v1/users/{user_id}/claims"
        parameters={{ user_id }}
        keyOf={({ id }) => id}
        empty="This user has won nothing, and entered no draw. Claims that were turned away are not kept."
        columns={[
          { heading: "Campaign", cell: (claim) => <Link kind="campaigns" id={claim.campaign} /> },
          {
            heading: "Outcome",
            cell: ({ status, reason }) => (
              <>
                <Badge state={status} /> {reason && inWords(reason)}
              </>
            ),
          },
          { heading: "Round", cell: ({ round }) => round && <Time at={round} /> },
          { heading: "Coupon", cell: (claim) => <Link kind="coupons" id={claim.coupon?.code} /> },
        ]}
      />
    </Card>
  );
}

function Erase({ user_id }: { user_id: string }) {
  async function review(values: Values) {
    if (values.text("again") !== user_id) throw new FieldError("again", "That is not this user's id.");
    const page = { user_id, limit: 1000 };
    const [coupons, holds] = await Promise.all([
      call("get", "/v1/users/{user_id}/coupons", page),
      call("get", "/v1/users/{user_id}/holds", page),
    ]);
    const unspent = coupons.data.filter(({ state }) => state === "issued" || state === "locked").length;
    const live = holds.data.filter(({ state }) => state === "held").length;
    const atLeast = (coupons.next_cursor ?? holds.next_cursor) ? "at least " : "";
    return (
      <p>
        This revokes {atLeast}
        <strong>{count(unspent, "unspent coupon")}</strong> and releases {atLeast}
        <strong>{count(live, "hold")}</strong>. Nothing brings the user's history back.
      </p>
    );
  }
  return (
    <Ask
      needs="admin"
      label="Erase"
      title="Erase this user for good?"
      submit="Erase the user"
      done="The user is erased."
      isDangerous
      review={review}
      run={() => call("post", "/v1/users/{user_id}/erase", { user_id })}
    >
      <p>The id is taken out of every record. Afterwards it is a new user, who is not blocked and can win again.</p>
      <Text name="again" label="Type the user's id" required />
    </Ask>
  );
}
