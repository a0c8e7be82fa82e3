// One figure has one value: what a page shows is held to `explain --json` and `compare --json`.
// With GPUWHY_EVERY_SOURCE=1, that is for every demo and every log of GPUWHY_CORPUS, which takes minutes.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { GPUWHY } from "./browser.js";
import {
  chart,
  corpusFile,
  file,
  gpuwhy,
  LOG_HEADER,
  repeat,
  reportTests,
  row,
  rowsOf,
  saved,
} from "./report_support.js";

const PRICE = ["--price", "3"];
const UNITS = { "%": 0.01, MiB: 2 ** 20, GiB: 2 ** 30, MHz: 1e6, ms: 1e-3, min: 60, h: 3600, day: 86400, days: 86400 };
const CHARTS = {
  Utilization: "utilization_ratio",
  Power: "power_watts",
  Memory: "memory_used_bytes",
  Temperature: "temperature_celsius",
  Clock: "sm_clock_hertz",
  "SMs active": "sm_active_ratio",
  "Memory bandwidth": "dram_active_ratio",
};

const SERVER_CHARTS = {
  "Requests running": "running_requests",
  "Requests waiting": "waiting_requests",
  "KV cache": "kv_cache_ratio",
  "Tokens generated": "generated_tokens_per_second",
  "Time to first token": "first_token_seconds",
  "Time between tokens": "token_gap_seconds",
};

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** The quantity that `text` starts with, and what its last digit stands for. */
function quantityOf(text) {
  const [, number, decimals = "", unit] = /^\$?(\d+(?:\.(\d+))?) ?(%|\w+)?/.exec(text.replace("<1%", "0%"));
  const scale = UNITS[unit] ?? 1;
  return { value: number * scale, digit: scale * 10 ** -decimals.length };
}

function assertShows(text, exact, what) {
  const { value, digit } = quantityOf(text);
  assert.ok(Math.abs(value - exact) <= 0.51 * digit, `${what}: ${text}, not ${exact}`);
}

function figuresOn(page) {
  return page.evaluate(() => {
    const all = (selector, read) => Object.fromEntries([...document.querySelectorAll(selector)].map(read));
    const share = (row) => {
      const [label, ...amounts] = row.children;
      const name = [...label.childNodes].findLast((node) => node.nodeType === Node.TEXT_NODE).textContent;
      return [name, amounts.map((amount) => amount.textContent)];
    };
    return {
      heading: document.querySelector(".heading").textContent,
      range: document.querySelector(".range")?.textContent,
      isPartial: /The charts and tables show \d+ of/.test(document.querySelector("main").textContent),
      readouts: all(".chart figcaption", ({ children: [title, readout] }) => [title.textContent, readout.textContent]),
      states: all(".states .share", share),
      losses: all(".losses .share", share),
      totals: all(".totals dt", (term) => [term.textContent, term.nextSibling.textContent]),
    };
  });
}

function assertLosses({ losses, totals }, { findings, cost }) {
  const lost = findings.filter((finding) => !finding.suspected && finding.seconds_lost > 0);
  const { Total: exact, "Total (the rows are rounded)": rounded, ...kinds } = losses;
  assert.deepEqual(new Set(Object.keys(kinds)), new Set(lost.map(({ id }) => id)));
  for (const [id, [time, money]] of Object.entries(kinds)) {
    const own = lost.filter((finding) => finding.id === id);
    assertShows(time, sum(own.map((finding) => finding.seconds_lost)), id);
    if (cost) assertShows(money, sum(own.map((finding) => finding.cost_lost)), id);
  }
  if (!cost?.lost) return;
  const [, money, percent] = exact ?? rounded ?? Object.values(kinds)[0];
  assertShows(money, cost.lost, "lost");
  assert.ok(totals.Lost.includes(`${money} (${percent})`), `${totals.Lost}, but ${money} (${percent})`);
}

function assertCharts({ readouts, states }, { gpus }) {
  for (const [title, metric] of Object.entries(CHARTS)) {
    const stats = gpus.flatMap((gpu) => gpu.metrics[metric] ?? []);
    if (stats.length === 0) continue;
    const [, mean, peak] = /^mean (.*) · peak (.*)$/.exec(readouts[title]);
    assertShows(mean, sum(stats.map((stat) => stat.mean)) / stats.length, `mean ${title}`);
    assertShows(peak, Math.max(...stats.map((stat) => stat.max)), `peak ${title}`);
  }
  if (gpus.length > 1) return;
  for (const [state, [, percent]] of Object.entries(states)) assertShows(percent, gpus[0].states[state] ?? 0, state);
}

function assertServers({ readouts }, { servers = [] }) {
  for (const [title, name] of Object.entries(SERVER_CHARTS)) {
    const values = servers.flatMap((server) => server[name] ?? []);
    const means = readouts[title]?.replace(/^means?:? | · peak.*/g, "").split(" · ");
    const ascending = (texts) => texts.sort((a, b) => quantityOf(a).value - quantityOf(b).value);
    values.sort((a, b) => a - b).forEach((value, i) => assertShows(ascending(means)[i], value, title));
  }
}

/** The heading gives the charts' span, and also the time covered where that is less. */
function assertTimes({ heading, range }, { source }) {
  const time = heading.split(" · ").at(-1);
  const [, span, covered] = /([\d.]+ \w+)(?:, with readings for|; the readings cover) ([\d.]+ \w+)/.exec(time) ?? [];
  assertShows(covered ?? time.replace("watched ", ""), source.seconds, "time covered");
  const start = /\d{4}-\d\d-\d\d [\d:]+/;
  if (start.test(time)) assert.equal(start.exec(range)[0], start.exec(time)[0]);
  const [, day, from, otherDay = day, to] =
    /from ([\d-]{10}) ([\d:.]+) to (?:([\d-]{10}) )?([\d:.]+)/.exec(range) ?? [];
  if (day) {
    const { value, digit } = quantityOf(range);
    const seconds = (Date.parse(`${otherDay}T${to}Z`) - Date.parse(`${day}T${from}Z`)) / 1000;
    assert.ok(Math.abs(value - seconds) < digit / 2 + 1, range);
  }
  if (span) return assert.ok(range.startsWith(span), `${heading}, but ${range}`);
  assert.ok(quantityOf(range).value < 1.1 * source.seconds, `${heading}, but ${range}`);
}

async function assertAgrees(page, explained) {
  const shown = await figuresOn(page);
  assertLosses(shown, explained);
  if (shown.range) assertServers(shown, explained);
  if (!shown.range || explained.gpus.length === 0) return;
  assertTimes(shown, explained);
  if (!shown.isPartial) assertCharts(shown, explained);
}

async function assertComparisonAgrees(page, { changes }) {
  const rows = await rowsOf(page, "What changed");
  const charts = { ...CHARTS, Memory: "peak_memory_bytes" };
  for (const [title, name] of Object.entries(charts).filter(([, name]) => name in changes)) {
    const { A, B } = rows[Object.keys(changes).indexOf(name)];
    assertShows(A, changes[name].before, name);
    assertShows(B, changes[name].after, name);
    assert.equal((await chart(page, title).locator(".readout").innerText()).split(": ")[1], `A ${A} · B ${B}`);
  }
}

const log = (name, seconds, loadOf, gpus = 1) =>
  saved(
    name,
    LOG_HEADER + seconds.map((second) => repeat(gpus, (gpu) => row(second, gpu, loadOf(second, gpu)))).join(""),
  );
const upTo = (count, step = 1) => Array.from({ length: count }, (_, i) => i * step);

function everySource() {
  const { stderr } = spawnSync(GPUWHY, ["explain", "demo:"], { encoding: "utf8" });
  const demos = stderr
    .split("are: ")[1]
    .match(/[\w-]+/g)
    .map((name) => `demo:${name}`);
  const folders = [
    "smi-csv",
    "smi-table",
    "smi-dmon",
    "smi-q",
    "dcgmi-dmon",
    "home-made",
    "other-tools",
    "known-cause",
  ];
  const logs = folders
    .map(corpusFile)
    .filter(Boolean)
    .flatMap((folder) => readdirSync(folder).map((name) => join(folder, name)));
  return [...demos, ...logs].filter((source) => {
    try {
      return gpuwhy(["explain", source]);
    } catch {
      return false; // not every file is a source
    }
  });
}

reportTests("the figures", async (check) => {
  const explained = (source) => () => {
    gpuwhy(["report", source, ...PRICE, "-o", file, "--force"]);
    return JSON.parse(gpuwhy(["explain", source, ...PRICE, "--json"]));
  };
  const sources = process.env.GPUWHY_EVERY_SOURCE
    ? everySource()
    : [
        ...["checkpoint-stalls", "straggler", "oversized", "two-servers"].map((name) => `demo:${name}`),
        // A lone reading between two long gaps weighs as much as any other.
        log("gaps.csv", [...upTo(300), 400_000, 800_000, 800_001], (second) => (second < 300 ? 30 : 100)),
        log("hourly.csv", upTo(4, 3600), () => 30),
        corpusFile("smi-csv/shell-loop-repeated-header-long.log"),
      ].filter(Boolean);
  for (const source of sources)
    await check(`of ${source.split("/").at(-1)} are explain's`, explained(source), assertAgrees);

  const compared = (before, after) => () =>
    JSON.parse(gpuwhy(["compare", before, after, "--json", "--report", file, "--force"]));
  const oneOfFour = (load) => log(`${load}.csv`, upTo(100), (second, gpu) => (gpu === 0 && second >= 40 ? load : 0), 4);
  await check(
    "of a comparison leave out the GPUs that did no work",
    compared(oneOfFour(74), oneOfFour(45)),
    async (page, json) => {
      await assertComparisonAgrees(page, json);
      await page.getByRole("slider", { name: "Utilization over time" }).press("End");
      assert.equal(await chart(page, "Utilization").locator(".readout").innerText(), "A 74% · B 45%");
    },
  );
  const moe = ["noOffload", "cpuOffload"].map((name) => corpusFile(`smi-table/loop-moe-${name}.txt`));
  await check("of two real logs are compare's", compared(...moe), assertComparisonAgrees, { skip: !moe[0] });

  const unalike = () => log("unalike.csv", upTo(120), (second, gpu) => [20, 35, 50][gpu], 3);
  await check(
    "of alike findings share a card",
    () => explained(unalike())(),
    async (page, json) => {
      await assertAgrees(page, json);
      const alike = json.findings.filter(
        ({ id, severity }) => id === json.findings[0].id && severity === json.findings[0].severity,
      );
      assert.ok(alike.length > 1);
      const others = page.locator(".verdict").first().locator("details");
      assert.equal(await others.count(), alike.length - 1);
      await others.first().locator("summary").click();
      await others.first().getByText(alike[1].evidence[0]).waitFor();
    },
  );
});
