// Creating, copying and editing a campaign. Each is said back before it is done.

import type { Campaign } from "@firstcome/api";
import { useState } from "preact/hooks";
import { saved } from "../../common/store.js";
import { call } from "../api/call.js";
import { refresh, useRead } from "../api/read.js";
import { Difference } from "../changes/changes.js";
import { Form } from "../forms/form.js";
import { unlessMade } from "../forms/unless-made.js";
import { changed, type Draft, FieldError, type Values } from "../forms/values.js";
import { count, sums } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { go, to, useParameter } from "../ui/location.js";
import { Card, type Children, Heading, Notice } from "../ui/parts.js";
import { endOfDay } from "../ui/time.js";
import { notify } from "../ui/toast.js";
import { blankDraft, type Definition, definitionOf, draftOf, editOf, slugOf } from "./definition.js";
import { CampaignFields } from "./fields.js";
import { currencyOf, NextRounds, Terms } from "./terms.js";

/** So that a reload, or a look at another page, loses nothing. */
const unfinished = saved<Draft | null>(sessionStorage, "new-campaign", null);

export function NewCampaignPage() {
  const id = useParameter("like");
  const original = useRead("/v1/campaigns/{id}", { id }, { everyMs: false, enabled: id !== "" });
  return (
    <div class="stack narrow">
      <Heading title="New campaign" parent={["Campaigns", to(["campaigns"])]} />
      {id ? (
        <Loaded of={original}>{(campaign) => <Copy campaign={campaign} />}</Loaded>
      ) : (
        <Creation initial={unfinished.get() ?? blankDraft()} keep={(draft) => unfinished.set(draft)} />
      )}
    </div>
  );
}

function Copy({ campaign }: { campaign: Campaign }) {
  const { opens_at, closes_at, valid_until: until, time_zone: zone } = campaign;
  const times = {
    opens_at,
    closes_at,
    valid_until: until && zone && !until.includes("T") ? endOfDay(until, zone) : until,
  };
  const past = Object.entries(times).filter(([, time]) => Date.parse(time ?? "") < Date.now());
  const blanks = Object.fromEntries(past.map(([field]) => [field, ""]));
  return (
    <Creation initial={{ ...draftOf(campaign), id: "", name: `${campaign.name} (copy)`, ...blanks }}>
      {past.length > 0 && (
        <Notice tone="warn" title="Dates that have passed are left blank">
          Set them under When.
        </Notice>
      )}
    </Creation>
  );
}

function Creation({ initial, keep, children }: Children & { initial: Draft; keep?: (draft: Draft | null) => void }) {
  const define = (values: Values): Definition => ({
    ...definitionOf(values),
    id: values.text("id") || slugOf(values.text("name")),
  });
  async function review(values: Values) {
    const definition = define(values);
    if (Date.parse(definition.closes_at ?? "") < Date.now()) throw new FieldError("closes_at", "This time has passed.");
    const campaign = await call("post", "/v1/campaigns", { dry_run: true }, definition);
    return <Review campaign={campaign} request={["POST /v1/campaigns", definition]} />;
  }
  async function create(values: Values) {
    const definition = define(values);
    const { id, codes } = definition;
    const exists = () => call("get", "/v1/campaigns/{id}", { id });
    await unlessMade(call("post", "/v1/campaigns", {}, definition), exists, "The campaign is created.");
    keep?.(null);
    const tabs: Record<string, string> = { pool: "codes", bearer: "codes", import: "imports" };
    go(to(["campaigns", id], { tab: tabs[codes?.source ?? ""] }));
  }
  const discard = (
    <a class="button" href={to(["campaigns"])} onClick={() => keep?.(null)}>
      Discard
    </a>
  );
  return (
    <Form initial={initial} submit="Create the campaign" review={review} run={create} cancel={discard} onChange={keep}>
      {children}
      <CampaignFields />
    </Form>
  );
}

export function EditCampaignPage({ id }: { id: string }) {
  const reading = useRead("/v1/campaigns/{id}", { id });
  return (
    <div class="stack narrow">
      <Heading title="Edit the campaign" parent={[reading.data?.name ?? id, to(["campaigns", id])]} />
      <Loaded of={reading}>{(campaign) => <Editing campaign={campaign} />}</Loaded>
    </div>
  );
}

function Editing({ campaign }: { campaign: Campaign }) {
  const [original] = useState(campaign);
  const { id } = campaign;
  const isFixed = campaign.admitted > 0;
  const patch = (values: Values, dry_run: boolean) =>
    call("patch", "/v1/campaigns/{id}", { id, dry_run }, editOf(original, values));
  async function review(values: Values) {
    const edit = editOf(original, values);
    if (Object.keys(edit).length === 0) throw new Error("nothing has been changed");
    const edited = await patch(values, true);
    const edits = (of: Campaign) => Object.fromEntries(Object.entries(of).filter(([field]) => field in edit));
    return (
      <Review campaign={edited} request={[`PATCH /v1/campaigns/${id}`, edit]}>
        <Card title="What changes">
          <Difference
            before={changed(edits(edited), edits(campaign))}
            after={changed(edits(campaign), edits(edited))}
            currency={currencyOf(edited)}
          />
        </Card>
      </Review>
    );
  }
  async function save(values: Values) {
    await patch(values, false);
    notify("The campaign is changed.");
    await refresh();
    go(to(["campaigns", id]));
  }
  return (
    <Form
      initial={draftOf(original)}
      submit="Save the changes"
      review={review}
      run={save}
      cancel={
        <a class="button" href={to(["campaigns", id])}>
          Discard
        </a>
      }
    >
      {isFixed && (
        <Notice tone="info" title="Users have claimed these coupons">
          So what they are worth, and how they are won, can no longer change.
        </Notice>
      )}
      <CampaignFields edited={campaign} />
    </Form>
  );
}

function Cost({ campaign: { at_most: most, quantity, discount, tiers } }: { campaign: Campaign }) {
  if (!most) return null;
  const inRounds = most.rounds === null ? "" : ` in ${count(most.rounds, "round")}`;
  const fewer = most.coupons < quantity ? `, which is fewer than the ${count(quantity, "coupon")} in all` : "";
  const coupons = `It can give out ${count(most.coupons, "coupon")}${inRounds}${fewer}.`;
  if (most.cost)
    return (
      <Notice tone={most.coupons > 0 ? "info" : "warn"} title={`It can cost at most ${sums(most.cost)}`}>
        {coupons}
      </Notice>
    );
  const isSet = discount || tiers?.some((tier) => tier.discount);
  return (
    <Notice tone="warn" title={isSet ? "Nothing limits what it can cost" : "Its cost is up to your checkout"}>
      {coupons} {isSet && "Give each percentage a cap, or set a budget."}
    </Notice>
  );
}

function Review({
  campaign,
  request: [line, body],
  children,
}: Children & { campaign: Campaign; request: [string, object] }) {
  const given = line.startsWith("POST")
    ? (key: string, value: unknown) => (key === "per_user_limit" ? value : (value ?? undefined))
    : undefined;
  return (
    <>
      {children}
      <Cost campaign={campaign} />
      <Card title={campaign.name}>
        <Terms campaign={campaign} />
      </Card>
      <NextRounds campaign={campaign} />
      <details class="card">
        <summary>As an API request</summary>
        <pre>{`${line}\n${JSON.stringify(body, given, 2)}`}</pre>
      </details>
    </>
  );
}
