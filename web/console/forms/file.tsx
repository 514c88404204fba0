// A CSV file with a preview and a choice of columns. The gateway reads it, just as it will when it is stored.

import type { FilePreview } from "@firstcome/api";
import { useEffect, useState } from "preact/hooks";
import { type CsvFile, upload } from "../api/files.js";
import { Notice, Said } from "../ui/parts.js";
import { Field, type Option, Row, Select } from "./fields.js";
import { useForm } from "./form.js";
import { FieldError, type Values } from "./values.js";

const PREVIEW_BYTES = 128 << 10;
const CHARSETS: Option[] = [
  ["", "Unicode"],
  ["cp949", "Korean (CP949)"],
  ["cp932", "Japanese (Shift JIS)"],
  ["cp936", "Chinese, simplified (GBK)"],
  ["cp950", "Chinese, traditional (Big5)"],
  ["cp1252", "Western (Windows-1252)"],
  ["cp1251", "Cyrillic (Windows-1251)"],
];

export interface WantedColumn {
  /** Its usual heading. */
  name: string;
  label: string;
  /** What it means if none is chosen. Without this, one must be. */
  otherwise?: string;
}

/** What has been chosen, ready for `upload`. */
export function chosenFile(values: Values): CsvFile {
  if (!values.file || !values.isOn("header")) throw new FieldError("file", "Choose a file that can be read.");
  return { file: values.file, header: values.text("header") as CsvFile["header"], charset: values.text("charset") };
}

export const chosenColumn = (values: Values, name: string) => values.text(`column.${name}`);

/** As the query of a route that takes `code_column` and the like. */
export const chosenColumns = (values: Values, columns: WantedColumn[]) =>
  Object.fromEntries(columns.map(({ name }) => [`${name}_column`, chosenColumn(values, name)]));

export function FileChoice({ columns, hint }: { columns: WantedColumn[]; hint: string }) {
  const { values, set } = useForm();
  const [preview, setPreview] = useState<FilePreview | Error>();
  const [header, setHeader] = useState<CsvFile["header"]>();
  const [file, charset] = [values.file, values.text("charset")];

  useEffect(() => {
    if (!file) return;
    let isWanted = true;
    const names = columns.map(({ name }) => name);
    const show = (preview: FilePreview) => {
      const chosen = names.map((name) => [`column.${name}`, preview.found[name] ?? ""]);
      set({ ...Object.fromEntries(chosen), header: preview.has_header ? "present" : "absent" });
      setPreview(preview);
    };
    set({ header: "" });
    upload(
      "post",
      "/v1/previews/rows",
      { columns: names.join() },
      { file: file.slice(0, PREVIEW_BYTES), header, charset },
    ).then(
      (preview) => isWanted && show(preview),
      (error) => isWanted && setPreview(error),
    );
    return () => {
      isWanted = false;
    };
  }, [file, header, charset]);

  function choose(chosen: File | undefined): void {
    setHeader(undefined);
    set({ charset: "" }, chosen);
  }

  return (
    <>
      <Field name="file" label="CSV file" hint={hint} required>
        {({ value, onInput, ...control }) => (
          <input
            {...control}
            type="file"
            accept=".csv,.tsv,.txt"
            onChange={(event) => choose(event.currentTarget.files?.[0])}
          />
        )}
      </Field>
      {preview instanceof Error && (
        <Notice tone="bad">
          <Said text={preview.message} />
        </Notice>
      )}
      {preview && !(preview instanceof Error) && (
        <>
          <FirstRows preview={preview} chosen={columns.map(({ name }) => chosenColumn(values, name))} />
          <label class="check">
            <input
              type="checkbox"
              checked={preview.has_header}
              onChange={() => setHeader(preview.has_header ? "absent" : "present")}
            />
            The file has a row of headings
          </label>
          <Row>
            {columns.map(({ name, label, otherwise }) => (
              <Select
                key={name}
                name={`column.${name}`}
                label={label}
                required={!otherwise}
                options={[
                  ["", otherwise ?? "Choose a column"],
                  ...preview.headings.filter(Boolean).map((heading): Option => [heading, nameOf(heading, preview)]),
                ]}
              />
            ))}
            <Select name="charset" label="Encoding" options={CHARSETS} hint="Change it if letters look wrong." />
          </Row>
        </>
      )}
    </>
  );
}

const nameOf = (heading: string, preview: FilePreview) => (preview.has_header ? heading : `Column ${heading}`);

function FirstRows({ preview, chosen }: { preview: FilePreview; chosen: string[] }) {
  const look = (place: number) => (chosen.includes(preview.headings[place] || "\n") ? "chosen" : undefined);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls sideways, also by keyboard.
    <section class="preview" tabIndex={0} aria-label="The file's first rows">
      <table>
        <thead>
          <tr>
            {preview.headings.map((heading, place) => (
              <th key={place} scope="col" class={look(place)}>
                {nameOf(heading, preview)}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {preview.rows.map((row, line) => (
            <tr key={line}>
              {row.map((cell, place) => (
                <td key={place} class={look(place)}>
                  {cell}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
