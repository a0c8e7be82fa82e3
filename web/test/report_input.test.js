// The charts without a mouse: by keyboard, and by finger.
import assert from "node:assert/strict";
import { painted } from "./browser.js";
import { chart, LOG_HEADER, PHONE, range, repeat, report, reportTests, row, tip } from "./report_support.js";

const ramp = () => report("-", LOG_HEADER + repeat(100, (i) => row(i + 1, 0, i)));

/** A real touch gesture, which the browser may take for scrolling. */
async function swipe(page, from, to) {
  const session = await page.context().newCDPSession(page);
  const touch = (type, ...touchPoints) => session.send("Input.dispatchTouchEvent", { type, touchPoints });
  await touch("touchStart", from);
  for (const part of [0.25, 0.5, 0.75, 1])
    await touch("touchMove", { x: from.x + part * (to.x - from.x), y: from.y + part * (to.y - from.y) });
  await touch("touchEnd");
  await painted(page);
}

reportTests("the charts' input", async (check) => {
  await check("has a cursor and a zoom by keyboard, and speaks the reading", ramp, async (page) => {
    const plot = page.getByRole("slider", { name: "Utilization over time" });
    const after = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
      return plot.getAttribute("aria-valuetext");
    };
    await page.getByRole("button", { name: "Zoom in" }).focus();
    assert.equal(await after("Tab", "Tab"), "2026-03-01 00:00:51, GPU 0, 50%");
    assert.equal(await after("Home"), "2026-03-01 00:00:01, GPU 0, 0%");
    assert.equal(await after("ArrowRight", "ArrowRight"), "2026-03-01 00:00:03, GPU 0, 2%");
    assert.equal(await chart(page, "Power").locator(".readout").innerText(), "66 W");
    assert.equal(await after("End", "ArrowRight"), "2026-03-01 00:01:40, GPU 0, 99%");
    assert.equal(
      await after("ArrowLeft", "Shift+ArrowLeft", "Shift+ArrowLeft", "+", "+"),
      "2026-03-01 00:01:19, GPU 0, 78%",
    );
    assert.equal(await range(page), "25 s from 2026-03-01 00:01:06 to 00:01:31");
    assert.equal(await after("Home", "ArrowLeft"), "2026-03-01 00:01:06, GPU 0, 65%");
    assert.match(await range(page), /^25 s from 2026-03-01 00:00:53/);
    await after("-");
    assert.match(await range(page), /^50 s/);
    await after("Escape", "Tab");
    assert.match(await range(page), /^99 s from .*, and 1 s before$/);
    assert.equal(
      await tip(page)
        .innerText()
        .then((text) => text.replace(/\s+/g, " ")),
      "2026-03-01 00:01:06 GPU 0 255 W",
    );
  });

  await check(
    "zooms at a tap, zooms to a drag, and still scrolls",
    ramp,
    async (page) => {
      const area = chart(page, "Utilization").locator(".u-over");
      await area.evaluate((each) => each.scrollIntoView({ block: "center" }));
      const at = async (share) => {
        const { x, y, width, height } = await area.boundingBox();
        return { x: x + share * width, y: y + height / 2 };
      };
      const tapped = await at(0.705);
      await page.touchscreen.tap(tapped.x, tapped.y);
      assert.match(await tip(page).innerText(), /00:01:11\s+GPU 0\s+70%/);
      const isClear = async () => {
        const [words, lines] = [await tip(page).boundingBox(), await area.boundingBox()];
        const isInWindow = words.y >= 0 && words.y + words.height <= PHONE.viewport.height;
        return isInWindow && (words.y >= lines.y + lines.height || words.y + words.height <= lines.y);
      };
      assert.ok(await isClear());
      await area.evaluate((each) => each.scrollIntoView({ block: "end" }));
      await page.touchscreen.tap(tapped.x, (await at(0)).y);
      assert.ok(await isClear());
      await area.evaluate((each) => each.scrollIntoView({ block: "center" }));
      await page.getByRole("button", { name: "Zoom in" }).tap();
      assert.equal(await range(page), "50 s from 2026-03-01 00:00:45 to 00:01:35");
      await swipe(page, await at(0.2), await at(0.6));
      const zoomed = await range(page);
      assert.equal(zoomed, "20 s from 2026-03-01 00:00:55 to 00:01:15");

      const [start, scrolled] = [await at(0.5), await page.evaluate(() => scrollY)];
      await swipe(page, start, { x: start.x + 20, y: start.y + 150 });
      await page.waitForFunction((before) => scrollY < before - 50, scrolled);
      assert.equal(await range(page), zoomed);
    },
    PHONE,
  );
});
