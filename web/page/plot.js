/** @import { History, Mark } from "../types.js" */
/** @import { View } from "./view.js" */
/** @typedef {import("uplot")} Plot */
import { cursorOf, stretchLabel } from "./cursor.js";
import { element } from "./dom.js";
import { PlotInput } from "./plot_input.js";
import { processesAt } from "./processes.js";
import { themeColour } from "./theme.js";

// What the timeline and the charts have in common: the time axis, and drawing the shared cursor.

export const PLOT_FONT = "system-ui, sans-serif";
export const VALUE_AXIS_PIXELS = 64;
export const TIME_AXIS_PIXELS = 26;
/** On a narrower chart, a tip beside the cursor would hide most of the lines. */
const NARROWEST_WITH_TIP = 400;

/** @returns {import("uplot").Axis} */
export function themedAxis() {
  const grid = { stroke: () => themeColour("grid"), width: 1 };
  return { font: `11px ${PLOT_FONT}`, stroke: () => themeColour("faint"), grid, ticks: { show: false }, gap: 4 };
}

/** @param {View} view @returns {import("uplot").Axis} */
function timeAxis(view) {
  return {
    ...themedAxis(),
    size: TIME_AXIS_PIXELS,
    gap: 8,
    // uPlot draws no axis unless one of its own steps fits, though it is `splits` that places the ticks.
    space: 1,
    splits: (plot, _, from, to) => view.clock.ticks(from, to, Math.max(2.5, plot.bbox.width / uPlot.pxRatio / 80)),
    values: (_, ticks) => ticks.map((tick) => view.clock.tick(tick, ticks.length > 1 ? ticks[1] - ticks[0] : 1)),
  };
}

/**
 * @typedef {object} PlotParts
 * @property {History} [history] left out where the lines come from several
 * @property {number} height
 * @property {number} roomAbove in pixels, out of the height
 * @property {import("uplot").Series[]} series
 * @property {import("uplot").Axis} axis of values
 * @property {() => [number, number]} range of values
 * @property {(bucketSeconds: number) => import("uplot").AlignedData} data
 * @property {(plot: Plot) => void} paint under the lines
 * @property {(from: number, to: number) => HTMLElement} describe the stretch at the cursor
 * @property {(from?: number, to?: number) => void} [follow] the shared cursor, which may be on another chart
 */

/**
 * Beside the cursor if there is room. Otherwise it goes under the chart, or over it at the foot of the window.
 * @param {HTMLElement} tip @param {HTMLElement} area between the axes @param {number} at the cursor's pixel in it
 */
function placeTip(tip, area, at) {
  const [width, leftmost] = [tip.offsetWidth, -area.offsetLeft];
  const beside = at + width + 14 < area.clientWidth ? at + 14 : at - width - 14;
  const isOutside = area.clientWidth < NARROWEST_WITH_TIP || beside < leftmost;
  const { top, bottom } = area.getBoundingClientRect();
  const isAbove = bottom + TIME_AXIS_PIXELS + tip.offsetHeight > innerHeight && top > tip.offsetHeight;
  const centred = Math.max(leftmost, Math.min(at - width / 2, area.clientWidth - width));
  tip.style.left = `${isOutside ? centred : beside}px`;
  tip.classList.toggle("above", isOutside && isAbove);
  tip.classList.toggle("below", isOutside && !isAbove);
}

/**
 * Marks the cursor's stretch. The chart that has the cursor also describes it, in a tip and to screen readers.
 * @param {HTMLElement} holder @param {Plot} plot @param {View} view @param {PlotParts} parts
 * @returns {() => void} draws it again
 */
function addCursor(holder, { over }, view, parts) {
  const cursor = cursorOf(view);
  const [marker, tip] = [element("div", "marker"), element("div", "tip")];
  over.append(marker, tip);
  // A slider is the role whose value a screen reader speaks after each arrow key.
  Object.assign(holder, { role: "slider", ariaValueMin: "0", ariaValueMax: String(view.seconds), ariaValueNow: "0" });
  holder.ariaValueText = "Use the arrow keys to move through time";
  const draw = () => {
    const { stretch, owner, time } = cursor;
    marker.hidden = !stretch;
    tip.hidden = !stretch || owner !== holder;
    parts.follow?.(stretch?.from, stretch?.to);
    if (!stretch) return;
    const shareOf = (/** @type {number} */ seconds) => Math.max(0, Math.min(1, (seconds - view.from) / view.span));
    marker.style.left = `${shareOf(stretch.from) * 100}%`;
    marker.style.width = `${(shareOf(stretch.to) - shareOf(stretch.from)) * 100}%`;
    if (tip.hidden) return;
    tip.replaceChildren(
      element("div", "faint when", stretchLabel(stretch, view.clock)),
      parts.describe(stretch.from, stretch.to),
      processesAt(parts.history, view, stretch) ?? "",
    );
    placeTip(tip, over, shareOf(time) * over.clientWidth);
    holder.ariaValueNow = String(time);
    holder.ariaValueText = tip.innerText.split("\n").filter(Boolean).join(", ");
  };
  cursor.listeners.push(draw);
  draw();
  return draw;
}

/**
 * `holder` must be on the page, so that it has a width.
 * @param {HTMLElement} holder @param {View} view @param {PlotParts} parts @param {AbortSignal} signal
 */
export function addPlot(holder, view, parts, signal) {
  let bucket = view.cellSeconds;
  const data = () => parts.data((bucket = view.bucketSeconds(holder.clientWidth - VALUE_AXIS_PIXELS)));

  const plot = new uPlot(
    {
      width: holder.clientWidth,
      height: parts.height,
      padding: [parts.roomAbove, 28, 0, 0],
      legend: { show: false },
      scales: { x: { time: false, range: () => [view.from, view.to] }, y: { range: parts.range } },
      axes: [timeAxis(view), parts.axis],
      series: [{}, ...parts.series],
      // uPlot's own cursor knows only the mouse.
      cursor: { show: false },
      // uPlot sizes a chart only after this call, and the tip's place depends on the size.
      hooks: { drawAxes: [parts.paint], setSize: [() => drawCursor()] },
    },
    data(),
    holder,
  );
  const drawCursor = addCursor(holder, plot, view, parts);
  const input = new PlotInput(holder, view, parts.history, () => bucket);
  input.listenToPointers(plot.over, signal);
  input.listenToKeys();

  const refresh = () => {
    plot.setData(data());
    input.redrawn();
    drawCursor();
  };
  view.listeners.push(refresh);
  const resizes = new ResizeObserver(() => {
    if (holder.clientWidth === plot.width || holder.clientWidth === 0) return;
    plot.setSize({ width: holder.clientWidth, height: parts.height });
    refresh();
  });
  resizes.observe(holder);
  signal.addEventListener("abort", () => {
    resizes.disconnect();
    plot.destroy();
  });
}

/**
 * A stretch's left edge and width on the canvas, cut to the plot.
 * @param {Plot} plot @param {number} from @param {number} to
 */
export function spanPixels(plot, from, to) {
  const { left, width } = plot.bbox;
  const edge = (/** @type {number} */ time) =>
    Math.min(left + width, Math.max(left, Math.round(plot.valToPos(time, "x", true))));
  return [edge(from), edge(to) - edge(from)];
}

/** The same for a finding, which may last only an instant. @param {Plot} plot @param {View} view @param {Mark} mark */
export function markPixels(plot, view, mark) {
  if (mark.to < view.from || mark.from > view.to) return undefined;
  const [left, width] = spanPixels(plot, mark.from, mark.to);
  return [left, Math.max(width, 3 * uPlot.pxRatio)];
}
