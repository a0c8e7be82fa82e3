// Reports from the real binary, in Chromium.
import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { painted } from "./browser.js";
import {
  chart,
  corpusFile,
  dragAcross,
  file,
  gpuwhy,
  LOG_HEADER,
  PHONE,
  picture,
  pointAt,
  repeat,
  report,
  reportTests,
  row,
} from "./report_support.js";

reportTests("the report", async (check) => {
  await check(
    "zooms every chart when one is dragged",
    () => report("demo:long-run"),
    async (page) => {
      const range = page.locator(".range");
      assert.match(await range.innerText(), /^60 min from/);
      const before = await picture(chart(page, "States"));
      await dragAcross(page, "Utilization", 0.6, 0.7);
      assert.match(await range.innerText(), /^(5\.9|6|6\.1) min from 2026-01-05 09:3[56]/);
      assert.notEqual(await picture(chart(page, "States")), before);
      await page.mouse.move(0, 0);
      await chart(page, "Power")
        .getByText(/^mean 26\d W · peak 620 W$/)
        .waitFor();
      await chart(page, "Power").locator(".u-over").dblclick();
      assert.match(await range.innerText(), /^60 min from/);
      await page.getByRole("button", { name: "Show on the charts" }).click();
      assert.match(await range.innerText(), /^14 min from 2026-01-05 09:31/);
    },
  );

  await check(
    "keeps two servers apart",
    () => report("demo:two-servers"),
    async (page) => {
      assert.match(await page.locator("tr", { hasText: "127.0.0.1:8000" }).first().innerText(), /\s310\s+99%\s/);
      await chart(page, "KV cache").getByText("means: 99% · 2%").waitFor();
      await chart(page, "Tokens generated").getByText("vLLM on 127.0.0.1:8001").waitFor();
      await pointAt(page, "Time to first token", 0.01);
      assert.equal(await chart(page, "Time to first token").locator(".readout").innerText(), "39 s · 35 ms");
    },
  );

  await check(
    "shares its cursor",
    () => report("demo:long-run"),
    async (page) => {
      await pointAt(page, "States", 0.65);
      assert.match(await chart(page, "States").locator(".tip").innerText(), /GPU 0\s+waiting/);
      assert.equal(await chart(page, "Temperature").locator(".readout").innerText(), "44 °C");
    },
  );

  await check(
    "gives each finding a strip of its own, on the charts of its GPUs",
    () => report("demo:shared-node"),
    async (page) => {
      /** The numbers that the Power chart draws when `act` changes the view, each with its height. */
      const numbersAfter = async (act) => {
        await chart(page, "Power")
          .locator("canvas")
          .evaluate((canvas) => {
            const context = canvas.getContext("2d");
            window.numbers = new Map();
            context.fillText = (text, x, y) => /^[1-9]$/.test(text) && window.numbers.set(text, y);
          });
        await act();
        await painted(page);
        return new Map(await page.evaluate(() => [...window.numbers]));
      };
      const toggle = () => page.getByRole("button", { name: "GPU 5" }).click();
      const numberOf = (text) => page.locator(".verdict", { hasText: text }).locator(".badge").first().innerText();
      const [hot, starved] = [await numberOf("Too hot"), await numberOf("Starved")];
      assert.deepEqual([...(await numbersAfter(toggle)).keys()], [hot]);
      const all = await numbersAfter(toggle);
      assert.ok(all.size >= 2 && new Set(all.values()).size === all.size, String([...all]));
      await toggle();
      const reveal = () => page.locator(".verdict", { hasText: "Starved" }).getByRole("button").click();
      assert.ok((await numbersAfter(reveal)).has(starved));
    },
  );

  const erag = corpusFile("smi-table/loop-erag.log");
  await check(
    "folds a long list of owners",
    () => report(erag),
    async (page) => {
      const owners = async () => (await page.locator(".totals").innerText()).match(/\(pid \d+\)/g).length;
      assert.equal(await owners(), 3);
      await page.getByText("The rest of the list").click();
      assert.equal(await owners(), 10);
    },
    { skip: !erag },
  );

  const withAGap = LOG_HEADER + repeat(100, (i) => row(i, 0, 90)) + repeat(100, (i) => row(500 + i, 0, 90));
  await check(
    "shows a gap as a gap",
    () => report("-", withAGap),
    async (page) => {
      await pointAt(page, "Utilization", 0.5);
      assert.equal(await chart(page, "Power").locator(".readout").innerText(), "no reading");
      await pointAt(page, "Utilization", 0.9);
      assert.equal(await chart(page, "Power").locator(".readout").innerText(), "330 W");
    },
  );

  const sixteen = LOG_HEADER + repeat(60, (i) => repeat(16, (gpu) => row(i, gpu, gpu === 11 ? 20 : 100)));
  await check(
    "fits 16 GPUs on a phone",
    () => report("-", sixteen),
    async (page) => {
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
      const chips = await page.locator(".chips").boundingBox();
      const isCut = ({ y, height }) => y + 8 < chips.y + chips.height && y + height - 8 > chips.y + chips.height;
      const boxes = await Promise.all((await page.locator(".chips button").all()).map((chip) => chip.boundingBox()));
      assert.ok(boxes[7].y + boxes[7].height <= chips.y + chips.height, "eight GPUs are in sight");
      assert.ok(boxes.some(isCut), "a button that is cut shows that there are more");
      await page.getByRole("button", { name: "GPU 11" }).tap();
      assert.equal(await chart(page, "Utilization").locator(".readout").innerText(), "mean 20% · peak 20%");
      await page.getByRole("button", { name: "Zoom in" }).tap();
      assert.match(await page.locator(".range").innerText(), /^30 s from/);
    },
    PHONE,
  );

  const markup = "</script><img src=x onerror=alert(1)><!--";
  const named = LOG_HEADER + repeat(20, (i) => row(i, 0, 50, markup));
  for (const javaScriptEnabled of [true, false]) {
    await check(
      `keeps a name as text, with scripts ${javaScriptEnabled ? "on" : "off"}`,
      () => report("-", named),
      async (page) => {
        assert.ok((await page.locator(javaScriptEnabled ? "main" : "pre").textContent()).includes(markup));
        assert.equal(await page.locator("img").count(), 0);
      },
      { javaScriptEnabled },
    );
  }

  await check(
    "follows the system's theme, and switches",
    () => report("demo:hang"),
    async (page) => {
      const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
      assert.match(await page.locator(".simulated").innerText(), /SIMULATED/);
      assert.equal(await background(), "rgb(15, 19, 25)");
      const dark = await picture(chart(page, "Power"));
      await page.getByRole("button", { name: "Light theme" }).click();
      assert.equal(await background(), "rgb(245, 246, 248)");
      assert.notEqual(await picture(chart(page, "Power")), dark);
    },
    { colorScheme: "dark" },
  );

  await check(
    "has no charts for a snapshot",
    () => report("-", LOG_HEADER + row(0, 0, 40)),
    async (page) => {
      assert.match(await page.locator("main").innerText(), /snapshot[^]*Readings in this snapshot[^]*40%/);
      assert.equal(await page.locator("figure").count(), 0);
    },
  );

  const withoutUplot = () => {
    report("demo:hang");
    writeFileSync(file, readFileSync(file, "utf8").replace(/<script>\n\/\* uPlot[^]*?<\/script>/, ""));
  };
  await check("says so when it has no uPlot", withoutUplot, async (page) => {
    assert.match(await page.locator("main").innerText(), /hang · critical[^]*The charts are missing[^]*Processes/);
  });

  const box = (page, name) => page.locator(".flame-rows").getByRole("button", { name });
  const readout = (page) => page.locator(".flame-readout").innerText();
  const widthOf = async (part) => (await part.boundingBox()).width;
  await check(
    "draws the idle time as a flame graph, for the mouse and the keys",
    () => report("demo:slow-transform"),
    async (page) => {
      assert.match(await page.locator(".flame .key").innerText(), /^loading data (9\d|100)%/);
      assert.match(await readout(page), /^decode.*dataset.py:31\s+\d.* s · \d+% of the idle time[^]*Image.open/);
      await box(page, /^_worker_loop/).hover();
      assert.match(await readout(page), /^_worker_loop\s*torch\/utils\/data\/_utils\/worker.py:358/);
      const weight = (name) => box(page, name).evaluate((each) => getComputedStyle(each).fontWeight);
      assert.deepEqual([await weight(/^decode/), await weight(/^_worker_loop/)], ["700", "400"]);
      await page.mouse.move(0, 0);
      await page.getByRole("button", { name: "All library frames" }).focus();
      for (const key of ["Tab", "ArrowUp", "Enter"]) await page.keyboard.press(key);
      assert.match(await readout(page), /^__getitem__/);
      assert.equal(await page.locator(".flame .caller").count(), 3);
      await page.keyboard.press("Escape");
      assert.equal(await page.locator(".flame .caller").count(), 0);
    },
  );

  // A stack of 100 frames has a quarter of the time, and 300 small ones have the rest.
  const withDeepStacks = () => {
    const library = (i) => ({ function: `wrapper${i}`, place: `torch/${"folder/".repeat(20)}hooks.py:${i}` });
    const own = { function: markup, place: "a.py:1", file: markup, line: 1, source: markup, own: true };
    const frames = [own, ...Array.from({ length: 400 }, (_, i) => library(i + 1))];
    const stack = (positions, seconds) => ({ thread: "main thread", frames: positions, activity: "data", seconds });
    const small = Array.from({ length: 300 }, (_, i) => stack([100, 101 + i], 0.01));
    const spot = { function: markup, file: "/x/a.py", line: 24, source: markup, activity: "data", share: 0.49 };
    const unread = { function: null, file: null, activity: "own-code", thread: "main", share: 0.03, rank: null };
    report("demo:logging");
    const edit = (_, start, json) => {
      const document = JSON.parse(json);
      const [run] = document.runs;
      Object.assign(run.flames.graphs[0], { frames, stacks: [stack([...Array(100).keys()], 1), ...small] });
      run.verdicts[0].where = [{ ...spot, thread: "worker", rank: 0 }, unread];
      return start + JSON.stringify(document).replaceAll("<", "\\u003c");
    };
    writeFileSync(file, readFileSync(file, "utf8").replace(/(id="document">)(.*?)(?=<\/script>)/, edit));
  };
  await check(
    "fits deep stacks and a finding's lines on a phone, as text",
    withDeepStacks,
    async (page) => {
      const spots = (await page.locator(".verdict .spot").allInnerTexts()).map((text) => text.split("\n"));
      assert.deepEqual(spots, [
        ["49% of the time in", "a.py:24", markup, markup, "rank 0, loader workers"],
        ["3% of the time", "running Python"],
      ]);
      const rows = page.locator(".flame-rows > div");
      assert.equal(await rows.count(), 5);
      const whole = await widthOf(rows.first());
      assert.ok(Math.abs((await widthOf(box(page, /^wrapper99 /))) - whole / 4) < 1);
      await box(page, markup).tap();
      assert.equal(await widthOf(box(page, /^wrapper99 /)), whole);
      assert.equal((await readout(page)).split(markup).length - 1, 3);
      await page.getByRole("button", { name: "All library frames" }).tap();
      assert.equal(await rows.count(), 102);
      assert.equal(await page.locator("img").count(), 0);
      assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), PHONE.viewport.width);
    },
    PHONE,
  );

  const compare = () => gpuwhy(["compare", "demo:input-starved", "demo:healthy", "--report", file, "--force"]);
  await check("compares two runs", compare, async (page, text) => {
    assert.ok(text.includes(await page.locator(".verdict h2").innerText()));
    assert.equal(await chart(page, "Utilization").locator(".readout").innerText(), "while working: A 30% · B 100%");
    await page.getByRole("button", { name: "Report on A" }).click();
    assert.match(await page.locator(".verdict h2").innerText(), /Starved for input/);
  });

  const inANotebook = () => {
    report("demo:slow-transform");
    const html = readFileSync(file, "utf8").replaceAll("&", "&amp;").replaceAll('"', "&quot;");
    const frame = `<iframe hidden sandbox="allow-scripts" width="900" height="600" srcdoc="${html}"></iframe>`;
    writeFileSync(file, `<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">${frame}`);
  };
  await check("works in a notebook's sandboxed frame, which may start hidden", inANotebook, async (page) => {
    await page.locator("iframe").evaluate((frame) => (frame.hidden = false));
    const frame = page.frameLocator("iframe");
    assert.equal(await frame.locator("body").evaluate(() => origin), "null");
    await frame.getByRole("button", { name: "Dark theme" }).click();
    await frame.getByRole("button", { name: "Light theme" }).waitFor();
    await frame
      .locator(".flame-rows")
      .getByRole("button", { name: /^decode/ })
      .click();
    await frame.locator(".flame.zoomed").waitFor();
    const whole = await frame.locator(".range").innerText();
    await frame.getByRole("button", { name: "Show on the charts" }).first().click();
    await chart(frame, "Utilization")
      .locator(".u-over")
      .hover({ position: { x: 500, y: 20 } });
    await frame.locator(".tip:visible", { hasText: /GPU 0: .*\(pid \d+\)/ }).waitFor();
    await frame.getByRole("slider", { name: "Utilization over time" }).press("+");
    await frame.locator(".range", { hasNotText: whole }).waitFor();
  });
});
