// What the cursor says, held to `export`, and the tables that follow the zoom.
import assert from "node:assert/strict";
import { join } from "node:path";
import {
  corpusFile,
  dragAcross,
  folder,
  gpuwhy,
  LOG_HEADER,
  pointAt,
  repeat,
  report,
  reportTests,
  row,
  rowsOf,
  saved,
  tip,
} from "./report_support.js";

/** GPU 0's rows. */
function exported(source) {
  const rows = gpuwhy(["export", source, "--format", "jsonl"])
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  return rows
    .filter(({ index }) => index === 0)
    .map((each) => ({ ...each, when: each.time.slice(0, 19).replace("T", " ") }));
}

/** What the tip says at each stop of the cursor, from the start. One call, since there may be hundreds. */
function walk(page, title, most) {
  return page.getByRole("slider", { name: `${title} over time` }).evaluate((plot, most) => {
    const press = (key) => plot.dispatchEvent(new KeyboardEvent("keydown", { key }));
    const stops = [];
    for (press("Home"); stops.length < most; press("ArrowRight")) {
      const [when, value] = [".when", "b"].map((part) => plot.querySelector(`.tip ${part}`).textContent);
      if (stops.at(-1)?.when === when.replace(" UTC", "")) break;
      stops.push({ when: when.replace(" UTC", ""), value: parseFloat(value) });
    }
    return stops;
  }, most);
}

/** nvidia-smi's table, with one process or none. */
function smiTable(second, utilization, process) {
  const time = new Date(Date.UTC(2026, 2, 1, 10, 0, second)).toISOString().slice(11, 19);
  const line = process ? `    0   N/A  N/A      ${process}          9000MiB ` : "  No running processes found";
  const [watts, percent] = [100 + 2 * utilization, String(utilization).padStart(3)];
  return `Sun Mar  1 ${time} 2026
+-----------------------------------------------------------------------------+
| NVIDIA-SMI 525.60.13    Driver Version: 525.60.13    CUDA Version: 12.0     |
|-------------------------------+----------------------+----------------------+
| GPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
| Fan  Temp  Perf  Pwr:Usage/Cap|         Memory-Usage | GPU-Util  Compute M. |
|===============================+======================+======================|
|   0  NVIDIA A100         On   | 00000000:1D:00.0 Off |                    0 |
| N/A   50C    P0   ${watts}W / 400W |   9000MiB / 40960MiB |    ${percent}%      Default |
+-------------------------------+----------------------+----------------------+

+-----------------------------------------------------------------------------+
| Processes:                                                                  |
|  GPU   GI   CI        PID   Type   Process name                  GPU Memory |
|        ID   ID                                                   Usage      |
|=============================================================================|
|${line.padEnd(77)}|
+-----------------------------------------------------------------------------+
`;
}

reportTests("the cursor", async (check) => {
  const hasEachReading = async (page, source) => {
    const readings = exported(source).map(({ when, power_watts: watts }) => ({ when, value: Math.round(watts) }));
    assert.deepEqual(await walk(page, "Power", 200), readings);
  };
  const reported = (source) => (report(source), source);

  const seconds = [0, 3600, 7300, 7500, 8400, 12000, 15500, 90000, 93600];
  const uneven = () => saved("uneven.csv", LOG_HEADER + seconds.map((second, i) => row(second, 0, 10 * i)).join(""));
  await check("gives each reading of a log its own time", () => reported(uneven()), hasEachReading);

  const recorded = () => {
    const log = saved(
      "drifting.csv",
      LOG_HEADER + repeat(40, (i) => row(5 * i, 0, i).replace(".000", `.${100 + 7 * i}`)),
    );
    gpuwhy(["record", log, "-o", join(folder, "drifting.gpuwhy")]);
    return reported(join(folder, "drifting.gpuwhy"));
  };
  await check("does so in a recording whose readings drift", recorded, hasEachReading);

  const hstu = corpusFile("smi-table/loop-hstu.txt");
  await check("does so in a real log", () => reported(hstu), hasEachReading, { skip: !hstu });

  // Power rises by 3 W a reading, so a label that is off by one reading leaves the mean outside its range.
  const long = () => reported(saved("long.csv", LOG_HEADER + repeat(9000, (i) => row(7 * i, 0, i % 100))));
  await check("gives the first and last of the readings that were merged", long, async (page, source) => {
    const readings = exported(source);
    let next = 0;
    for (const { when, value } of await walk(page, "Power", 5)) {
      const [from, to] = when.split(" to ");
      const first = readings.findIndex((reading) => reading.when === from);
      const last = readings.findIndex((reading) => reading.when.endsWith(to));
      assert.ok(first === next || first === next - 1, when); // a reading on the edge is in both
      assert.ok(last > first, when);
      const middle = (readings[first].power_watts + readings[last].power_watts) / 2;
      assert.ok(Math.abs(value - middle) <= 2, `${when}: ${value} W, not ${middle} W`);
      next = last + 1;
    }
  });

  const turns = [
    [100, "1111      C   train.py            "],
    [0, "2222      C   stuck.py            "],
    [0],
    [100, "1111      C   train.py            "],
  ];
  const inTurn = () =>
    report(
      "-",
      repeat(80, (i) => smiTable(10 * i, ...turns[Math.floor(i / 20)])),
    );
  await check("names the processes, and the tables follow the zoom", inTurn, async (page) => {
    const processesAt = async (share) => (
      await pointAt(page, "Utilization", share),
      tip(page).locator(".processes").innerText()
    );
    assert.equal(await processesAt(0.245), "GPU 0: train.py (pid 1111)");
    assert.equal(await processesAt(0.255), "GPU 0: stuck.py (pid 2222)");
    assert.equal(await processesAt(0.6), "No process was seen.");
    const seen = async () =>
      (await rowsOf(page, "Processes")).map((each) => [each.PID, each["First seen"], each["Last seen"]]);
    assert.deepEqual(await seen(), [
      ["1111", "10:00:00", "10:13:10"],
      ["2222", "10:03:20", "10:06:30"],
    ]);
    await dragAcross(page, "Utilization", 0.3, 0.45);
    assert.deepEqual(await seen(), [["2222", "10:03:20", "10:06:30"]]);
    const [gpu] = await rowsOf(page, "GPUs");
    assert.deepEqual([gpu["Mean utilization"], gpu["Mean power"], gpu.States], ["0%", "100 W", "held 100%"]);
  });

  await check(
    "shows only the findings and phases in view",
    () => report("demo:long-run"),
    async (page) => {
      const [finding] = await rowsOf(page, "Findings by time");
      assert.match(`${finding.From} ${finding.To}`, /^09:3\d:\d\d 09:4\d:\d\d$/);
      const phases = await rowsOf(page, "Phases");
      assert.equal(phases.at(-1).To, "10:00:00");
      await dragAcross(page, "Utilization", 0.85, 0.9);
      assert.deepEqual(await rowsOf(page, "Findings by time"), []);
      assert.deepEqual(
        await rowsOf(page, "Phases"),
        phases.filter(({ From, To }) => From < "09:54" && To > "09:51"),
      );
    },
  );
});
