// The page's pure functions, which need no browser.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Clock } from "../page/format.js";

test("a time axis has at least two labels, and room for each", () => {
  const clock = new Clock({ clock: "utc", start: Date.UTC(2026, 2, 1) / 1000 });
  // From a phone's chart to a wide one, and from a second to a year.
  for (const most of [2.5, 3.3, 5.7, 13]) {
    for (let span = 1; span < 3e7; span *= 1.07) {
      for (const from of [0, 0.37 * span, 85092]) {
        const ticks = clock.ticks(from, from + span, most);
        const about = `${span} s from ${from}, with room for ${most}: ${ticks}`;
        assert.ok(ticks.length >= 2, about);
        assert.ok(ticks[1] - ticks[0] >= (0.6 * span) / most, about);
      }
    }
  }
});
