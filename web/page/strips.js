/** @import { Mark } from "../types.js" */
/** @import { Plot } from "./plot.js" */
/** @import { View } from "./view.js" */
import { markPixels, PLOT_FONT } from "./plot.js";
import { themeColour, toneName } from "./theme.js";

// The numbered strips above a chart, one for each finding. The timeline and the table of findings have their names.

const MOST_ROWS = 3;
const ROW_PIXELS = 14;

/** @param {Mark} a @param {Mark} b */
const overlap = (a, b) => a.from <= b.to && b.from <= a.to;

/** Each goes in the first row where it overlaps no other. @param {Mark[]} marks */
function inRows(marks) {
  /** @type {Mark[][]} */
  const rows = [];
  for (const mark of marks) {
    const free = rows.find((row) => !row.some((other) => overlap(mark, other)));
    if (free) free.push(mark);
    else rows.push([mark]);
  }
  return rows;
}

/** It does not depend on the view, so that a zoom or a choice of GPUs moves no chart. @param {Mark[]} marks */
const rowCount = (marks) => Math.min(MOST_ROWS, inRows(marks).length);

/** The room that they need above a chart. @param {Mark[]} marks */
export const stripPixels = (marks) => rowCount(marks) * ROW_PIXELS;

/** Those of the time and the GPUs in view. @param {Plot} plot @param {View} view @param {Mark[]} marks */
export function paintStrips(plot, view, marks) {
  const { ctx, bbox } = plot;
  const pixel = uPlot.pxRatio;
  const [count, height] = [rowCount(marks), (ROW_PIXELS - 2) * pixel];
  const rows = inRows(marks.filter((mark) => view.showsAny(mark.gpus) && markPixels(plot, view, mark)));
  const topOf = (/** @type {number} */ row) =>
    bbox.top - ((Math.min(count, rows.length) - row) * ROW_PIXELS + 3) * pixel;
  ctx.font = `600 ${10 * pixel}px ${PLOT_FONT}`;
  ctx.textAlign = "left";
  ctx.textBaseline = "middle";
  /** @type {Mark[]} */
  const shaded = [];
  rows.slice(0, count).forEach((row, position) => {
    const top = topOf(position);
    /** @type {number[]} */
    const numbered = [];
    for (const mark of row) {
      const [left, width] = markPixels(plot, view, mark) ?? [];
      ctx.fillStyle = themeColour(toneName(mark));
      ctx.globalAlpha = 0.16;
      ctx.fillRect(left, top, width, height);
      // Shading all of a chart would point at nothing, and two shades would mix.
      if (width < 0.9 * bbox.width && !shaded.some((other) => overlap(mark, other))) {
        shaded.push(mark);
        ctx.globalAlpha = 0.06;
        ctx.fillRect(left, bbox.top, width, bbox.height);
      }
      let x = left + 3 * pixel;
      while (numbered.some((other) => Math.abs(other - x) < 14 * pixel)) x += 14 * pixel;
      numbered.push(x);
      ctx.globalAlpha = 1;
      ctx.fillText(String(mark.number), x, top + height / 2 + pixel);
    }
  });
  const more = rows.slice(count).flat().length;
  if (more === 0) return;
  ctx.fillStyle = themeColour("faint");
  ctx.textAlign = "right";
  ctx.fillText(`+${more} more`, bbox.left - 4 * pixel, topOf(0) + height / 2 + pixel);
}
