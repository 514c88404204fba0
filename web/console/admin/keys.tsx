import type { Key, Role } from "@firstcome/api";
import { call } from "../api/call.js";
import { session } from "../api/session.js";
import { Ask } from "../forms/actions.js";
import { Choice, Text } from "../forms/fields.js";
import { FieldError, type Values } from "../forms/values.js";
import { inWords } from "../ui/format.js";
import { to } from "../ui/location.js";
import { Card, Heading } from "../ui/parts.js";
import { List } from "../ui/table.js";
import { Time } from "../ui/time.js";
import { showSecret } from "./secret.js";

const ROLES: Record<Role, string> = {
  read: "Sees campaigns, coupons and reports.",
  support: "Also blocks users and corrects coupons.",
  server: "For your shop: claims, sells and redeems.",
  admin: "Does everything, and makes keys.",
};

async function create(values: Values): Promise<void> {
  // After a lost answer, the API would make a second one.
  if ((await call("get", "/v1/keys", { limit: 1000 })).data.some(({ name }) => name === values.text("name"))) {
    throw new FieldError("name", "A key has this name. If you have not seen it, revoke it first.");
  }
  const { key } = await call("post", "/v1/keys", {}, { name: values.text("name"), role: values.text("role") as Role });
  showSecret("The new key", key ?? "");
}

function Revoke({ id, name }: Key) {
  return (
    <Ask
      needs="admin"
      label="Revoke"
      title={`Revoke ${name ?? "this key"} for good?`}
      submit="Revoke the key"
      done="The key is revoked."
      isDangerous
      run={() => call("delete", "/v1/keys/{id}", { id })}
    >
      <p>
        Every person and server that uses this key is shut out at once{id === session.get()?.id && ", and so are you"}.
      </p>
    </Ask>
  );
}

export function KeysPage() {
  return (
    <>
      <Heading title="Keys" about="Give each person and each system one of its own.">
        <Ask
          needs="admin"
          label="New key"
          title="New key"
          submit="Create the key"
          isPrimary
          initial={{ role: "read" }}
          run={create}
        >
          <Text name="name" label="Whose it is" required hint="The log of changes shows this name." />
          <Choice
            name="role"
            label="Role"
            options={Object.entries(ROLES).map(([role, about]) => [role, inWords(role), about])}
          />
        </Ask>
      </Heading>
      <Card>
        <List
          route="/v1/keys"
          parameters={{}}
          keyOf={({ id }) => id}
          empty="There is only the admin key of the gateway's settings."
          columns={[
            { heading: "Key", cell: ({ id, name }) => <a href={to(["changes"], { actor: id })}>{name ?? id}</a> },
            { heading: "Role", cell: ({ role }) => inWords(role) },
            { heading: "Created", cell: (key) => <Time at={key.created_at} /> },
            { heading: "Actions", kind: "buttons", cell: ({ key, ...listed }) => <Revoke {...listed} /> },
          ]}
        />
      </Card>
    </>
  );
}
