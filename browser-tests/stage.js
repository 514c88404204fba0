// A real `firstcome dev`, and headless Chromium. FIRSTCOME_TEST_SCREENSHOTS names a folder for pictures.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";

import { chromium } from "playwright-core";

const {
  FIRSTCOME_TEST_PROGRAM = "target/debug/firstcome",
  FIRSTCOME_TEST_BROKER = "kafka",
  FIRSTCOME_TEST_SCREENSHOTS,
} = process.env;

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

    async api(method, path, body) {
      const headers = { authorization: `Bearer ${key}`, prefer: "wait=30" };
      const response = await fetch(`${url}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
      assert.ok(response.ok, await response.clone().text());
      return response.json();
    },

    /** The test fails if the page throws, breaks its policy or asks another origin for anything. */
    async open(t, path, viewport = { width: 1200, height: 800 }) {
      const page = await browser.newPage({ viewport, locale: "en-US" });
      const faults = [];
      page.setDefaultTimeout(90_000);
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
      page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
      t.after(() => page.close().then(() => assert.deepEqual(faults, [])));
      await page.goto(url + path);
      return page;
    },

    async stop() {
      await browser.close();
      dev.kill("SIGTERM");
      await once(dev, "exit");
      rmSync(folder, { recursive: true });
    },
  };
}

/** Checks that nothing sticks out sideways, and takes a picture if pictures are wanted. */
export async function look(page, name) {
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is too wide`);
  if (FIRSTCOME_TEST_SCREENSHOTS)
    await page.screenshot({ path: join(FIRSTCOME_TEST_SCREENSHOTS, `${name}.png`), fullPage: true });
}
