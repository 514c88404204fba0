import type { Campaign, ReportDay, ReportDayPage } from "@firstcome/api";
import { toMajorUnits } from "@firstcome/client";
import { call, type Parameters } from "../api/call.js";
import { save } from "../api/files.js";
import { useRead } from "../api/read.js";
import { ExportButton } from "../forms/export.js";
import { Chart } from "../ui/chart.js";
import { money, number } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { useParameter } from "../ui/location.js";
import { Card, Filter } from "../ui/parts.js";
import { Table } from "../ui/table.js";
import { formatDay, formatShortDay, readersZone } from "../ui/time.js";
import { currencyOf } from "./terms.js";

const MOST_DAYS = 1000;
const LEAST_DAYS = 7;

/** The API's own export is in minor units, which a spreadsheet's reader would take for a hundred times the cost. */
async function exportReport(parameters: Parameters<"get", "/v1/campaigns/{id}/report">): Promise<void> {
  const { id, currency = "" } = parameters;
  const rows = ["day,issued,redeemed,refunded,discount,currency"];
  for (let cursor: string | null = ""; cursor !== null;) {
    const page: ReportDayPage = await call("get", "/v1/campaigns/{id}/report", {
      ...parameters,
      cursor,
      limit: MOST_DAYS,
    });
    for (const { day, issued, redeemed, refunded, discount } of page.data) {
      rows.push([day, issued, redeemed, refunded, toMajorUnits(discount, currency), currency].join());
    }
    cursor = page.next_cursor;
  }
  save(`${rows.join("\r\n")}\r\n`, `${id}-report`);
}

export function Report({ campaign }: { campaign: Campaign }) {
  const { id, given_away: spent } = campaign;
  const currencies = Object.keys(spent);
  const zones = [...new Set([campaign.time_zone ?? readersZone.get(), readersZone.get(), "UTC"])];
  const parameters = {
    id,
    time_zone: useParameter("zone") || zones[0],
    currency: useParameter("currency") || currencies[0] || currencyOf(campaign),
  };
  const choices = (all: string[]) => Object.fromEntries(all.map((one, place) => [one, place === 0 ? "" : one]));
  return (
    <>
      <div class="toolbar">
        <div class="actions">
          <span class="soft">Days in</span>
          <Filter name="zone" of={choices(zones)} />
          {currencies.length > 1 && <Filter name="currency" of={choices(currencies)} />}
        </div>
        <ExportButton run={() => exportReport(parameters)} />
      </div>
      <Loaded of={useRead("/v1/campaigns/{id}/report", { ...parameters, limit: MOST_DAYS })}>
        {({ data, next_cursor }) => (
          <>
            {next_cursor && <p class="soft">These are the first {number(MOST_DAYS)} days. The export has all.</p>}
            <Days
              days={data}
              sum={(amount) => (parameters.currency ? money(amount, parameters.currency) : number(amount))}
            />
          </>
        )}
      </Loaded>
    </>
  );
}

function Days({ days, sum }: { days: ReportDay[]; sum: (amount: number) => string }) {
  const axis = {
    kind: "bars" as const,
    xs: [...days.keys()],
    range: [-0.5, Math.max(days.length, LEAST_DAYS) - 0.5] as [number, number],
    formatX: (x: number) => (days[x] ? formatShortDay(days[x].day) : ""),
  };
  const series = (label: string, column: "issued" | "redeemed" | "discount") => ({
    label,
    values: days.map((day) => day[column]),
  });
  return (
    <>
      {days.length > 0 && (
        <div class="columns">
          <Chart
            title="Coupons by day"
            {...axis}
            series={[series("Issued", "issued"), series("Redeemed", "redeemed")]}
          />
          <Chart
            title="Discounts by day"
            {...axis}
            series={[series("Given, less refunds", "discount")]}
            formatY={sum}
          />
        </div>
      )}
      <Card>
        <Table
          rows={days.toReversed()}
          keyOf={({ day }) => day}
          empty="Nothing has happened yet."
          columns={[
            { heading: "Day", cell: ({ day }) => formatDay(day) },
            { heading: "Issued", kind: "number", cell: (day) => number(day.issued) },
            { heading: "Redeemed", kind: "number", cell: (day) => number(day.redeemed) },
            { heading: "Given back", kind: "number", cell: (day) => number(day.refunded) },
            { heading: "Discounts", kind: "number", cell: (day) => sum(day.discount) },
          ]}
        />
      </Card>
    </>
  );
}
