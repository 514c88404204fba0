import type { Match, MatchKind } from "@firstcome/api";
import { useEffect } from "preact/hooks";
import { useRead } from "../api/read.js";
import { Loaded } from "../ui/loaded.js";
import { to, useParameter } from "../ui/location.js";
import { Card, Heading, Link } from "../ui/parts.js";
import { Table } from "../ui/table.js";

const KINDS: Record<MatchKind, [label: string, page: string]> = {
  coupon: ["Coupon", "coupons"],
  user: ["User", "users"],
  order: ["Order", "orders"],
  hold: ["Hold", "holds"],
  campaign: ["Campaign", "campaigns"],
  inventory: ["Inventory", "inventories"],
  queue: ["Queue", "queues"],
  unclaimed_code: ["A code of this campaign that is nobody's yet", "campaigns"],
};

const pageOf = ({ kind, id }: Match) => to([KINDS[kind][1], id]);

export function SearchPage() {
  const text = useParameter("text");
  const reading = useRead("/v1/search", { text }, { enabled: text !== "" });
  const [only, ...others] = reading.data?.data ?? [];
  const isSure = only && others.length === 0 && only.kind !== "unclaimed_code" && Date.now() - reading.readAt < 1000;
  useEffect(() => void (isSure && location.replace(pageOf(only))), [isSure, text]);
  if (!text) return <Heading title="Search" about="Type into the box above." />;
  return (
    <>
      <Heading title={`Results for “${text}”`} />
      <Card>
        <Loaded of={reading}>
          {({ data }) => (
            <Table
              rows={data}
              keyOf={({ kind, id }) => `${kind} ${id}`}
              empty={
                <>
                  Nothing was found. Users, orders and holds need their whole id, in its own letter case.{" "}
                  <Link kind="users" id={text}>
                    Look at it as a user anyway.
                  </Link>
                </>
              }
              columns={[
                {
                  heading: "Found",
                  cell: (match) => (
                    <div class="named">
                      <a href={pageOf(match)}>{match.name ?? match.id}</a>
                      {match.name && <span class="soft">{match.id}</span>}
                    </div>
                  ),
                },
                { heading: "Kind", cell: ({ kind }) => KINDS[kind][0] },
              ]}
            />
          )}
        </Loaded>
      </Card>
    </>
  );
}
