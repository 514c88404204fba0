// The pool of a campaign whose codes are uploaded or printed.

import type { Campaign, Imported } from "@firstcome/api";
import { call, once } from "../api/call.js";
import { upload } from "../api/files.js";
import { Ask } from "../forms/actions.js";
import { Export } from "../forms/export.js";
import { Count } from "../forms/fields.js";
import { chosenColumn, chosenFile, FileChoice } from "../forms/file.js";
import { count, number } from "../ui/format.js";
import { Badge, Card, Link, Notice } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { notify } from "../ui/toast.js";
import { isOver } from "./troubles.js";

const ROUTE = "/v1/campaigns/{id}/codes";

function tell({ added, existing, repeated }: Imported): void {
  const others =
    existing + repeated > 0
      ? ` ${number(existing)} existed already, and ${number(repeated)} were repeated in the file.`
      : "";
  notify(`Added ${count(added, "code")}.${others}`, others ? "warn" : "good");
}

export function Codes({ campaign }: { campaign: Campaign }) {
  const { id, pooled, admitted } = campaign;
  const unused = (pooled ?? 0) - admitted;
  const actions = (
    <>
      {!isOver(campaign) && (
        <Ask
          needs="admin"
          label="Upload codes"
          title="Upload codes"
          submit="Add the codes"
          isPrimary
          run={(values) =>
            upload("post", ROUTE, { id, column: chosenColumn(values, "code") }, chosenFile(values)).then(tell)
          }
        >
          <FileChoice
            columns={[{ name: "code", label: "Column of codes" }]}
            hint="It is stored whole, or not at all."
          />
        </Ask>
      )}
      {!isOver(campaign) && (
        <Ask
          needs="admin"
          label="Generate codes"
          title="Generate codes"
          review={async (values) => {
            const total = (pooled ?? 0) + values.neededCount("count");
            return total > campaign.quantity ? (
              <Notice tone="warn" title={`${count(total - campaign.quantity, "code")} could never be used`}>
                It would have {count(total, "code")} for {count(campaign.quantity, "coupon")}.
              </Notice>
            ) : (
              <p>
                It will have {count(total, "code")} for {count(campaign.quantity, "coupon")}.
              </p>
            );
          }}
          initial={{ count: String(Math.max(campaign.quantity - (pooled ?? 0), 0) || "") }}
          run={(values, key) =>
            call("post", ROUTE, { id }, { generate: values.neededCount("count") }, once(key)).then(tell)
          }
        >
          <Count name="count" label="How many" required />
        </Ask>
      )}
      <Export route={ROUTE} parameters={{ id }} name={`${id}-codes`} />
      {unused > 0 && (
        <Ask
          needs="admin"
          label="Remove unused"
          title="Remove the unused codes?"
          submit="Remove the codes"
          done="They are removed."
          isDangerous
          run={() => call("delete", ROUTE, { id })}
        >
          <p>{count(unused, "code")} will stop working, also if they are printed. Claims stop for about 3 seconds.</p>
        </Ask>
      )}
    </>
  );
  return (
    <Card title={`${count(pooled ?? 0, "code")}, ${number(unused)} unused`} actions={actions}>
      <List
        route={ROUTE}
        parameters={{ id }}
        keyOf={({ code }) => code}
        empty="It has no codes yet."
        columns={[
          {
            heading: "Code",
            cell: ({ code, state }) => (state === "issued" ? <Link kind="coupons" id={code} /> : <code>{code}</code>),
          },
          {
            heading: "State",
            cell: ({ state }) => (
              <Badge state={state === "issued" ? "sold" : state} label={state === "issued" ? "Issued" : "Unused"} />
            ),
          },
        ]}
      />
    </Card>
  );
}
