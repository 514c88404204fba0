import { call } from "../api/call.js";
import { Ask } from "../forms/actions.js";
import { Text } from "../forms/fields.js";
import type { Values } from "../forms/values.js";
import { Card, Heading, Link } from "../ui/parts.js";
import { List } from "../ui/table.js";

const ROUTE = "/v1/blocked-users/{user_id}";

/** Without a `user`, it asks for one. */
export function Block({ user }: { user?: string }) {
  const block = (values: Values) => call("put", ROUTE, { user_id: user ?? values.text("user") });
  return (
    <Ask
      needs="support"
      label={user ? "Block" : "Block a user"}
      title={`Block ${user ?? "a user"}`}
      submit="Block"
      done="The user is blocked."
      run={block}
    >
      {!user && <Text name="user" label="User" required />}
      <p>The user can no longer claim, hold or queue, and keeps the coupons that were won before.</p>
    </Ask>
  );
}

export function Unblock({ user }: { user: string }) {
  return (
    <Ask
      needs="support"
      label="Unblock"
      title={`Unblock ${user}`}
      done="The user is unblocked."
      run={() => call("delete", ROUTE, { user_id: user })}
    >
      <p>The user can claim, hold and queue again.</p>
    </Ask>
  );
}

export function BlockedPage() {
  return (
    <>
      <Heading title="Blocked users">
        <Block />
      </Heading>
      <Card>
        <List
          route="/v1/blocked-users"
          parameters={{}}
          keyOf={(user) => user.user_id}
          empty="Nobody is blocked."
          columns={[
            { heading: "User", cell: (user) => <Link kind="users" id={user.user_id} /> },
            { heading: "Actions", kind: "buttons", cell: (user) => <Unblock user={user.user_id} /> },
          ]}
        />
      </Card>
    </>
  );
}
