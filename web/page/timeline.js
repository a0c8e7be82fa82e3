/** @import { History, Mark } from "../types.js" */
/** @import { Plot } from "./plot.js" */
/** @import { View } from "./view.js" */
import { stateShares } from "./cells.js";
import { element, swatch } from "./dom.js";
import { quantity } from "./format.js";
import { addPlot, markPixels, PLOT_FONT, spanPixels, themedAxis, TIME_AXIS_PIXELS, VALUE_AXIS_PIXELS } from "./plot.js";
import { themeColour, toneName } from "./theme.js";

const MOST_MARKS = 12;
const MOST_LANES_DESCRIBED = 24;

/** @param {Plot} plot @param {View} view @param {Mark} mark @param {number} top @param {number} height */
function paintMarkRow(plot, view, mark, top, height) {
  const place = markPixels(plot, view, mark);
  if (!place) return;
  const [left, width] = place;
  const { ctx, bbox } = plot;
  const pixel = uPlot.pxRatio;
  ctx.fillStyle = themeColour(toneName(mark));
  const isShown = view.showsAny(mark.gpus);
  ctx.globalAlpha = isShown ? 0.16 : 0.04;
  ctx.fillRect(left, top, width, height);
  ctx.globalAlpha = isShown ? 1 : 0.45;
  ctx.fillRect(left, top, 2 * pixel, height);
  const label = `${mark.number}  ${mark.id}`;
  ctx.font = `600 ${11 * pixel}px ${PLOT_FONT}`;
  ctx.textBaseline = "middle";
  const fits = left + ctx.measureText(label).width + 8 * pixel < bbox.left + bbox.width;
  ctx.textAlign = fits ? "left" : "right";
  ctx.fillText(label, left + (fits ? 7 : -5) * pixel, top + height / 2 + pixel);
}

/**
 * A row for each finding, then one for each GPU. Where a bucket had several states, each gets its share of the height.
 * @param {HTMLElement} parent @param {History} history @param {View} view @param {Mark[]} allMarks
 * @param {AbortSignal} signal
 */
export function addTimeline(parent, history, view, allMarks, signal) {
  const { lanes, cell_seconds: cellSeconds } = history;
  const marks = allMarks.slice(0, MOST_MARKS);
  const rows = marks.length + lanes.length;
  const states = [...new Set(lanes.flatMap((lane) => lane.states.map(({ state }) => state)))];
  const key = states.map((state) => element("span", "", swatch(`var(--${state})`), state));
  const holder = element("div", "plot");
  holder.ariaLabel = lanes.length > 0 ? "Each GPU's state over time" : "The findings over time";
  const caption = element(
    "figcaption",
    "",
    element("h3", "", lanes.length > 0 ? "States" : "Findings"),
    element("span", "key", ...key),
  );
  parent.append(element("figure", "card timeline", caption, holder));

  let bucket = cellSeconds;
  const paint = (/** @type {Plot} */ plot) => {
    const { ctx, bbox } = plot;
    const pitch = bbox.height / rows;
    const height = Math.round(pitch - 3 * uPlot.pxRatio);
    const topOf = (/** @type {number} */ row) => Math.round(bbox.top + row * pitch + uPlot.pxRatio);
    const colours = new Map(states.map((state) => [state, themeColour(state)]));
    ctx.save();
    marks.forEach((mark, row) => paintMarkRow(plot, view, mark, topOf(row), height));
    lanes.forEach((lane, gpu) => {
      ctx.globalAlpha = view.shows(gpu) ? 1 : 0.25;
      for (const start of view.bucketStarts(bucket)) {
        const [left, width] = spanPixels(plot, start, start + bucket);
        let top = topOf(marks.length + gpu);
        for (const { state, share } of stateShares(lane, cellSeconds, start, start + bucket)) {
          ctx.fillStyle = colours.get(state) ?? "";
          ctx.fillRect(left, top, width, Math.max(share * height, uPlot.pxRatio));
          top += share * height;
        }
      }
    });
    ctx.restore();
  };

  const describe = (/** @type {number} */ from, /** @type {number} */ to) => {
    const chosen = lanes.filter((_, gpu) => view.shows(gpu)).slice(0, MOST_LANES_DESCRIBED);
    const cells = chosen.flatMap((lane) => {
      const shares = stateShares(lane, cellSeconds, from, to);
      const parts = shares.map(({ state, share }) =>
        element("span", "", swatch(`var(--${state})`), state, shares.length > 1 && ` ${quantity(share, "ratio")}`),
      );
      const told = element("span", "key", ...parts, parts.length === 0 && "no reading");
      return [element("span", "", lane.label), told, element("span")];
    });
    return element("div", "rows", ...cells);
  };

  const longestLabel = Math.max(...lanes.map((lane) => lane.label.length));
  addPlot(
    holder,
    view,
    {
      history,
      height: rows * (rows > 10 ? 19 : rows > 3 ? 25 : 30) + TIME_AXIS_PIXELS + 4,
      roomAbove: 4,
      series: [{}],
      axis: {
        ...themedAxis(),
        grid: { show: false },
        size: Math.min(160, Math.max(VALUE_AXIS_PIXELS, longestLabel * 7 + 8)),
        space: 1,
        splits: () => lanes.map((_, gpu) => lanes.length - gpu - 0.5),
        values: () => lanes.map((lane) => lane.label),
      },
      range: () => [0, rows],
      data: (width) => {
        bucket = width;
        return [
          [view.from, view.to],
          [null, null],
        ];
      },
      paint,
      describe,
    },
    signal,
  );
}
