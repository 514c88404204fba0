import type { Findings as Audit } from "@firstcome/api";
import { useState } from "preact/hooks";
import { call } from "../api/call.js";
import { useRead } from "../api/read.js";
import { may } from "../api/session.js";
import { Form } from "../forms/form.js";
import { count, inWords, number } from "../ui/format.js";
import { Loaded } from "../ui/loaded.js";
import { Badge, Card, Figure, Figures, Heading, Link, Notice } from "../ui/parts.js";
import { List, Table } from "../ui/table.js";
import { formatTime, Time } from "../ui/time.js";
import { Findings } from "./findings.js";

const AUDIT_TIMEOUT_MS = 900_000;
const MOST_SHOWN = 200;

export function HealthPage() {
  return (
    <>
      <Heading title="Health" />
      <Findings />
      <Loaded of={useRead("/v1/vitals", {}, { everyMs: 3000 })}>
        {(vitals) => (
          <Figures>
            <Figure label="Claims to store" value={vitals.unsettled_records}>
              batches
            </Figure>
            <Figure label="Changes to send to Kafka" value={vitals.unrelayed_entries}>
              transactions
            </Figure>
            <Figure label="Events to publish" value={vitals.unannounced_records}>
              records
            </Figure>
            <Figure label="Webhooks due" value={vitals.due_deliveries}>
              deliveries
            </Figure>
          </Figures>
        )}
      </Loaded>
      {may("admin") && <AuditCard />}
      {may("admin") && (
        <Card title="Dead letters">
          <List
            route="/v1/dead-letters"
            parameters={{}}
            keyOf={({ id }) => id}
            empty="Every record could be processed."
            columns={[
              { heading: "Reason", cell: ({ reason }) => reason },
              { heading: "Found", cell: (letter) => <Time at={letter.found_at} /> },
              { heading: "Partition", kind: "number", cell: ({ partition }) => partition },
              { heading: "Offset", kind: "number", cell: ({ offset }) => number(offset) },
            ]}
          />
        </Card>
      )}
    </>
  );
}

function disagreements({ campaigns, inventories, checkout, wrong_lines }: Audit) {
  const named = (problem: string, ids: string[]) =>
    ids.map((id) => ({ id, kind: undefined, verdict: "drift", problem }));
  return [
    ...campaigns.map(({ campaign: id, verdict, problem, findings }) => {
      const users = Object.entries(findings).map(
        ([finding, users]) => `${inWords(finding)}: ${count(users.count, "user")}, such as ${users.named[0]}`,
      );
      return { id, kind: "campaigns" as const, verdict, problem: [problem, ...users].filter(Boolean).join(". ") };
    }),
    ...inventories.map(({ inventory: id, verdict, wrong_items }) => ({
      id,
      kind: "inventories" as const,
      verdict,
      problem: `Miscounted: ${wrong_items.join(", ")}`,
    })),
    ...named("Its redemptions are miscounted", checkout.miscounted),
    ...named("It is over its budget", checkout.over_budget),
    ...named("The order and its coupons disagree", checkout.wrong_orders),
    ...named("Its entries disagree", wrong_lines),
  ].filter(({ verdict }) => verdict !== "agree");
}

function AuditCard() {
  const [audit, setAudit] = useState<Audit & { at: number }>();
  const found = audit ? disagreements(audit) : [];
  const run = async () =>
    setAudit({ ...(await call("get", "/v1/audit", {}, undefined, { timeoutMs: AUDIT_TIMEOUT_MS })), at: Date.now() });
  return (
    <Card title="Audit">
      <Form submit="Run the audit" run={run}>
        <p class="soft">It counts everything again, and compares the gates with the database. It changes nothing.</p>
      </Form>
      {audit && (
        <Notice
          tone={found.length > 0 ? "warn" : "good"}
          title={found.length > 0 ? count(found.length, "difference") : "Everything agrees"}
        >
          {count(audit.campaigns.length, "campaign")} and {count(audit.inventories.length, "inventory", "inventories")},
          as of {formatTime(audit.at)}.
        </Notice>
      )}
      {found.length > 0 && (
        <Table
          rows={found.slice(0, MOST_SHOWN)}
          keyOf={({ id, problem }) => id + problem}
          empty=""
          columns={[
            { heading: "Where", cell: ({ id, kind }) => (kind ? <Link kind={kind} id={id} /> : id) },
            {
              heading: "Verdict",
              cell: ({ verdict }) => <Badge state={verdict} label={verdict === "lag" ? "Catching up" : "Wrong"} />,
            },
            { heading: "Finding", cell: ({ problem }) => problem },
          ]}
        />
      )}
    </Card>
  );
}
