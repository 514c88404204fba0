import type { Order } from "@firstcome/api";
import { call } from "../api/call.js";
import { useRead } from "../api/read.js";
import { Ask } from "../forms/actions.js";
import { Count, Row } from "../forms/fields.js";
import type { Values } from "../forms/values.js";
import { count, listOf, money, number, unitsIn } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { Badge, Card, Figure, Figures, Heading, Link } from "../ui/parts.js";
import { Table } from "../ui/table.js";
import { type Moment, Timeline } from "../ui/timeline.js";
import { momentOfStep } from "./steps.js";

export function OrderPage({ id }: { id: string }) {
  return <Loaded of={useRead("/v1/orders/{id}", { id })}>{(order) => <OrderView order={order} />}</Loaded>;
}

function OrderView({ order }: { order: Order }) {
  const sum = (amount: number) => money(amount, order.currency);
  return (
    <>
      <Heading
        title={order.id}
        badge={<Badge state={order.state} />}
        about={
          <>
            Order of <Link kind="users" id={order.user_id} />
          </>
        }
      >
        <OrderActions order={order} />
      </Heading>
      <Figures>
        <Figure label="Before discounts" value={sum(order.amount)} />
        <Figure label="Discount" value={sum(order.discount)} />
        <Figure label={order.redeemed_at ? "Paid" : "To pay"} value={sum(order.payable)} />
        <Figure label="Paid back" value={sum(order.refunded)} />
      </Figures>
      <Card title="Lines">
        <Table
          rows={order.lines}
          keyOf={(line) => line.id}
          empty="It has no lines."
          columns={[
            { heading: "Line", cell: (line) => line.id },
            { heading: "Units", kind: "number", cell: (line) => number(line.quantity) },
            { heading: "Returned", kind: "number", cell: (line) => number(line.refunded_quantity) },
            { heading: "Amount", kind: "number", cell: (line) => sum(line.amount) },
            { heading: "Discount", kind: "number", cell: (line) => sum(line.discount) },
            { heading: "Payable", kind: "number", cell: (line) => sum(line.payable) },
          ]}
        />
      </Card>
      <div class="columns">
        <Card title="Coupons">
          <Table
            rows={order.coupons}
            keyOf={(coupon) => coupon.code}
            empty="It has no coupons."
            columns={[
              { heading: "Code", cell: (coupon) => <Link kind="coupons" id={coupon.code} /> },
              { heading: "Discount", kind: "number", cell: (coupon) => sum(coupon.discount) },
            ]}
          />
        </Card>
        <Card title="Timeline">
          <OrderTimeline order={order} />
        </Card>
      </div>
    </>
  );
}

/** An order does not keep when it was locked or released. Its coupons do. */
function OrderTimeline({ order }: { order: Order }) {
  const [code = ""] = order.codes;
  const history = useRead("/v1/coupons/{code}", { code }, { enabled: code !== "" }).data?.history ?? [];
  const locks = history.filter((step) => step.order_id === order.id && ["locked", "released"].includes(step.action));
  const moments: Moment[] = locks.map(({ currency, ...step }) => momentOfStep(step));
  if (order.redeemed_at)
    moments.push({ at: order.redeemed_at, title: `Paid ${money(order.payable, order.currency)}`, tone: "info" });
  if (order.state === "expired" && order.locked_until)
    moments.push({ at: order.locked_until, title: "The lock lapsed" });
  for (const { at, amount, lines } of order.refunds) {
    const detail = listOf(lines.map((line) => `${line.id} × ${line.quantity}`));
    moments.push({ at, title: `Refunded ${money(amount, order.currency)}`, detail, tone: "warn" });
  }
  return <Timeline of={moments} />;
}

function OrderActions({ order }: { order: Order }) {
  const { id, version, state } = order;
  const coupons = count(order.coupons.length, "coupon");
  if (state === "redeemed") return <Refund order={order} />;
  if (state !== "locked" && state !== "expired") return null;
  return (
    <>
      <Ask
        needs="server"
        label="Mark as paid"
        title="Redeem this order"
        done="Redeemed."
        run={() => call("post", "/v1/orders/{id}/redeem", { id }, { version })}
      >
        <p>
          This spends {coupons}. Do it only if {money(order.payable, order.currency)} has been paid.
        </p>
      </Ask>
      <Ask
        needs="server"
        label="Release"
        title="Release this order"
        done="Released."
        isDangerous
        run={() => call("post", "/v1/orders/{id}/release", { id }, { version })}
      >
        <p>This frees {coupons}. A payment that is under way will fail.</p>
      </Ask>
    </>
  );
}

function Refund({ order: { id, lines, currency } }: { order: Order }) {
  const open = lines.filter((line) => line.refunded_quantity < line.quantity);
  function refund(values: Values, key: string, dry_run: boolean) {
    const asked = open.map((line) => ({ id: line.id, quantity: values.count(`line.${line.id}`) ?? 0 }));
    return call(
      "post",
      "/v1/orders/{id}/refunds",
      { id, dry_run },
      { id: key, lines: asked.filter((line) => line.quantity > 0) },
    );
  }
  async function review(values: Values) {
    const { amount, lines } = await refund(values, "preview", true);
    const units = unitsIn(lines);
    return (
      <p>
        For {units}, pay back <strong>{money(amount, currency)}</strong>. This records that for good, and moves no
        money.
      </p>
    );
  }
  return (
    <Ask
      needs="server"
      label="Refund"
      title="Refund returned units"
      done="The refund is recorded."
      isDangerous
      review={review}
      run={(values, key) => refund(values, key, false)}
    >
      <Row>
        {open.map((line) => (
          <Count
            key={line.id}
            name={`line.${line.id}`}
            label={line.id}
            hint={`Up to ${line.quantity - line.refunded_quantity}`}
          />
        ))}
      </Row>
    </Ask>
  );
}
