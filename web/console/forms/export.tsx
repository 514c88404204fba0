// Buttons that save a list as a file.

import { useState } from "preact/hooks";
import { useTask } from "../../common/task.js";
import { type Parameters, type Route, urlOf } from "../api/call.js";
import { download } from "../api/files.js";
import { notify } from "../ui/toast.js";
import { Failure } from "./form.js";

export function ExportButton({ run }: { run: (onBytes: (bytes: number) => void) => Promise<void> }) {
  const [[isBusy, start], [bytes, setBytes]] = [useTask(), useState(0)];
  const work = () =>
    run(setBytes)
      .catch((error) =>
        notify(
          <>
            Nothing was saved. <Failure error={error} isOfChange={false} />
          </>,
          "bad",
        ),
      )
      .finally(() => setBytes(0));
  return (
    <button type="button" class="button" aria-disabled={isBusy} onClick={() => start(work)}>
      {bytes > 0 ? `Exporting: ${(bytes / 1e6).toFixed(1)} MB` : "Export CSV"}
    </button>
  );
}

interface ExportProps<R extends Route<"get">> {
  route: R;
  parameters: Parameters<"get", R>;
  name: string;
}

export function Export<R extends Route<"get">>({ route, parameters, name }: ExportProps<R>) {
  return <ExportButton run={(onBytes) => download(urlOf(route, parameters), name, onBytes)} />;
}
