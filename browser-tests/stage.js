// A real `firstcome dev`, and headless Chromium. FIRSTCOME_TEST_SCREENSHOTS names a folder for pictures.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import axe from "axe-core";
import { chromium } from "playwright-core";

const {
  FIRSTCOME_TEST_PROGRAM = "target/debug/firstcome",
  FIRSTCOME_TEST_BROKER = "kafka",
  FIRSTCOME_TEST_PATIENCE_MS = 90_000,
  FIRSTCOME_TEST_SCREENSHOTS,
} = process.env;

export const DESK = { width: 1280, height: 800 };
export const PHONE = { width: 360, height: 740 };

async function startDev(folder, more) {
  const flags = [
    "--dir",
    folder,
    "--broker",
    FIRSTCOME_TEST_BROKER,
    "--listen",
    "127.0.0.1:0",
    "--webhook-allow",
    "127.0.0.1/32",
  ];
  const dev = spawn(FIRSTCOME_TEST_PROGRAM, ["dev", ...flags, ...more, "--log", "error"], {
    stdio: ["ignore", "pipe", "inherit"],
  });
  for await (const line of createInterface(dev.stdout)) {
    if (line.startsWith("Ready at")) return dev;
  }
  throw new Error("firstcome dev did not start");
}

export async function startStage(flags = []) {
  const browser = await chromium.launch({
    executablePath: execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim(),
  });
  const folder = mkdtempSync(join(tmpdir(), "firstcome-"));
  const dev = await startDev(folder, flags);
  const settings = Object.fromEntries(
    readFileSync(join(folder, "env"), "utf8")
      .trim()
      .split("\n")
      .map((line) => line.split("=")),
  );
  const env = { ...process.env, ...settings };
  const { FIRSTCOME_URL: url, FIRSTCOME_ADMIN_KEY: key } = settings;

  return {
    url,
    key,
    browser,
    program: FIRSTCOME_TEST_PROGRAM,
    shell: async (command) => (await promisify(execFile)("sh", ["-c", command], { env })).stdout,

    async api(method, path, body, bearer = key) {
      const headers = { authorization: `Bearer ${bearer}`, prefer: "wait=30" };
      const response = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
      assert.ok(response.ok, await response.clone().text());
      return response.status === 204 ? undefined : response.json();
    },

    /** The test fails if the page throws, breaks its policy or asks another origin for anything. */
    async open(t, path, { prepare, ...options } = {}) {
      const page = await browser.newPage({ viewport: DESK, locale: "en-US", timezoneId: "Asia/Seoul", ...options });
      const faults = [];
      page.setDefaultTimeout(Number(FIRSTCOME_TEST_PATIENCE_MS));
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
      page.on(
        "request",
        (request) =>
          request
            .url()
            .replace(/^blob:/, "")
            .startsWith(url) || faults.push(request.url()),
      );
      t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
      await prepare?.(page);
      await page.goto(url + path);
      return page;
    },

    async signIn(t, view, { bearer = key, ...options } = {}) {
      const page = await this.open(t, `/console#/${view}`, options);
      await page.getByLabel("Key").fill(bearer);
      await page.keyboard.press("Enter");
      await page.getByRole("search").waitFor();
      return page;
    },

    /** Its Redis stands still for as long as `work` takes. */
    async withoutRedis(work) {
      const info = await this.shell('"$(command -v redis-cli || command -v valkey-cli)" -u "$REDIS_URL" info server');
      const id = Number(info.match(/process_id:(\d+)/)[1]);
      process.kill(id, "SIGSTOP");
      await work().finally(() => process.kill(id, "SIGCONT"));
    },

    async stop() {
      await browser.close();
      dev.kill("SIGTERM");
      await once(dev, "exit");
      rmSync(folder, { recursive: true });
    },
  };
}

/** Checks that nothing sticks out sideways and that axe finds nothing serious, and takes a picture if those are wanted. */
export async function look(page, name) {
  if (FIRSTCOME_TEST_SCREENSHOTS)
    await page.screenshot({ path: join(FIRSTCOME_TEST_SCREENSHOTS, `${name}.png`), fullPage: true });
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
  if (await page.evaluate(() => !window.axe)) await page.evaluate(axe.source);
  // What is out of date is greyed out on purpose.
  const { violations } = await page.evaluate(() =>
    axe.run({ exclude: [".stale > .stack"] }, { preload: false, resultTypes: ["violations"] }),
  );
  const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
  assert.deepEqual(
    serious.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}: ${id}: ${html}`)),
    [],
  );
}

export const button = (page, name) => page.getByRole("button", { name, exact: typeof name === "string" });
export const press = (page, name) => button(page, name).click();
export const follow = (page, name) =>
  page
    .getByRole("link", { name, exact: typeof name === "string" })
    .first()
    .click();
export const see = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

export async function fill(page, fields) {
  for (const [label, value] of Object.entries(fields)) {
    const field = page.getByLabel(label, { exact: true }).last();
    await ((await field.evaluate(({ tagName }) => tagName)) === "SELECT"
      ? field.selectOption(value)
      : field.fill(value));
  }
}

/** The server gets the first such request, and the page never hears its answer. */
export function loseAnswer(page, method, url) {
  const { promise: lost, resolve } = Promise.withResolvers();
  let isFirst = true;
  const ready = page.route(url, async (route) => {
    if (!isFirst || route.request().method() !== method) return route.fallback();
    isFirst = false;
    await route.fetch();
    await route.abort();
    resolve();
  });
  return ready.then(() => ({ lost }));
}
