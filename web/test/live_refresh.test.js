// The page of `serve` while it refreshes: it keeps the reader's place, and says when it is paused or out of date.
import assert from "node:assert/strict";
import { test } from "node:test";
import { launch, painted } from "./browser.js";
import { answerOf, changeAnswers, hurry, press, rangeOf, serve, withPage } from "./served.js";

const selected = (page) => page.evaluate(() => String(getSelection()));
const select = (locator) => locator.evaluate((element) => getSelection().selectAllChildren(element));
const isInWindow = (locator) =>
  locator.evaluate((element) => {
    const { left, top, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(left + width / 2, top + height / 2));
  });

/** Of text on its card, once both are grey, as WCAG defines it. */
const contrastOf = (locator) =>
  locator.evaluate((text) => {
    const grey = (colour) => [0.2126, 0.7152, 0.0722].reduce((sum, part, i) => sum + part * colour.match(/\d+/g)[i], 0);
    const [ink, paper] = [getComputedStyle(text).color, getComputedStyle(text.closest(".card")).backgroundColor].map(
      grey,
    );
    let opacity = 1;
    for (let each = text; each; each = each.parentElement) opacity *= getComputedStyle(each).opacity;
    const lights = [paper + (ink - paper) * opacity, paper].map(
      (level) => ((level / 255 + 0.055) / 1.055) ** 2.4 + 0.05,
    );
    return Math.max(...lights) / Math.min(...lights);
  });

/** The page's clock stands still, so its charts refresh only after this. */
async function makeChartsDue(page) {
  await page.clock.setFixedTime((await page.evaluate(() => Date.now())) + 5000);
}

async function chartsChange(page, act) {
  const before = await page.locator(".zoom-bar").elementHandle();
  await act();
  await page.waitForFunction((old) => !old.isConnected, before);
  await painted(page);
}

test("refreshing the page of serve", async (suite) => {
  const [browser, { server, url }] = await Promise.all([launch(), serve(["demo:unused-gpu", "--speed", "10"])]);
  suite.after(() => (server.kill(), browser.close()));
  await answerOf(url, "report", ({ runs }) => runs[0].history);
  const check = (name, look, options) =>
    suite.test(name, () =>
      withPage(
        browser,
        url,
        async (page) => {
          await page.clock.setFixedTime(Date.now());
          await hurry(page);
          await page.goto(url);
          await page.locator(".timeline canvas").waitFor();
          await look(page);
        },
        options,
      ),
    );

  await check("the tiles go on changing under a selection, an open detail and the focus", async (page) => {
    await page.getByText("What the labels mean").press("Enter");
    const tile = page.locator(".tile").first();
    await select(tile.getByText(/^python/));
    const text = await selected(page);
    await changeAnswers(page, "status", ({ gpus }) => (gpus[0].metrics.temperature_celsius = 11));
    await tile.getByText("11 °C").waitFor();
    assert.equal(await selected(page), text);
    assert.equal(await page.locator("details[open] > summary:focus").textContent(), "What the labels mean");
  });

  await check("the charts say that a selection pauses them, and since when", async (page) => {
    await select(page.locator(".heading"));
    const [text, range] = [await selected(page), await rangeOf(page)];
    await makeChartsDue(page);
    const notice = page.getByText(/^The charts have been paused since \d\d:\d\d:\d\d UTC, because text is selected/);
    await notice.waitFor();
    assert.ok(await isInWindow(notice));
    assert.deepEqual([await selected(page), await rangeOf(page)], [text, range]);
    await chartsChange(page, () => press(page, "Resume"));
    await notice.waitFor({ state: "hidden" });
  });

  await check(
    "a touched chart says that it is paused, and a refresh keeps the focus, the scroll and typed text",
    async (page) => {
      await page.locator(".timeline .u-over").tap();
      await makeChartsDue(page);
      await page.getByText("because the cursor is on a chart").waitFor();
      // So many that their buttons scroll.
      const addGpus = ({ history: { lanes } }) =>
        lanes.push(...Array.from({ length: 12 }, (_, i) => ({ ...lanes[0], label: `more ${i}` })));
      await changeAnswers(page, "report", ({ runs: [run] }) => addGpus(run));
      await chartsChange(page, () => page.getByRole("button", { name: "Resume" }).tap());

      await page.getByLabel("From").fill("2020-01-01T00:00");
      const chip = page.getByRole("button", { name: "GPU 2" });
      await chip.press("Enter");
      await page.locator(".chips").evaluate((chips) => chips.scrollTo(0, 20));
      const chart = page.locator(".chart").nth(2);
      await chart.evaluate((figure) => figure.scrollIntoView());
      const place = async () => [
        Math.round((await chart.boundingBox()).y),
        await page.locator(".chips").evaluate((chips) => chips.scrollTop),
      ];
      const before = await place();
      // One more card above the charts must not push them down.
      await changeAnswers(page, "report", ({ runs: [run] }) => {
        addGpus(run);
        run.verdicts.push({ ...run.verdicts[0], finding: undefined });
      });
      await chartsChange(page, () => makeChartsDue(page));
      assert.equal(await page.locator(":focus[aria-pressed=true]").textContent(), "GPU 2");
      assert.equal(await page.getByLabel("From").inputValue(), "2020-01-01T00:00");
      const after = await place();
      assert.ok(Math.abs(after[0] - before[0]) <= 1, `${after} was ${before}`);
      assert.equal(after[1], 20);
    },
    { viewport: { width: 280, height: 740 }, hasTouch: true },
  );

  await check("with no answer the notice stays in view, and the readings look old", async (page) => {
    await page.locator(".timeline").evaluate((figure) => figure.scrollIntoView());
    await page.route("**/api/v1/**", (route) => route.abort());
    const notice = page.getByText(/^gpuwhy does not answer\. The readings on this page are from \d\d:\d\d:\d\d UTC/);
    await notice.waitFor();
    assert.ok(await isInWindow(notice));
    const greyed = () => page.locator(".past").evaluate((past) => getComputedStyle(past).filter !== "none");
    assert.ok(await greyed());
    for (const theme of ["light", "dark"]) {
      await page.evaluate((name) => (document.documentElement.dataset.theme = name), theme);
      const contrast = await contrastOf(page.locator(".chart .meaning").first());
      assert.ok(contrast >= 4.5, `${theme}: ${contrast}`);
    }
    assert.match(await page.title(), /^No answer/);
    await page.unrouteAll();
    await notice.waitFor({ state: "hidden" });
    assert.ok(!(await greyed()));

    // A server that hangs gives no error for a long time.
    await Promise.all([page.waitForRequest("**/api/v1/info"), page.route("**/api/v1/info", () => {})]);
    await page.clock.fastForward(3000);
    await notice.waitFor({ timeout: 6000 });
  });
});
