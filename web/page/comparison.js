/** @import { Chart, Comparison, History, Run, Trace, TracedChart } from "../types.js" */
import { combine, summarize } from "./cells.js";
import { addChart } from "./chart.js";
import { element, labelledList, section, swatch, tableOf, titledSection } from "./dom.js";
import { Clock } from "./format.js";
import { chartHint, hasCharts, missingCharts, traced, zoomBar } from "./over_time.js";
import { lineColour } from "./theme.js";
import { View } from "./view.js";

export const SIDES = ["A", "B"];

/** Several GPUs as one line. @param {Trace[]} traces @param {number} side @returns {Trace} */
function meanTrace(traces, side) {
  const { cellSeconds, seconds, covered } = traces[0];
  const length = Math.max(...traces.map((trace) => trace.mean.length));
  const cells = Array.from({ length }, (_, i) =>
    combine(traces.map((trace) => summarize(trace, i * cellSeconds, (i + 1) * cellSeconds))),
  );
  const column = (/** @type {"mean" | "min" | "max"} */ key) => cells.map((cell) => cell?.[key] ?? null);
  const [mean, min, max] = [column("mean"), column("min"), column("max")];
  const whole = combine(traces.map((trace) => trace.whole));
  return {
    label: SIDES[side],
    colour: lineColour(side),
    step: 1,
    cellSeconds,
    seconds,
    covered,
    mean,
    min,
    max,
    whole,
  };
}

/** @param {History} history */
const anyWorked = ({ lanes }) => lanes.some((lane) => lane.worked);

/** As in the table, a GPU that did no work counts only if none did. @param {Chart} chart @param {History} history */
function workingTraces(chart, history) {
  const { traces } = traced(chart, history);
  const working = traces.filter(({ gpu }) => gpu === undefined || history.lanes[gpu].worked);
  return working.length > 0 ? working : traces;
}

/**
 * The charts that both have.
 * @param {History} before @param {History} after @param {Comparison["figures"]} figures
 * @returns {TracedChart[]}
 */
function overlaid(before, after, figures) {
  return before.charts.flatMap((chart) => {
    const other = after.charts.find(({ title }) => title === chart.title);
    if (!other) return [];
    const traces = [meanTrace(workingTraces(chart, before), 0), meanTrace(workingTraces(other, after), 1)];
    const isOfMemory = chart.figure === "memory_used_bytes";
    const texts = figures[isOfMemory ? "peak_memory_bytes" : chart.figure];
    const isOfWork = chart.lines[0].gpu !== undefined && anyWorked(before) && anyWorked(after);
    const what = isOfMemory ? "peak of any GPU" : isOfWork ? "while working" : "means";
    const stated = texts && `${what}: ${texts.map((text, side) => `${SIDES[side]} ${text}`).join(" · ")}`;
    return [{ ...chart, limit: chart.limit === other.limit ? chart.limit : undefined, traces, apart: true, stated }];
  });
}

/**
 * @param {HTMLElement} parent @param {Comparison} comparison @param {Run[]} runs @param {AbortSignal} signal
 * @returns {View | undefined} of its charts
 */
export function addComparison(parent, { sources, headline, changes, figures, kernels, remarks }, runs, signal) {
  const sides = () =>
    sources.map((name, side) => element("span", "", swatch(lineColour(side)), `${SIDES[side]}: ${name}`));
  const verdict = element("article", `card verdict ${headline.tone}`, element("h2", "", headline.text));
  if (remarks.length > 0) verdict.append(labelledList(remarks));
  parent.append(element("p", "heading key", ...sides()), element("section", "verdicts", verdict));
  if (changes.rows.length > 0) parent.append(section("What changed", tableOf(changes)));
  if (kernels) parent.append(titledSection(kernels));

  const [before, after] = runs.map((run) => run.history);
  const charts = before && after ? overlaid(before, after, figures) : [];
  if (!before || !after || charts.length === 0) return undefined;
  if (!hasCharts()) {
    parent.append(missingCharts("Side by side"));
    return undefined;
  }
  const clock = new Clock({ clock: "elapsed", start: 0 });
  const view = new View(
    clock,
    Math.max(before.seconds, after.seconds),
    Math.max(before.cell_seconds, after.cell_seconds),
  );
  const hint = chartHint(
    "Each run is drawn from its own start, as the mean of its GPUs that did work.",
    "After a zoom, the figures above a chart cover the time in view, idle time included.",
  );
  const grid = element("div", "charts");
  parent.append(section("Side by side", hint, zoomBar(view, element("span", "key", ...sides())), grid));
  for (const chart of charts) addChart(grid, chart, view, [], signal);
  return view;
}
