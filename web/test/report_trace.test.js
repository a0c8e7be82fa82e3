// The tables that a profiler's trace adds to a report.
import assert from "node:assert/strict";
import { file, gpuwhy, PHONE, report, reportTests, rowsOf, saved } from "./report_support.js";

// A short name has no template arguments, so an entity is the only markup that it can hold.
const MARKUP = "a&amp;b";
const summary = (name, nanoseconds) =>
  `Total Time (ns),Instances,Name\n${100 * nanoseconds},100,${name}\n1000000,100,ampere_sgemm_128x64_tn\n`;

reportTests("a trace's report", async (check) => {
  await check(
    "has the breakdown and the kernels, and fits a phone",
    () => report("demo:communication-bound"),
    async (page) => {
      const ranks = await rowsOf(page, "Time in the trace");
      assert.deepEqual(
        ranks.map((rank) => rank.Communication),
        Array(4).fill("40%"),
      );
      const [first] = await rowsOf(page, "Top kernels");
      assert.deepEqual([first.Class, first.Share], ["collective", "46%"]);
      assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    },
    PHONE,
  );

  await check(
    "keeps a kernel's name as text",
    () => report("-", summary(MARKUP, 90_000)),
    async (page) => {
      const [first] = await rowsOf(page, "Top kernels");
      assert.equal(first.Kernel, MARKUP);
    },
  );

  await check(
    "says which kernels changed",
    () => {
      const sides = [saved("a.csv", summary("scale", 90_000)), saved("b.csv", summary("scale", 30_000))];
      gpuwhy(["compare", ...sides, "--report", file, "--force"]);
    },
    async (page) => {
      const rows = await rowsOf(page, "Kernels that changed");
      assert.deepEqual(
        rows.map((row) => row.Kernel),
        ["scale"],
      );
    },
  );
});
