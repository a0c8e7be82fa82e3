// What the tests of reports share: running the real binary, making logs, and finding things on a page.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { GPUWHY, launch, openReport, painted } from "./browser.js";

export const LOG_HEADER = "timestamp, index, name, utilization.gpu [%], power.draw [W]\n";
export const PHONE = { viewport: { width: 360, height: 740 }, hasTouch: true };

export const folder = mkdtempSync(join(tmpdir(), "gpuwhy-report-"));
export const file = join(folder, "report.html");
process.on("exit", () => rmSync(folder, { recursive: true }));

export function gpuwhy(words, input) {
  const env = { ...process.env, XDG_CONFIG_HOME: folder };
  return execFileSync(GPUWHY, words, { input, env, encoding: "utf8", stdio: "pipe", maxBuffer: 1e8 });
}

export const report = (source, input) => gpuwhy(["report", source, "-o", file, "--force"], input);

export function row(second, gpu, utilization, name = "NVIDIA A100") {
  const time = new Date(Date.UTC(2026, 2, 1, 0, 0, second)).toISOString().replace("T", " ").replace("Z", "");
  return `${time.replaceAll("-", "/")}, ${gpu}, ${name}, ${utilization} %, ${60 + 3 * utilization} W\n`;
}

export const repeat = (count, make) => Array.from({ length: count }, (_, i) => make(i)).join("");
export const chart = (page, title) =>
  page.locator("figure", { has: page.getByRole("heading", { name: title, exact: true }) });
export const picture = (figure) => figure.locator("canvas").evaluate((canvas) => canvas.toDataURL());

export async function pointAt(page, title, share) {
  const plot = chart(page, title).locator(".u-over");
  const { width } = await plot.boundingBox();
  await plot.hover({ position: { x: width * share, y: 12 } });
  await painted(page);
}

export const range = (page) => page.locator(".range").innerText();
export const tip = (page) => page.locator(".tip:visible");
export const corpusFile = (name) => process.env.GPUWHY_CORPUS && join(process.env.GPUWHY_CORPUS, name);

export function saved(name, text) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

/** The rows of the table under a heading, each by its columns' titles. */
export function rowsOf(page, title) {
  const place = page.getByRole("heading", { name: title, exact: true }).locator("..");
  return place
    .locator("tbody tr")
    .evaluateAll((rows) =>
      rows.map((row) => Object.fromEntries([...row.cells].map((cell) => [cell.dataset.title, cell.textContent]))),
    );
}

export async function dragAcross(page, title, from, to) {
  await pointAt(page, title, from);
  await page.mouse.down();
  await pointAt(page, title, to);
  await page.mouse.up();
  await painted(page);
}

/**
 * Runs `body` with `check(name, make, look, options)`, which opens the report that `make` wrote and gives it to `look`.
 * Every check also demands no console error and no request.
 */
export function reportTests(title, body) {
  test(title, async (suite) => {
    const browser = await launch();
    const check = (name, make, look, { skip, ...options } = {}) =>
      suite.test(name, { skip }, async () => {
        const made = make();
        const { page, trouble } = await openReport(browser, file, options);
        page.setDefaultTimeout(15_000);
        await look(page, made);
        await page.close();
        assert.deepEqual(trouble, []);
      });
    try {
      await body(check);
    } finally {
      await browser.close();
    }
  });
}
