// Opens the page of the real `serve` in Chromium.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { GPUWHY } from "./browser.js";

const folder = mkdtempSync(join(tmpdir(), "gpuwhy-live-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

export function file(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

export const stateFolder = join(folder, "state");

export async function serve(words) {
  const env = { PATH: process.env.PATH, XDG_CONFIG_HOME: folder, XDG_STATE_HOME: folder };
  const server = spawn(GPUWHY, ["serve", "--listen", "127.0.0.1:0", ...words], { env });
  let log = "";
  for await (const text of server.stderr.iterator({ destroyOnReturn: false })) {
    const url = /serving on (\S+)\n/.exec((log += text))?.[1];
    if (url) return { server, url };
  }
  throw new Error(log);
}

/** Resolves once the answer of an API route passes `test`. */
export async function answerOf(url, route, test, headers) {
  for (;;) {
    const response = await fetch(new URL(`api/v1/${route}`, url), { headers });
    const json = await response.json();
    if (response.ok && test(json)) return json;
    await new Promise((done) => setTimeout(done, 50));
  }
}

/** Gives `look` a blank page, and demands no exception, and no request to anywhere but `url`. */
export async function withPage(browser, url, look, options) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 }, ...options });
  const trouble = [];
  page.on("pageerror", (error) => trouble.push(error.stack));
  page.on("request", (request) => request.url().startsWith(url) || trouble.push(request.url()));
  try {
    await look(page);
  } finally {
    await page.unrouteAll({ behavior: "ignoreErrors" });
    await page.close();
  }
  assert.deepEqual(trouble, []);
}

/** Lets `change` edit each answer of an API route. */
export function changeAnswers(page, route, change) {
  return page.route(`**/api/v1/${route}*`, async (asked) => {
    const response = await asked.fetch();
    const json = await response.json();
    if (response.ok()) change(json, new URL(asked.request().url()).searchParams);
    await asked.fulfill({ response, json });
  });
}

/** The page then asks for the present five times a second, as it does each time that its tab is shown. */
export function hurry(page) {
  return page.addInitScript(() => setInterval(() => document.dispatchEvent(new Event("visibilitychange")), 200));
}

export const shown = (page, text) => page.getByText(text).first().waitFor();
export const rangeOf = (page) => page.locator(".zoom-bar .range").textContent();
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
