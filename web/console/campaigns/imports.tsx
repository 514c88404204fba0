import type { Campaign, Import, ImportReason } from "@firstcome/api";
import { upload } from "../api/files.js";
import { Ask } from "../forms/actions.js";
import { Export } from "../forms/export.js";
import { Id } from "../forms/fields.js";
import { chosenColumns, chosenFile, FileChoice, type WantedColumn } from "../forms/file.js";
import { FieldError, type Values } from "../forms/values.js";
import { count, listOf, number } from "../ui/format.js";
import { Card, Facts } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { isOver } from "./troubles.js";

const ROUTE = "/v1/campaigns/{id}/imports/{job}";
const COLUMNS: WantedColumn[] = [
  { name: "code", label: "Column of codes" },
  { name: "user_id", label: "Column of users" },
  { name: "expires_at", label: "Expiry", otherwise: "By the campaign's terms" },
  { name: "issued_at", label: "Issue date", otherwise: "Now" },
  { name: "state", label: "State", otherwise: "All are unused" },
];
const REASONS: Record<ImportReason, string> = {
  added: "New coupons",
  ended: "Now spent or revoked",
  exists: "There already",
  repeated: "Repeated rows",
  other_owner: "Another user's",
  code_taken: "Another campaign's",
  locked: "In a checkout now",
  user_limit: "Over a user's limit",
};

const reasonsOf = ({ reasons }: Import) =>
  Object.entries(REASONS).flatMap(([reason, label]) => (reasons[reason] ? [[label, number(reasons[reason])]] : []));

export function Imports({ campaign }: { campaign: Campaign }) {
  const { id } = campaign;
  return (
    <Card title="Coupons from another system" actions={!isOver(campaign) && <NewImport id={id} />}>
      <List
        route="/v1/campaigns/{id}/imports"
        parameters={{ id }}
        keyOf={(job) => job.id}
        empty="Nothing has been imported."
        columns={[
          { heading: "Import", cell: (job) => job.id },
          { heading: "Made", cell: (job) => <Time at={job.created_at} /> },
          {
            heading: "Rows",
            cell: (job) =>
              reasonsOf(job)
                .map((reason) => reason.join(": "))
                .join(" · "),
          },
          {
            heading: "Results",
            kind: "buttons",
            cell: ({ id: job }) => <Export route={`${ROUTE}/results`} parameters={{ id, job }} name={`${id}-${job}`} />,
          },
        ]}
      />
    </Card>
  );
}

function NewImport({ id }: { id: string }) {
  function send(values: Values, dry_run: boolean) {
    return upload(
      "put",
      ROUTE,
      { id, job: values.text("id"), dry_run, ...chosenColumns(values, COLUMNS) },
      chosenFile(values),
    );
  }
  async function review(values: Values) {
    const report = await send(values, true);
    if (report.state === "done") throw new FieldError("id", "An import has this name already.");
    return (
      <>
        <p>
          <strong>{count(report.imported, "row")}</strong> of {number(report.total)} will be imported. That cannot be
          undone.
        </p>
        <Facts
          of={{ ...Object.fromEntries(reasonsOf(report)), "Columns left out": listOf(report.ignored_columns ?? []) }}
        />
      </>
    );
  }
  return (
    <Ask
      needs="admin"
      label="Import coupons"
      title="Import coupons that have owners"
      submit="Import"
      done="They are imported."
      isPrimary
      review={review}
      run={(values) => send(values, false)}
    >
      <Id label="Name of this import" placeholder="monday" />
      <FileChoice columns={COLUMNS} hint="It needs a row of headings. Nothing is stored before you have reviewed it." />
    </Ask>
  );
}
