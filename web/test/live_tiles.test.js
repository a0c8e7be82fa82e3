// What the page of `serve` says of the present: the tiles, the findings, and whose jobs they are.
import assert from "node:assert/strict";
import { test } from "node:test";
import { launch } from "./browser.js";
import { answerOf, changeAnswers, serve, withPage } from "./served.js";

const tileOf = (page, gpu) => page.locator(".tile", { has: page.getByRole("heading", { name: gpu, exact: true }) });
const borderOf = (tile) => tile.evaluate((each) => getComputedStyle(each).borderColor);

test("the present on the page of serve", async (suite) => {
  const [browser, { server, url }] = await Promise.all([launch(), serve(["demo:shared-node", "--speed", "100"])]);
  suite.after(() => (server.kill(), browser.close()));
  // The demo repeats, so the answers of one moment at which GPU 5 is throttled are kept, for two kinds of client.
  const isHot = (each) => (each.name ?? each.id) === "thermal-throttling";
  const hasBoth = ({ findings }) =>
    findings.some(isHot) && findings.some(({ id, where }) => id === "input-starved" && where?.length);
  const alerts = await answerOf(url, "alerts", (json) => json.alerts.some(isHot));
  alerts.alerts = alerts.alerts.filter(isHot);
  const findings = await answerOf(url, "findings", hasBoth);
  const status = await answerOf(url, "status", ({ gpus }) => gpus[5].metrics.sm_clock_hertz < 1.9e9);
  const viaProxy = { "X-Forwarded-For": "192.0.2.1" };
  const anonymous = await answerOf(url, "alerts", (json) => json.alerts.some(isHot), viaProxy);

  const check = (name, answers, look, options) =>
    suite.test(name, () =>
      withPage(
        browser,
        url,
        async (page) => {
          await page.route("**/api/v1/report*", (route) => route.fulfill({ status: 404, json: { error: "None." } }));
          for (const [route, json] of Object.entries({ status, findings, alerts, ...answers }))
            await changeAnswers(page, route, (answer) => Object.assign(answer, json));
          await page.goto(url);
          await tileOf(page, "GPU 5").waitFor();
          await look(page);
        },
        options,
      ),
    );

  await check("a throttled GPU's tile says so, and its alert says whose job it is", {}, async (page) => {
    const [hot, well] = [tileOf(page, "GPU 5"), tileOf(page, "GPU 0")];
    assert.match(await hot.textContent(), /(Warning|Critical): thermal-throttling/);
    assert.match(await hot.textContent(), /throttled: heat lowers the clock.*Clock1[0-8]\d\d of 1980 MHz/);
    assert.match(await well.textContent(), /compute-bound: limited by compute/);
    assert.equal(await hot.locator(".swatch").count(), 0);
    assert.doesNotMatch(await well.textContent(), /Warning|Critical/);
    assert.notEqual(await borderOf(hot), await borderOf(well));
    const alert = await page.locator(".trouble", { hasText: "thermal-throttling" }).textContent();
    assert.match(alert, /Alert since .*UTC.*Job: user user3 · slurm 4713 · PID \d+ · python sweep\.py/);
    const starved = await page.locator(".trouble", { hasText: "input-starved" }).textContent();
    assert.match(starved, /Job: user user2 · slurm 4712 · PID \d+ · python finetune\.py/);
    assert.match(starved, /Where:\d+% of the time indataset\.py:31/);
    const sizeOf = (part) =>
      page
        .locator(`.trouble ${part}`)
        .first()
        .evaluate((each) => parseFloat(getComputedStyle(each).fontSize));
    assert.ok((await sizeOf(".spot")) < (await sizeOf(".advice")));
  });

  await check(
    "a client that may not see a job gets neither its user nor its command",
    { alerts: anonymous, status: {} },
    async (page) => {
      assert.match(await page.locator(".trouble.alert", { hasText: "thermal" }).textContent(), /Job: slurm 4713/);
      assert.doesNotMatch(await page.locator("main").innerHTML(), /user3|sweep\.py/);
    },
    { extraHTTPHeaders: viaProxy },
  );

  const hot = findings.findings.find(isHot);
  const { gpus } = status;
  const note = (gpu) => ({ ...hot, id: "power-capped", severity: "info", gpus: [gpus[gpu].id], summary: "Normal." });
  const straggler = { ...hot, id: "straggler", gpus: [gpus[1].id], waiting_gpus: [gpus[2].id] };
  const many = {
    findings: { findings: [note(0), note(3), note(5), { ...hot, id: "running-hot", seconds_lost: 0 }, hot, straggler] },
  };
  await check("notes are folded below the tiles, and a tile has its worst finding", many, async (page) => {
    assert.match(await tileOf(page, "GPU 5").textContent(), /: thermal-throttling.*and 2 more/);
    assert.match(await tileOf(page, "GPU 2").textContent(), /: waits for GPU 1.*busy: working, but the job loses time/);
    // In tiles this narrow, a long finding wraps.
    await page.setViewportSize({ width: 1030, height: 900 });
    const tops = await page
      .locator(".gauges")
      .evaluateAll((all) => all.map((each) => each.getBoundingClientRect().top));
    assert.deepEqual(tops.slice(3, 6), [tops[5], tops[5], tops[5]]);
    assert.match(await tileOf(page, "GPU 0").textContent(), /Note: power-capped/);
    const notes = page.locator(".trouble:visible", { hasText: "Normal." });
    assert.equal(await notes.count(), 0);
    await page.getByText("3 notes: power-capped").click();
    assert.equal(await notes.count(), 3);
    assert.ok((await notes.first().boundingBox()).y > (await tileOf(page, "GPU 7").boundingBox()).y);
  });

  const healthy = { findings: { verdict: "healthy", summary: "No problem found.", findings: [] } };
  await check("it does not say that all is well beside an alert, and it explains its labels", healthy, async (page) => {
    assert.equal(await page.getByText("No problem found.").count(), 0);
    assert.match(await page.locator(".trouble.alert").textContent(), /When the alert fired: /);
    await page.getByText("What the labels mean").click();
    await page.getByText("streaming multiprocessors").waitFor();
  });
});
