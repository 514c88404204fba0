// Uploads and downloads, with their progress.

import { Store } from "../../common/store.js";
import {
  type Answer,
  authorization,
  type Method,
  noAnswer,
  type Parameters,
  type Route,
  refusal,
  urlOf,
} from "./call.js";

export interface CsvFile {
  file: Blob;
  header?: "present" | "absent";
  charset?: string;
}

/** How much of the upload that is under way has been sent, from 0 to 1. */
export const uploaded = new Store<number | undefined>(undefined);

/** `fetch` tells nothing of an upload's progress. */
export async function upload<M extends Method, R extends Route<M>>(
  method: M,
  route: R,
  parameters: Parameters<M, R>,
  { file, header, charset }: CsvFile,
): Promise<Answer<M, R>> {
  const request = new XMLHttpRequest();
  const type = ["text/csv", header && `header=${header}`, charset && `charset=${charset}`].filter(Boolean).join("; ");
  request.open(method.toUpperCase(), urlOf(route, parameters));
  for (const header of Object.entries({ ...authorization(), "content-type": type }))
    request.setRequestHeader(...header);
  request.upload.onprogress = ({ loaded, total }) => uploaded.set(loaded / total);
  await new Promise((resolve) => {
    request.onloadend = resolve;
    request.send(file);
  });
  uploaded.set(undefined);
  if (request.status === 0) throw noAnswer();
  const response = new Response(request.response, { status: request.status });
  if (!response.ok) throw await refusal(response);
  return response.json();
}

/** So that a spreadsheet which opens the file reads it as UTF-8. */
const BYTE_ORDER_MARK = "\uFEFF";

/** An export that breaks off leaves no file. */
export async function download(url: string, name: string, onBytes: (bytes: number) => void): Promise<void> {
  const fail = () => Promise.reject(noAnswer());
  const response = await fetch(url, { headers: { ...authorization(), accept: "text/csv" }, cache: "no-store" }).catch(
    fail,
  );
  if (!response.ok) throw await refusal(response);
  let bytes = 0;
  const counting = new TransformStream<Uint8Array>({
    transform(chunk, onward) {
      bytes += chunk.length;
      onBytes(bytes);
      onward.enqueue(chunk);
    },
  });
  save(await new Response(response.body?.pipeThrough(counting)).blob().catch(fail), name);
}

export function save(rows: Blob | string, name: string): void {
  const href = URL.createObjectURL(new Blob([BYTE_ORDER_MARK, rows], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
