import type { Queue } from "@firstcome/api";
import { call } from "../api/call.js";
import { Ask } from "../forms/actions.js";
import { Access, Check, Count, Id, Minutes, Row, When } from "../forms/fields.js";
import { changed, toMinutes, toText, Values } from "../forms/values.js";
import { go, to } from "../ui/location.js";
import { readersZone, toWallTime } from "../ui/time.js";

function settingsOf(values: Values) {
  return {
    rate: values.neededCount("rate"),
    opens_at: values.time("opens_at", readersZone.get()),
    pass_seconds: values.seconds("pass"),
    max_active: values.count("max_active"),
    shuffle: values.isOn("shuffle"),
    access: values.isOn("access") ? ("users" as const) : ("server" as const),
  };
}

function Fields({ hasUsers }: { hasUsers: boolean }) {
  return (
    <>
      <Row>
        <Count name="rate" label="Users let in each second" required hint="What your checkout can bear." />
        <When name="opens_at" label="First let in at" hint="Blank is now." />
      </Row>
      <Row>
        <Minutes name="pass" label="A turn lasts" required />
        <Count name="max_active" label="Most users inside at once" hint="Blank is no limit." />
      </Row>
      <Check
        name="shuffle"
        label="Shuffle those who come before it opens"
        hint="So that coming early gains nothing."
        disabled={hasUsers}
      />
      <Access />
    </>
  );
}

export function NewQueue() {
  async function create(values: Values) {
    const { id } = await call("post", "/v1/queues", {}, { id: values.text("id"), ...settingsOf(values) });
    go(to(["queues", id]));
  }
  return (
    <Ask
      needs="admin"
      label="New queue"
      title="New queue"
      submit="Create the queue"
      done="The queue is created."
      isPrimary
      initial={{ pass: "10", access: "on" }}
      run={create}
    >
      <Id />
      <Fields hasUsers={false} />
    </Ask>
  );
}

export function EditQueue({ queue }: { queue: Queue }) {
  const initial = {
    rate: toText(queue.rate),
    opens_at: toWallTime(queue.opens_at, readersZone.get()),
    pass: toMinutes(queue.pass_seconds),
    max_active: toText(queue.max_active),
    shuffle: queue.shuffle ? "on" : "",
    access: queue.access === "users" ? "on" : "",
  };
  const save = (values: Values) =>
    call("patch", "/v1/queues/{id}", { id: queue.id }, changed(settingsOf(new Values(initial)), settingsOf(values)));
  return (
    <Ask
      needs="admin"
      label="Edit"
      title="Edit the queue"
      submit="Save"
      done="The queue is changed."
      initial={initial}
      run={save}
    >
      <Fields hasUsers={queue.joined > 0} />
    </Ask>
  );
}
