import assert from "node:assert/strict";
import { test } from "node:test";

import { explain, formatCountdown, formatMoney, layOut, parseMoney, toMajorUnits, watch } from "../dist/firstcome.js";

test("money is typed and shown in the currency's own units, by ISO 4217", () => {
  for (const [typed, currency, amount, shown] of [
    ["3", "USD", 300, "$3"],
    ["$1,200.5", "USD", 120_050, "$1,200.50"],
    ["0.07", "EUR", 7, "€0.07"],
    ["5,000", "KRW", 5000, "₩5,000"],
    ["15000", "IDR", 1_500_000, "IDR\u00a015,000"],
    ["1.25", "KWD", 1250, "KWD\u00a01.250"],
  ]) {
    assert.deepEqual([parseMoney(typed, currency), formatMoney(amount, currency, "en-US")], [amount, shown]);
  }
  for (const unclear of [
    "3,50 EUR",
    "1.000 EUR",
    "1.5 KRW",
    "1,250 KWD",
    "0,500 USD",
    "-1 USD",
    "€5 USD",
    "1e3 USD",
    "99999999999999999 USD",
  ]) {
    assert.equal(parseMoney(...unclear.split(" ")), undefined, unclear);
  }
});

test("any amount reads back as it is written", () => {
  for (let [step, seed] = [0, 7n]; step < 2000; step++) {
    seed = (seed * 6364136223846793005n + 1442695040888963407n) % 2n ** 64n;
    const [amount, currency] = [Number(seed >> BigInt(11 + (step % 53))), ["KRW", "USD", "KWD", "CLF"][step % 4]];
    assert.equal(parseMoney(toMajorUnits(amount, currency), currency), amount);
  }
});

test("countdowns and refusals are in a shopper's words", () => {
  assert.deepEqual([-1, 59.2, 3600, 3 * 86_400 - 1].map(formatCountdown), ["0:00", "1:00", "1 h 0 min", "2 days 23 h"]);
  assert.equal(explain("sold_out"), "They are all gone.");
  assert.equal(explain("constructor"), explain("anything else"));
});

test("a plan keeps its aisles, however wide, and loses no seat", () => {
  const seat = (row, number) => ({ id: `${row}${number}`, section: "S", row, number });
  const [{ columns, rows }] = layOut([
    seat("B", 1_000_000),
    seat("B", 2),
    seat("A", 1),
    seat("A", 4),
    { id: "box", section: "S" },
  ]);

  const placed = rows.map(({ seats }) => seats.map(({ id, column }) => `${id}@${column}`).join(" "));
  assert.deepEqual([columns, placed], [7, ["B2@1 B1000000@6", "A1@0 A4@3", "box@0"]]);
});

test("a watch drops an answer from before its refresh, and marks a failed read as stale", async () => {
  const [reads, seen] = [[], []];
  const read = () => reads[reads.push(Promise.withResolvers()) - 1].promise;
  const watching = watch(read, (watched) => seen.push(watched), 60_000);

  const refreshed = watching.refresh();
  reads[1].resolve("new");
  await refreshed;
  reads[0].resolve("old");
  const failed = watching.refresh();
  reads[2].reject(new Error("offline"));
  await failed;
  watching.stop();

  assert.deepEqual(seen, [
    { value: "new", isStale: false },
    { value: "new", isStale: true },
  ]);
});
