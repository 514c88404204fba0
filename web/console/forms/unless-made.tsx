import { ApiError } from "../api/call.js";
import { Said } from "../ui/parts.js";
import { notify } from "../ui/toast.js";

/** A change is stored before the gate hears of it, so one that ends in doubt has often been made. */
export async function unlessMade(
  change: Promise<unknown>,
  isMade: () => Promise<unknown>,
  done: string,
): Promise<void> {
  try {
    await change;
    notify(done);
  } catch (error) {
    if (!(error instanceof ApiError && error.isDoubt && (await isMade().catch(() => false)))) throw error;
    notify(
      <>
        {done} It is saved, and was not confirmed everywhere: <Said text={error.message} />
      </>,
      "warn",
    );
  }
}
