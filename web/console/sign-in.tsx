import { useStore } from "../common/store.js";
import { type ApiError, call } from "./api/call.js";
import { session, signedOutBecause } from "./api/session.js";
import { Text } from "./forms/fields.js";
import { Form } from "./forms/form.js";
import { FieldError, type Values } from "./forms/values.js";
import { Notice } from "./ui/parts.js";

async function signIn(values: Values): Promise<void> {
  const secret = values.text("key");
  if (!/^[ -~]+$/.test(secret)) {
    throw new FieldError(
      "key",
      "A key has only Latin letters, digits and signs. Is the keyboard set to another language?",
    );
  }
  const options = { headers: { authorization: `Bearer ${secret}` }, timeoutMs: 20_000 };
  const key = await call("get", "/v1/own-key", {}, undefined, options).catch((error: ApiError) => {
    throw error.isDoubt ? new Error(error.message) : new FieldError("key", "This key is unknown, or has been revoked.");
  });
  signedOutBecause.set("");
  session.set({ ...key, secret });
}

export function Brand() {
  return (
    <span class="brand">
      <img src="console/icon.svg" alt="" width={26} height={26} /> Firstcome
    </span>
  );
}

export function SignIn() {
  const reason = useStore(signedOutBecause);
  return (
    <main class="sign-in">
      <div class="card">
        <Brand />
        <h1>Sign in</h1>
        {reason && (
          <div role="alert">
            <Notice tone="warn">{reason}</Notice>
          </div>
        )}
        <Form submit="Sign in" run={signIn}>
          <Text
            name="key"
            label="Key"
            type="password"
            required
            autoFocus
            hint="It stays in this tab until you sign out or close it."
          />
        </Form>
      </div>
    </main>
  );
}
