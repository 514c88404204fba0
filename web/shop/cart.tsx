import { explain, FirstcomeError, type Cart as Lines, type Ranking } from "@firstcome/client";
import { useEffect, useState } from "preact/hooks";
import { randomId, useStore } from "../common/store.js";
import { backEnd, type Catalog, firstcome, guests, price } from "./back-end.js";
import { useLive } from "./hooks.js";
import { Button, DiscountCard, Note, Offer, Stepper } from "./parts.js";

type Quantities = Record<string, number>;

interface Payment {
  id: string;
  purchase: { quantities: Quantities; codes: string[]; payable: number; declined: boolean };
}

const SHIPPING = "shipping";
const MOST_OF_A_PRODUCT = 9;

function linesOf({ products }: Catalog, quantities: Quantities): Lines["lines"] {
  const lines = products.map(({ id, price }) => {
    const quantity = id === SHIPPING ? 1 : (quantities[id] ?? 0);
    return { id, quantity, amount: price * quantity, tags: [id] };
  });
  return lines.filter((line) => line.quantity > 0);
}

export function Cart(catalog: Catalog) {
  const [basket, unanswered] = [
    guests<Quantities>("basket", { beans: 1, kettle: 1 }),
    guests<Payment | null>("payment", null),
  ];
  const [quantities, pending] = [useStore(basket), useStore(unanswered)];
  const [[declined, setDeclined], [receipt, setReceipt]] = [
    useState(false),
    useState<{ payable: number; discount: number }>(),
  ];
  const quote = async () => ({
    quantities,
    ...(await firstcome.quote({ currency: catalog.currency, lines: linesOf(catalog, quantities) })),
  });
  const live = useLive(quote, { inputs: [quantities] });

  /** It is kept until it has an answer, and sent again as it is. So it is taken once, also across a reload. */
  async function pay(payment: Payment) {
    unanswered.set(payment);
    try {
      setReceipt(await backEnd("PUT", `orders/${payment.id}`, payment.purchase));
      basket.set({});
    } catch (error) {
      if (error instanceof FirstcomeError) unanswered.set(null);
      throw error;
    }
    unanswered.set(null);
    return undefined;
  }
  useEffect(() => void (pending && live.act(() => pay(pending))), []);

  function change(id: string, quantity: number): void {
    basket.set({ ...quantities, [id]: quantity });
    setReceipt(undefined);
    live.say("");
  }

  const products = catalog.products
    .filter(({ id }) => id !== SHIPPING)
    .map(({ id, name, price: each }) => (
      <li key={id} class="line">
        <div>
          <strong>{name}</strong>
          <p class="soft">{price(each)}</p>
        </div>
        <Stepper
          label={name}
          value={quantities[id] ?? 0}
          range={[0, MOST_OF_A_PRODUCT]}
          onChange={(quantity) => change(id, quantity)}
        />
      </li>
    ));

  return (
    <Offer way="Checkout" title="Your cart" live={live}>
      {(ranking) => {
        if (pending)
          return (
            <>
              <Note tone="plain">We are confirming your payment of {price(pending.purchase.payable)}.</Note>
              <Button live={live} action={() => pay(pending)}>
                Check again
              </Button>
            </>
          );
        const { codes, payable } = ranking.best;
        const checkout = { ...live, isBusy: live.isBusy || ranking.quantities !== quantities };
        const payment = () => ({ id: randomId(), purchase: { quantities, codes, payable, declined } });
        return (
          <>
            {receipt && (
              <div role="status">
                <Note tone="good">
                  Thank you! You paid {price(receipt.payable)}
                  {receipt.discount > 0 && `, and saved ${price(receipt.discount)}`}.
                </Note>
              </div>
            )}
            <ul>{products}</ul>
            {Object.values(quantities).some(Boolean) && (
              <>
                <Totals ranking={ranking} shipping={catalog.products.find(({ id }) => id === SHIPPING)?.price ?? 0} />
                <Button live={checkout} action={() => pay(payment())}>
                  Pay {price(payable)}
                </Button>
                <label class="pretend">
                  <input type="checkbox" checked={declined} onChange={() => setDeclined(!declined)} /> Pretend that the
                  card is declined
                </label>
              </>
            )}
          </>
        );
      }}
    </Offer>
  );
}

function Totals({ ranking: { data, best }, shipping }: { ranking: Ranking; shipping: number }) {
  const coupons = data
    .filter(({ state }) => state === "issued")
    .map(({ code, offer, min_order, campaign_name, refusal }) => {
      const isUsed = best.codes.includes(code);
      const about = isUsed ? "" : refusal ? explain(refusal) : "Another coupon saves you as much or more.";
      return (
        <DiscountCard
          key={code}
          discount={offer}
          minOrder={min_order}
          title={campaign_name}
          about={about}
          isOver={!isUsed}
        >
          {isUsed && <span class="tag good">Applied</span>}
        </DiscountCard>
      );
    });
  return (
    <>
      {coupons.length > 0 ? (
        coupons
      ) : (
        <p class="soft">
          You have no coupons. <a href="#coupons">Get one first?</a>
        </p>
      )}
      <dl class="totals">
        <div>
          <dt>Items</dt>
          <dd>{price(best.payable + best.discount - shipping)}</dd>
        </div>
        <div>
          <dt>Shipping</dt>
          <dd>{price(shipping)}</dd>
        </div>
        {best.discount > 0 && (
          <div>
            <dt>Coupons</dt>
            <dd>−{price(best.discount)}</dd>
          </div>
        )}
        <div>
          <dt>Total</dt>
          <dd>{price(best.payable)}</dd>
        </div>
      </dl>
    </>
  );
}
