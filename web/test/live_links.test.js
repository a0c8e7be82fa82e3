// What the address keeps: the range, the zoom and the chosen GPUs, on the page of `serve` and in a saved report.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { GPUWHY, launch, openReport, painted } from "./browser.js";
import { answerOf, changeAnswers, file, press, rangeOf, serve, shown, stateFolder, withPage } from "./served.js";

const chosenGpus = (page) => page.locator(".chips [aria-pressed=true]").allTextContents();
const headed = (page, name) => page.getByRole("heading", { name }).waitFor();

test("links", async (suite) => {
  const words = ["demo:unused-gpu", "--speed", "30", "--state-dir", stateFolder];
  const [browser, { server, url }] = await Promise.all([launch(), serve(words)]);
  suite.after(() => (server.kill(), browser.close()));
  const saved = file("report.html", "");
  const save = (...words) => execFileSync(GPUWHY, [...words, saved, "--force"], { stdio: "pipe" });
  save("report", "demo:unused-gpu", "-o");

  await suite.test("a saved report's link has the zoom and the chosen GPU", async () => {
    const { page, trouble } = await openReport(browser, saved);
    const whole = await rangeOf(page);
    for (const name of ["Zoom in", "Later", "GPU 2"]) await press(page, name);
    const zoomed = await rangeOf(page);
    await page.waitForURL(/#from=[\d.]+&to=[\d.]+&gpu=2$/);
    await page.reload();
    assert.deepEqual([await rangeOf(page), await chosenGpus(page)], [zoomed, ["GPU 2"]]);
    await page.goto(page.url().replace(/#.*/, "#from=x&to=1e999&gpu=99"));
    await page.locator(".zoom-bar .range", { hasText: whole }).waitFor();
    assert.deepEqual([await chosenGpus(page), trouble], [[], []]);
    await page.close();
  });

  await suite.test("a report works in a sandboxed frame, which has no address", () =>
    withPage(browser, url, async (page) => {
      await page.setContent('<iframe sandbox="allow-scripts" width="1000" height="800"></iframe>');
      await page.locator("iframe").evaluate((frame, html) => (frame.srcdoc = html), readFileSync(saved, "utf8"));
      const frame = page.frameLocator("iframe");
      await press(frame, "Zoom in");
      // Chromium lets such a frame change the part after "#", which not every browser does.
      await frame.locator("main").evaluate(() => {
        history.replaceState = () => {
          window.wasRefused = true;
          throw new DOMException("The frame is sandboxed.", "SecurityError");
        };
      });
      await press(frame, "GPU 2");
      await page.frames()[1].waitForFunction(() => window.wasRefused);
      await press(frame, "All");
      assert.deepEqual(await chosenGpus(frame), ["GPU 2"]);
    }),
  );

  await suite.test("a comparison's link has its tab", async () => {
    save("compare", "demo:healthy", "demo:unused-gpu", "--report");
    const { page } = await openReport(browser, saved);
    await page.locator(".tabs button").last().click();
    await press(page, "GPU 2");
    await page.waitForURL(/#run=B&gpu=2$/);
    await page.reload();
    assert.deepEqual(await chosenGpus(page), ["GPU 2"]);
    await page.close();
  });

  const { runs } = await answerOf(url, "report", (report) => report.runs[0].history?.seconds > 60);
  const { start } = runs[0].history;
  const firstMinute = `since=${start}&until=${start + 60}`;

  await suite.test("a zoom asks serve for finer detail, and its link shows the same", () =>
    withPage(browser, url, async (page) => {
      const asked = [];
      // The first minute is answered as a long range would be, in wide cells.
      await changeAnswers(page, "report", ({ runs: [{ history }] }, query) => {
        asked.push(Math.round(query.get("until") - query.get("since")));
        if (asked.at(-1) === 60) history.cell_seconds = 2;
      });
      await page.goto(`${url}#${firstMinute}`);
      const whole = await rangeOf(page);
      for (const name of ["GPU 2", "Zoom in"]) await press(page, name);
      await headed(page, "The zoomed time");
      // A reading at either edge may be in or out.
      assert.ok(asked.length === 2 && Math.abs(asked[1] - 30) <= 1, String(asked));
      const zoomed = await rangeOf(page);
      assert.ok(Math.abs(parseFloat(zoomed) - 30) <= 2, zoomed);

      await page.reload();
      await headed(page, "The zoomed time");
      assert.deepEqual([await rangeOf(page), await chosenGpus(page)], [zoomed, ["GPU 2"]]);
      const startsEarlier = (request) => new URL(request.url()).searchParams.get("until") < start + 35;
      const isOfCharts = (request) => request.url().includes("report?");
      await Promise.all([
        page.waitForRequest((each) => isOfCharts(each) && startsEarlier(each)),
        press(page, "Earlier"),
      ]);
      await press(page, "All");
      await page.locator(".zoom-bar .range", { hasText: whole }).waitFor();
      await page.waitForURL(/until=[\d.]+&gpu=2$/);
    }),
  );

  for (const hasTouch of [false, true]) {
    await suite.test(`the ${hasTouch ? "finger's" : "keyboard's"} cursor keeps its time when finer detail comes`, () =>
      withPage(
        browser,
        url,
        async (page) => {
          await changeAnswers(page, "report", ({ runs: [{ history }] }, query) => {
            if (Math.round(query.get("until") - query.get("since")) === 60) history.cell_seconds = 2;
          });
          await page.goto(`${url}#${firstMinute}`);
          const plot = page.getByRole("slider", { name: "Utilization over time" });
          // The zoom cannot centre on a cursor this near the start.
          if (hasTouch) await plot.locator(".u-over").tap({ position: { x: 100, y: 50 } });
          else for (const key of ["Home", "Shift+ArrowRight"]) await plot.press(key);
          const time = Number(await plot.getAttribute("aria-valuenow"));
          await (hasTouch ? page.getByRole("button", { name: "Zoom in" }).tap() : plot.press("+"));
          await headed(page, "The zoomed time");
          await painted(page);
          const after = Number(await plot.getAttribute("aria-valuenow"));
          assert.ok(time > 3 && Math.abs(after - time) <= 1, `${after} was ${time}`);
          const [marker, tip] = [await plot.locator(".marker").boundingBox(), await plot.locator(".tip").boundingBox()];
          assert.ok(
            Math.abs(tip.x - marker.x) < marker.width + 20,
            `the tip is at ${tip.x}, and the cursor at ${marker.x}`,
          );
        },
        { hasTouch },
      ),
    );
  }

  await suite.test("an old link's zoom is shown though it has left the range", () =>
    withPage(browser, url, async (page) => {
      await page.goto(`${url}#since=10s&from=${start}&to=${start + 20}`);
      await headed(page, "The zoomed time");
      assert.ok(Math.abs(parseFloat(await rangeOf(page)) - 20) <= 1);
      await shown(page, "because they are zoomed in");
    }),
  );

  await suite.test("From and To follow Back and Forward", () =>
    withPage(browser, url, async (page) => {
      const fields = (wanted) =>
        page.waitForFunction(
          (values) => String([...document.querySelectorAll("form input")].map(({ value }) => value)) === values,
          String(wanted),
        );
      const days = (first) => [`2020-01-0${first}T00:00`, `2020-01-0${first + 1}T00:00`];
      await page.goto(url);
      for (const [from, to] of [days(1), days(3)]) {
        await page.getByLabel("From").fill(from);
        await page.getByLabel("UTC").fill(to);
        await press(page, "Show");
      }
      for (const [step, wanted] of [
        ["goBack", days(1)],
        ["goBack", ["", ""]],
        ["goForward", days(1)],
      ]) {
        await page[step]();
        await fields(wanted);
      }
    }),
  );
});
