// The fields of a campaign. `isFixed` is for those that cannot change after its first claim.

import type { Campaign } from "@firstcome/api";
import { randomId } from "../../common/store.js";
import {
  Access,
  Check,
  Checks,
  Choice,
  Count,
  Id,
  Lines,
  Money,
  type Option,
  QueueChoice,
  Row,
  Select,
  Text,
  When,
} from "../forms/fields.js";
import { useForm } from "../forms/form.js";
import { capitalised, LOCALE } from "../ui/format.js";
import { Card } from "../ui/parts.js";
import { zonesWith } from "../ui/time.js";
import { limitField, slugOf } from "./definition.js";
import { currencyOf } from "./terms.js";

const CURRENCY_NAMES = new Intl.DisplayNames(LOCALE, { type: "currency" });
const DAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].map((day): Option => [day, capitalised(day)]);
const WAYS: Option[] = [
  ["first", "First come, first served", "One stock, until it is gone."],
  ["rounds", "In rounds", "Fresh stock at set times of day."],
  ["draw", "By a draw", "Users enter, and winners are drawn at the end."],
];
const KINDS: Option[] = [
  ["percent", "A percentage"],
  ["amount", "An amount"],
  ["none", "None: my checkout decides"],
];
const SOURCES: Option[] = [
  ["generated", "Made for each winner", "Users tap to claim."],
  ["shared", "One word for all", "Users type it, such as SUMMER24."],
  ["bearer", "Printed codes", "Each works once, as on flyers."],
  ["pool", "My own list", "Winners get codes that you upload."],
  ["import", "From another system", "Coupons that have owners already."],
];

type Fixed = { isFixed: boolean };

export function CampaignFields({ edited }: { edited?: Campaign }) {
  const [isNew, isFixed] = [!edited, (edited?.admitted ?? 0) > 0];
  const { values } = useForm();
  const suggested = slugOf(values.text("name"));
  return (
    <>
      <Card title="The campaign">
        <Row>
          <Text name="name" label="Name" required hint="Shoppers can see it." />
          <Count name="quantity" label="Coupons in all" required />
          {isNew && <Id required={!suggested} placeholder={suggested} />}
        </Row>
        <Choice name="way" label="How they are won" options={WAYS} disabled={isFixed} />
        {values.text("way") === "rounds" && <RoundFields isFixed={isFixed} />}
        {values.text("way") === "draw" && (
          <Text
            name="awaits"
            label="Public number to wait for"
            disabled={isFixed}
            hint="Optional. Name one that nobody can know before the close, such as a lottery's. You then give it to run the draw."
          />
        )}
      </Card>
      <WorthFields isFixed={isFixed} hasCurrency={Boolean(edited && currencyOf(edited))} />
      <TimeFields isFixed={isFixed} hasLastDay={Boolean(edited?.valid_until)} />
      <UserFields isFixed={isFixed} />
      <CodeFields isFixed={isFixed} />
      <details class="card">
        <summary>Products, combining and other settings</summary>
        <Row>
          <Text name="tags" label="Only items tagged" placeholder="brand:acme, shoes" disabled={isFixed} />
          <Text name="except" label="Never items tagged" placeholder="sale" disabled={isFixed} />
          <Text
            name="stack"
            label="Coupon group"
            placeholder="order"
            hint="An order takes one coupon of each group."
            disabled={isFixed}
          />
        </Row>
        <Check
          name="leased"
          label="Leased admission"
          hint="For gateways that are far from Redis. It needs no limit for a user."
          disabled={isFixed}
        />
        <Lines name="metadata" label="Metadata" hint="A JSON object of your own." />
      </details>
    </>
  );
}

function RoundFields({ isFixed: disabled }: Fixed) {
  return (
    <>
      <Row>
        <Text name="times" label="Rounds open at" placeholder="10:00, 20:00" required disabled={disabled} />
        {!useForm().values.isOn("has_tiers") && (
          <Count name="round_quantity" label="Coupons in each round" required disabled={disabled} />
        )}
        <Select
          name="once_per"
          label="A user can win"
          options={[
            ["round", "Once a round"],
            ["day", "Once a day"],
          ]}
          disabled={disabled}
        />
      </Row>
      <Checks name="days" label="Only on these days" options={DAYS} disabled={disabled} />
    </>
  );
}

function WorthFields({ isFixed, hasCurrency }: Fixed & { hasCurrency: boolean }) {
  const { values, set } = useForm();
  const [currency, tiers] = [values.text("currency"), values.list("tiers")];
  const codes = new Set([...values.list("currency"), ...Intl.supportedValuesOf("currency")].sort());
  const currencies = [...codes].map((code): Option => [code, `${code} · ${CURRENCY_NAMES.of(code)}`]);
  const withTier = (key = randomId()) => ({ tiers: [...tiers, key].join(), [`tier.${key}.kind`]: "percent" });
  return (
    <Card title="What a coupon is worth">
      <Row>
        <Select
          name="currency"
          label="Currency"
          options={[["", "Choose a currency"], ...currencies]}
          disabled={isFixed && hasCurrency}
        />
        <Money
          name="budget"
          label="Budget"
          currency={currency}
          hint="Optional. The most that all discounts may add up to."
        />
        <Count name="budget_uses" label="Most uses" hint="Optional. How many can be spent." />
      </Row>
      <fieldset class="stack" disabled={isFixed}>
        <label class="check">
          <input
            type="checkbox"
            checked={values.isOn("has_tiers")}
            onChange={({ currentTarget }) =>
              set({ has_tiers: currentTarget.checked ? "on" : "", ...(tiers.length === 0 && withTier()) })
            }
          />
          Users choose one of several tiers
        </label>
        {values.isOn("has_tiers") ? (
          <>
            {tiers.map((key, place) => (
              <fieldset key={key} class="tier stack">
                <legend>Tier {place + 1}</legend>
                <Row>
                  <Text name={`tier.${key}.name`} label="Tier name" />
                  <Count
                    name={`tier.${key}.quantity`}
                    label={values.text("way") === "rounds" ? "Coupons in each round" : "Coupons"}
                    required
                  />
                </Row>
                <OfferFields prefix={`tier.${key}.`} />
                {tiers.length > 1 && (
                  <button type="button" class="button" onClick={() => set({ tiers: tiers.toSpliced(place, 1).join() })}>
                    Remove tier {place + 1}
                  </button>
                )}
              </fieldset>
            ))}
            <button type="button" class="button" onClick={() => set(withTier())}>
              Add a tier
            </button>
          </>
        ) : (
          <OfferFields prefix="" />
        )}
      </fieldset>
    </Card>
  );
}

function OfferFields({ prefix }: { prefix: string }) {
  const { values } = useForm();
  const [kind, currency] = [values.text(`${prefix}kind`), values.text("currency")];
  return (
    <Row>
      <Select name={`${prefix}kind`} label="Discount" options={KINDS} />
      {kind === "percent" && (
        <Text name={`${prefix}percent`} label="Percent off" inputMode="decimal" unit="%" required />
      )}
      {kind === "percent" && (
        <Money name={`${prefix}cap`} label="Up to" currency={currency} hint="Without it, there is no cap." />
      )}
      {kind === "amount" && <Money name={`${prefix}amount`} label="Amount off" currency={currency} required />}
      {kind !== "none" && (
        <Money name={`${prefix}min_order`} label="Minimum order" currency={currency} hint="Optional." />
      )}
    </Row>
  );
}

function TimeFields({ isFixed, hasLastDay }: Fixed & { hasLastDay: boolean }) {
  const { values } = useForm();
  const [zone, isDraw] = [values.text("zone"), values.text("way") === "draw"];
  return (
    <Card title="When">
      <Row>
        <Select
          name="zone"
          label="Time zone"
          options={zonesWith(zone).map((zone) => [zone, zone])}
          disabled={isFixed}
        />
        <When name="opens_at" label="Opens" zone={zone} hint="Blank is now." />
        <When name="closes_at" label="Closes" zone={zone} hint={!isDraw && "Blank is never."} required={isDraw} />
      </Row>
      <Row>
        <Text
          name="valid_until"
          label="Last day to spend a coupon"
          type="date"
          hint={isFixed ? "It can only be moved later." : "Optional. It is good to the end of that day."}
          disabled={isFixed && !hasLastDay}
        />
        <Count
          name="valid_days"
          label="Days to spend it in"
          hint="Optional. Counted from when it is won."
          disabled={isFixed}
        />
      </Row>
    </Card>
  );
}

function UserFields({ isFixed }: Fixed) {
  const { values } = useForm();
  const way = values.text("way");
  return (
    <Card title="Who">
      <Row>
        {way !== "draw" && (
          <Count
            name={limitField(way, values.text("source"))}
            label="Most coupons for one user"
            hint="Blank is no limit."
            disabled={isFixed}
          />
        )}
        <QueueChoice />
      </Row>
      <Access disabled={isFixed} />
      <Lines
        name="eligible"
        label="Only for these members"
        placeholder="grade = vip, gold"
        hint="Optional. A rule on each line, about what your sign-in says of a user."
        disabled={isFixed}
      />
    </Card>
  );
}

function CodeFields({ isFixed: disabled }: Fixed) {
  const source = useForm().values.text("source");
  return (
    <Card title="Codes">
      <Choice name="source" label="Where they come from" options={SOURCES} disabled={disabled} />
      {source !== "pool" && source !== "import" && (
        <Row>
          {source === "shared" && <Text name="code" label="The word" required disabled={disabled} />}
          <Text name="prefix" label="Codes begin with" placeholder="SPRING-" hint="Optional." disabled={disabled} />
          <Text
            name="pattern"
            label="And go on like"
            placeholder="XXXX-XXXX"
            hint="Optional. Each X is drawn at random."
            disabled={disabled}
          />
        </Row>
      )}
    </Card>
  );
}
