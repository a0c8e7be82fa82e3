/** @import { Chart, History, Mark, TracedChart } from "../types.js" */
import { traceOf } from "./cells.js";
import { addChart } from "./chart.js";
import { rangeLabel, zoomAtCursor } from "./cursor.js";
import { button, element, section, swatch } from "./dom.js";
import { Clock, duration } from "./format.js";
import { lineColour } from "./theme.js";
import { addTimeline } from "./timeline.js";
import { View } from "./view.js";

export const hasCharts = () => typeof uPlot !== "undefined";

/** @param {Chart} chart @param {History} history @returns {TracedChart} */
export function traced(chart, history) {
  const traces = chart.lines.map((line, position) => ({
    ...traceOf(line, chart, history),
    colour: line.gpu === undefined && chart.lines.length === 1 ? "#64829f" : lineColour(line.gpu ?? position),
  }));
  return { ...chart, traces, history, keyed: chart.apart };
}

/** The clock times begin with the first reading, and the charts with the time that it stands for. @param {View} view */
function zoomLabel(view) {
  const before = Math.min(view.span, Math.max(0, view.clock.firstReading - view.from));
  const length = duration(view.span - before);
  const rest = length === duration(view.span) ? "" : `, and ${duration(before)} before`;
  return `${length} from ${rangeLabel(view)}${rest}`;
}

/** @param {View} view @param {...HTMLElement} more */
export function zoomBar(view, ...more) {
  const range = element("span", "range");
  const earlier = button("←", () => view.pan(-0.5), "Earlier");
  const later = button("→", () => view.pan(0.5), "Later");
  const closer = button("+", () => zoomAtCursor(view, 0.5), "Zoom in");
  const further = button("−", () => zoomAtCursor(view, 2), "Zoom out");
  const all = button("All", () => view.showAll());
  const update = () => {
    range.textContent = zoomLabel(view);
    earlier.disabled = view.from <= view.outer.from + 1e-6;
    later.disabled = view.to >= view.outer.to - 1e-6;
    closer.disabled = view.span <= view.narrowest + 1e-6;
    further.disabled = all.disabled = earlier.disabled && later.disabled;
  };
  view.listeners.push(update);
  update();
  const buttons = element("span", "buttons", earlier, later, closer, further, all);
  return element("div", "zoom-bar", buttons, range, ...more);
}

/** @param {History} history @param {View} view */
function gpuChooser(history, view) {
  const chips = history.lanes.map((lane, gpu) => {
    const chip = button(lane.label, () => view.toggle(gpu));
    chip.prepend(swatch(lineColour(gpu)));
    const update = () => {
      chip.ariaPressed = String(view.chosenGpus.has(gpu));
      chip.classList.toggle("left-out", !view.shows(gpu));
    };
    view.listeners.push(update);
    update();
    return chip;
  });
  return element("div", "chips", ...chips);
}

/** @param {...(string | false)} more sentences */
export function chartHint(...more) {
  const mouse = " Drag to zoom in; double-click to zoom out. Or Tab to a chart: arrows move the cursor, + and − zoom.";
  const finger = " Tap a chart to read it, then press + to zoom in there. Or drag sideways across it.";
  return element(
    "p",
    "hint",
    ["A line is the mean. Its band goes from the lowest to the highest reading.", ...more].filter(Boolean).join(" "),
    element("span", "for-mouse", mouse),
    element("span", "for-finger", finger),
  );
}

/** @param {string} title */
export function missingCharts(title) {
  const words =
    "The charts are missing: this gpuwhy was built without uPlot. Its docs/using/report.md says how to add them.";
  return section(title, element("p", "card notice", words));
}

/**
 * @param {HTMLElement} parent @param {History} history @param {Mark[]} marks @param {AbortSignal} signal
 * @returns {{ view: View, place: HTMLElement }}
 */
export function addOverTime(parent, history, marks, signal) {
  const view = new View(new Clock(history), history.seconds, history.cell_seconds);
  const many = history.lanes.length > 1;
  const isMerged = history.stops.some(([, , first, last]) => first < last) && history.cell_seconds > 1;
  const hint = chartHint(
    "The figures above a chart cover all the time in view, idle time included.",
    isMerged && `The finest detail is ${duration(history.cell_seconds)}.`,
    marks.length > 0 && "Numbers mark the findings.",
    many && "Choose GPUs to see only those.",
  );
  const bar = zoomBar(view, ...(many ? [gpuChooser(history, view)] : []));
  const grid = element("div", "charts");
  const place = section("Over time", hint, bar, grid);
  parent.append(place);
  if (history.lanes.length + marks.length > 0) addTimeline(grid, history, view, marks, signal);
  for (const chart of history.charts) addChart(grid, traced(chart, history), view, marks, signal);
  return { view, place };
}
