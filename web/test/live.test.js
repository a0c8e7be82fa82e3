// The page of the real `serve`, in Chromium.
import assert from "node:assert/strict";
import { once } from "node:events";
import { test } from "node:test";
import { launch } from "./browser.js";
import { file, hurry, rangeOf, serve, shown, withPage } from "./served.js";

test("the page of serve", async (suite) => {
  const browser = await launch();
  const check = (name, words, look, options) =>
    suite.test(name, async (one) => {
      const { server, url } = await serve(words);
      one.after(() => server.kill());
      const open = async (page) => {
        await hurry(page);
        await page.goto(url);
        await look(page, server);
      };
      await withPage(browser, url, open, options);
    });

  await check("shows the state, the finding, the process and charts", ["demo:input-starved"], async (page) => {
    await shown(page, "SIMULATED");
    await page.locator(".tile", { hasText: "waiting" }).getByText("python train.py").waitFor();
    await page.locator(".trouble", { hasText: "input-starved" }).getByText("num_workers").waitFor();
    await page.locator(".timeline canvas").waitFor();
    await page.getByRole("heading", { name: "Power", exact: true }).waitFor();
  });

  await check(
    "shows a finding's lines, and holds a zoomed flame graph",
    ["demo:slow-transform", "--speed", "5"],
    async (page) => {
      const spot = { function: "decode", file: "/x/dataset.py", line: 31, source: "<b>x</b>", activity: "data" };
      await page.route("**/api/v1/findings", async (route) => {
        const json = await (await route.fetch()).json();
        for (const finding of json.findings) finding.where = [{ ...spot, thread: "main", share: 0.7, rank: null }];
        await route.fulfill({ json });
      });
      await page.locator(".trouble .spot", { hasText: "70% of the time indataset.py:31decode<b>x</b>" }).waitFor();
      await page.getByRole("button", { name: "2m" }).click();
      await shown(page, "The last 2 min");
      await page
        .locator(".flame-rows")
        .getByRole("button", { name: /^decode/ })
        .click();
      await shown(page, "because the flame graph is zoomed in");
    },
  );

  await check("follows the present, but not while zoomed in", ["demo:hang", "--speed", "20"], async (page) => {
    await page.getByRole("button", { name: "2m" }).click();
    await shown(page, "The last 2 min");
    await page.locator(".trouble.alert", { hasText: "hang" }).waitFor();
    const first = await rangeOf(page);
    await page.locator(".zoom-bar .range", { hasNotText: first }).waitFor();
    await page.getByRole("button", { name: "Zoom in" }).click();
    const zoomed = await rangeOf(page);
    await shown(page, "because they are zoomed in");
    assert.equal(await rangeOf(page), zoomed);
    assert.match(page.url(), /#since=2m/);
  });

  await check("has a tile and charts for each server", ["demo:two-servers", "--price", "3"], async (page) => {
    const name = "<img src=x onerror=alert(1)>";
    await page.route("**/api/v1/status", async (route) => {
      const json = await (await route.fetch()).json();
      for (const server of json.servers ?? []) server.settings.model = name;
      await route.fulfill({ json });
    });
    const tile = page.locator(".tile.server", { hasText: "127.0.0.1:8000" });
    await tile
      .filter({ hasText: /KV cache used99%.*between tokens20 ms.*MBU\)24%Cost per 1M tokens\$0\.1\d/ })
      .waitFor();
    await tile.getByText(name).waitFor();
    assert.equal(await page.locator("img").count(), 0);
    await page.locator(".trouble", { hasText: "server-saturated · GPU 0 · vLLM on 127.0.0.1:8000" }).waitFor();
    await page.getByRole("heading", { name: "Requests waiting" }).waitFor();
  });

  await check("says when a range has no readings", ["demo:input-starved"], async (page) => {
    await page.getByLabel("From").fill("2020-01-01T00:00");
    await page.getByLabel("UTC").fill("2020-01-02T00:00");
    await page.getByRole("button", { name: "Show", exact: true }).click();
    await shown(page, "There are no such readings.");
  });

  await check("marks its readings as old when the server goes", ["demo:input-starved"], async (page, server) => {
    await page.locator(".tile").waitFor();
    server.kill();
    await once(server, "exit");
    await shown(page, "gpuwhy does not answer.");
    await page.getByRole("heading", { name: /^Old readings, from / }).waitFor();
  });

  await check("asks for the token", ["demo:input-starved", "--token-file", file("token", "sesame\n")], async (page) => {
    for (const [told, typed] of [
      ["needs the token", "wrong"],
      ["That token was refused.", "sesame"],
    ]) {
      await shown(page, told);
      await page.getByLabel("Token").fill(typed);
      await page.keyboard.press("Enter");
    }
    await page.locator(".tile").waitFor();
  });

  const name = "<img src=x onerror=alert(1)>";
  const rows = Array.from({ length: 60 }, (_, i) => `2026/03/01 00:00:${String(i).padStart(2, "0")}, ${name}, 50 %\n`);
  const log = file("log.csv", `timestamp, name, utilization.gpu [%]\n${rows.join("")}`);
  await check("keeps a name as text, and shows no figure that it lacks", [log], async (page) => {
    await page.locator(".tile").getByText(name).waitFor();
    assert.equal(await page.locator("img").count(), 0);
    assert.doesNotMatch(await page.locator(".tile").textContent(), /\d W/);
  });

  const fits = async (page) => {
    await page.locator(".timeline canvas").waitFor();
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
  };
  await check("fits a phone", ["demo:shared-node", "--speed", "5"], fits, { viewport: { width: 360, height: 740 } });

  await browser.close();
});
