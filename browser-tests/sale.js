// A shop in the middle of a sale, with something of everything.

export const MARKUP = '<img src=x onerror="alert(1)">민지';
export const LONG_NAME = "봄맞이 전 회원 대상 선착순 할인 쿠폰 (모바일 앱 전용, 일부 브랜드 제외, 1인 1매)";

const inHours = (hours) => new Date((Math.floor(Date.now() / 3_600_000) + hours) * 3_600_000);
const won = (amount) => ({ amount, currency: "KRW" });
const percent = (percent, max_amount) => ({ percent, max_amount, currency: "KRW" });
const times = (count, make) => Array.from({ length: count }, (_, place) => make(place));

export function seats(sections, rows, columns) {
  const seat = (section, row, place) => {
    const number = place + 1 + Number(place >= columns / 2);
    return { id: `${section}-${row}-${number}`, section, row, number };
  };
  return sections.flatMap((section) =>
    times(rows, (row) => times(columns, (place) => seat(section, `${row + 1}`, place))).flat(),
  );
}

async function campaigns({ api }) {
  const create = (id, name, quantity, terms) =>
    api("POST", "campaigns", { id, name, quantity, access: "users", ...terms });
  await api("POST", "queues", { id: "door", rate: 1, access: "users", opens_at: inHours(2) });
  await create("spring", "Spring flash sale", 200, {
    discount: percent(15, 20_000),
    min_order: 30_000,
    budget: won(2_000_000),
    valid_days: 14,
  });
  await create("app", LONG_NAME, 50, { discount: won(5000), stack: "app" });
  await create("odd", MARKUP, 9, { discount: won(1000) });
  await create("flyers", "Station flyers", 5000, { discount: won(3000), codes: { source: "bearer", prefix: "FLY-" } });
  await create("legacy", "Coupons of the old shop", 1000, { discount: won(2000), codes: { source: "import" } });
  await create("sneakers", "Sneaker raffle", 3, {
    admission: "draw",
    closes_at: inHours(30),
    discount: percent(30, 90_000),
  });
  await create("week", "Members' week", 14_000, {
    time_zone: "Asia/Seoul",
    opens_at: inHours(3),
    closes_at: inHours(171),
    rounds: { at: ["10:00", "20:00"], once_per: "day" },
    per_user_limit: 3,
    eligible: { grade: ["vip", "gold"] },
    queue: "door",
    tiers: [
      { id: "ten", name: "Basic", quantity: 600, discount: percent(10, 10_000) },
      { id: "half", name: "Half price", quantity: 100, discount: percent(50, 50_000), min_order: 80_000 },
    ],
  });
  const claim = (campaign, user_id) => api("POST", `campaigns/${campaign}/claims`, { user_id });
  await Promise.all([
    ...times(60, (user) => claim("spring", `member-${1000 + user}`)),
    ...times(5, (user) => claim("sneakers", `member-${1000 + user}`)),
    ...times(9, (user) => api("POST", "queues/door/entries", { user_id: `member-${1000 + user}` })),
    claim("odd", MARKUP),
  ]);
  await api("PUT", "campaigns/app/grants/apology", { user_ids: times(30, (user) => `member-${1000 + user}`) });
  await api("PATCH", "campaigns/spring", { quantity: 250, budget: won(3_000_000) });
  return [(await claim("spring", "minji")).coupon.code, (await claim("app", "minji")).coupon.code];
}

async function hall({ api }) {
  const items = seats(["1층", "Balcony"], 10, 16);
  await api("POST", "inventories", { id: "concert", access: "users", items });
  const take = (kind, user_id, more) =>
    api("POST", `inventories/concert/${kind}`, { user_id, best: { count: 4 }, ...more });
  await Promise.all(
    times(24, (user) => take(user % 4 === 0 ? "holds" : "sales", `fan-${user}`, user % 4 && { order_id: `T-${user}` })),
  );
  await api("PUT", "inventories/concert/items/Balcony-10-1", { quantity: 0 });
  await api("POST", "inventories/concert/waiting-list", { user_id: MARKUP, items: [{ id: "Balcony-10-1" }] });
  return take("holds", "minji");
}

export async function openSale(stage, receiver) {
  const { api } = stage;
  const webhook = await api("POST", "webhooks", {
    url: `${receiver}/hooks`,
    events: ["coupon.redeemed", "coupon.revoked"],
  });
  const [codes, hold] = await Promise.all([campaigns(stage), hall(stage)]);
  const lines = [
    { id: "linen-shirt", amount: 117_000, quantity: 3 },
    { id: "양말", amount: 9000 },
  ];
  await api("PUT", "orders/A-1042", { user_id: "minji", currency: "KRW", lines, codes, version: 1 });
  await api("POST", "orders/A-1042/redeem", { version: 1 });
  await api("POST", "orders/A-1042/refunds", { id: "r1", lines: [{ id: "linen-shirt", quantity: 1 }] });
  await api("PUT", `blocked-users/${encodeURIComponent(MARKUP)}`);
  await api("POST", "keys", { role: "support", name: "Helpdesk, evening shift" });
  return { code: codes[0], hold: hold.id, webhook: webhook.id };
}
