// Firstcome beside what a company already runs: nginx, Prometheus, Express and Fastify.

import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import express from "express";
import fastify from "fastify";

import { startStage } from "../browser-tests/stage.js";

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

async function until(what, condition) {
  const deadline = Date.now() + 90_000;
  while (!(await condition().catch(() => false))) {
    assert.ok(Date.now() < deadline, `waited in vain for ${what}`);
    await setTimeout(100);
  }
}

function run(t, program, ...flags) {
  const child = spawn(program, flags, { stdio: ["ignore", "ignore", "inherit"] });
  t.after(() => child.kill() && once(child, "exit"));
}

const metricsPort = await freePort();
const stage = await startStage(["--metrics-listen", `127.0.0.1:${metricsPort}`]);
const folder = mkdtempSync(join(tmpdir(), "firstcome-"));
chmodSync(folder, 0o755);
after(() => stage.stop().then(() => rmSync(folder, { recursive: true })));

test("Express and Fastify read a webhook with their usual JSON set-up", async (t) => {
  const got = {};
  const byExpress = express()
    .use(express.json())
    .post("/", (request, response) => {
      got.express = request.body?.data.user_id;
      response.sendStatus(204);
    })
    .listen(0, "127.0.0.1");
  await once(byExpress, "listening");
  const byFastify = fastify({ forceCloseConnections: true }).post("/", async (request) => {
    got.fastify = request.body.data.user_id;
    return {};
  });
  t.after(() => Promise.all([byExpress.close().closeAllConnections(), byFastify.close()]));
  for (const url of [
    `http://127.0.0.1:${byExpress.address().port}`,
    await byFastify.listen({ host: "127.0.0.1", port: 0 }),
  ]) {
    await stage.api("POST", "webhooks", { url, events: ["coupon.issued"] });
  }

  await stage.api("POST", "campaigns", { id: "hooked", name: "Hooked", quantity: 1 });
  await stage.api("POST", "campaigns/hooked/claims", { user_id: "kim" });

  await until("both deliveries", async () => Object.keys(got).length === 2);
  assert.deepEqual(got, { express: "kim", fastify: "kim" });
});

test("the nginx block passes claims and files on, and caches only what is public", async (t) => {
  const port = await freePort();
  const [key, certificate] = [join(folder, "drops.key"), join(folder, "drops.crt")];
  const subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"];
  const files = ["-keyout", key, "-out", certificate];
  execFileSync("openssl", ["req", "-x509", "-newkey", "ed25519", "-noenc", ...subject, ...files], { stdio: "ignore" });
  const block = readFileSync("deploy/nginx.conf", "utf8")
    .replaceAll(/public-\d\.internal:8080/g, new URL(stage.url).host)
    .replace("listen 443", `listen 127.0.0.1:${port}`)
    .replaceAll(/\/etc\/nginx\/tls|\/var\/cache\/nginx/g, folder);
  const paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((use) => `${use}_temp_path ${folder}/${use};`);
  const whole = `daemon off; pid ${folder}/pid; events {} http { access_log off; ${paths.join("")} ${block} }`;
  writeFileSync(join(folder, "nginx.conf"), whole);
  run(t, process.env.FIRSTCOME_TEST_NGINX, "-e", "stderr", "-c", join(folder, "nginx.conf"));
  const curl = (path, flags = "") =>
    stage.shell(`curl -sSi --cacert ${certificate} ${flags} https://127.0.0.1:${port}${path}`);
  const withKey = `-H "Authorization: Bearer ${stage.key}"`;
  await until("nginx", () => curl("/healthz"));
  await stage.api("POST", "campaigns", { id: "open", name: "Open", quantity: 5, access: "users" });
  await stage.api("POST", "campaigns", { id: "shut", name: "Shut", quantity: 5, codes: { source: "pool" } });

  assert.match(
    await curl("/v1/campaigns/open/claims", `${withKey} -H "Prefer: wait=30" -d '{"user_id":"kim"}'`),
    /"issued"/,
  );
  writeFileSync(join(folder, "codes.csv"), `code,note\n${`A1,${"x".repeat(1000)}\n`.repeat(2000)}`);
  const upload = `${withKey} -H "Content-Type: text/csv" --data-binary @${folder}/codes.csv`;
  assert.match(await curl("/v1/campaigns/shut/codes", upload), /"added":1/);
  await until("a cached status", async () => /X-Cache: HIT/.test(await curl("/v1/campaigns/open/status")));
  assert.match(await curl("/v1/campaigns/shut/status", withKey), /^HTTP\/1.1 200/);
  assert.match(await curl("/v1/campaigns/shut/status"), /^HTTP\/1.1 404/);
});

test("every query of the dashboard has data in a Prometheus that scrapes a drop", async (t) => {
  const port = await freePort();
  const job = {
    job_name: "firstcome",
    scrape_interval: "1s",
    static_configs: [{ targets: [`127.0.0.1:${metricsPort}`] }],
  };
  writeFileSync(join(folder, "prometheus.yml"), JSON.stringify({ scrape_configs: [job] }));
  const flags = [`--config.file=${folder}/prometheus.yml`, `--storage.tsdb.path=${folder}/series`, "--log.level=error"];
  run(t, process.env.FIRSTCOME_TEST_PROMETHEUS, ...flags, `--web.listen-address=127.0.0.1:${port}`);
  await stage.api("POST", "campaigns", { id: "watched", name: "Watched", quantity: 100_000 });
  const { panels } = JSON.parse(readFileSync("deploy/grafana.json", "utf8"));
  const ask = async (expr) => {
    const query = new URLSearchParams({ query: expr.replaceAll("$__rate_interval", "1m") });
    return (await (await fetch(`http://127.0.0.1:${port}/api/v1/query?${query}`)).json()).data.result;
  };

  let claims = 0;
  for (const { expr, legendFormat } of panels.flatMap((panel) => panel.targets)) {
    const label = legendFormat.match(/{{(\w+)}}/)?.[1];
    await until(expr, async () => {
      await stage.api("POST", "campaigns/watched/claims", { user_id: `u${claims++}` });
      return (await ask(expr)).some(({ metric }) => !label || label in metric);
    });
  }
  const left = async () => Number((await ask('firstcome_stock_left{campaign="watched"}'))[0].value[1]);
  await until("the stock", async () => (await left()) === 100_000 - claims);
});
