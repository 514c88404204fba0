import { call } from "../api/call.js";
import { Action } from "./actions.js";
import { unlessMade } from "./unless-made.js";

const SINGULAR = { campaigns: "campaign", inventories: "inventory", queues: "queue" };

export function Pause({ of, id, state }: { of: keyof typeof SINGULAR; id: string; state: string }) {
  const isPaused = state === "paused";
  const isMade = async () => ((await call("get", `/v1/${of}/{id}`, { id })).state === "paused") !== isPaused;
  const done = `The ${SINGULAR[of]} is ${isPaused ? "resumed" : "paused"}.`;
  const run = () => unlessMade(call("post", `/v1/${of}/{id}/${isPaused ? "resume" : "pause"}`, { id }), isMade, done);
  return <Action needs="admin" label={isPaused ? "Resume" : "Pause"} run={run} />;
}
