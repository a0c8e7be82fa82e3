/** @import { Mark, Summary, TracedChart } from "../types.js" */
/** @import { Plot } from "./plot.js" */
/** @import { View } from "./view.js" */
import { combine, summarize } from "./cells.js";
import { element, swatch } from "./dom.js";
import { quantity, valueTicks } from "./format.js";
import { addPlot, PLOT_FONT, spanPixels, themedAxis, VALUE_AXIS_PIXELS } from "./plot.js";
import { paintStrips, stripPixels } from "./strips.js";
import { themeColour } from "./theme.js";

/** @param {Plot} plot @param {number} limit @param {string} label */
function paintLimit(plot, limit, label) {
  const { ctx, bbox } = plot;
  const pixel = uPlot.pxRatio;
  const y = Math.round(plot.valToPos(limit, "y", true));
  ctx.fillStyle = themeColour("faint");
  for (let x = 0; x < bbox.width; x += 8 * pixel) ctx.fillRect(bbox.left + x, y, 4 * pixel, pixel);
  ctx.font = `${10 * pixel}px ${PLOT_FONT}`;
  ctx.textAlign = "right";
  const roomAbove = y - bbox.top > 12 * pixel;
  ctx.textBaseline = roomAbove ? "bottom" : "top";
  ctx.fillText(label, bbox.left + bbox.width, roomAbove ? y - pixel : y + 3 * pixel);
}

/**
 * A line for each trace's mean, over a band from its lowest to its highest reading.
 * @param {HTMLElement} parent @param {TracedChart} chart @param {View} view @param {Mark[]} marks
 * @param {AbortSignal} signal
 */
export function addChart(parent, chart, view, marks, signal) {
  const show = (/** @type {number} */ value) => quantity(value, chart.unit);
  const shown = () => chart.traces.filter((trace) => view.shows(trace.gpu));
  const readout = element("span", "readout");
  const holder = element("div", "plot");
  holder.ariaLabel = `${chart.title} over time`;
  const caption = element("figcaption", "", element("h3", "", chart.title), readout);
  // GPUs and runs have their key above all the charts.
  const names = chart.keyed ? chart.traces.map(({ colour, label }) => element("span", "", swatch(colour), label)) : [];
  const key = chart.keyed && element("p", "key meaning", ...names);
  parent.append(element("figure", "card chart", caption, holder, key, element("p", "meaning", chart.meaning)));

  /** @type {{ starts: number[], width: number, bands: { colour?: string, buckets: (Summary | undefined)[] }[] }} */
  let drawn = { starts: [], width: 1, bands: [] };
  let ticks = [0, 1];
  let overall = "";

  const eachMean = (/** @type {number} */ from, /** @type {number} */ to) => {
    const means = chart.traces.map((trace) => summarize(trace, from, to)?.mean);
    const texts = means.map((mean) => (mean === undefined ? "none" : show(mean)));
    return texts.map((text, i) => (chart.keyed ? text : `${chart.traces[i].label} ${text}`)).join(" · ");
  };

  const data = (/** @type {number} */ width) => {
    const starts = view.bucketStarts(width);
    const lines = chart.traces.map((trace) => ({
      colour: trace.colour,
      buckets: starts.map((start) => (view.shows(trace.gpu) ? summarize(trace, start, start + width) : undefined)),
    }));
    // Many bands on top of each other are mud, so they become one.
    const envelope = starts.map((_, i) => combine(lines.map((line) => line.buckets[i])));
    drawn = { starts, width, bands: shown().length > 2 ? [{ buckets: envelope }] : lines };
    const all = combine(shown().map((trace) => summarize(trace, view.from, view.to)));
    const highest = Math.max(
      combine(envelope)?.max ?? 0,
      chart.limit ?? 0,
      ["ratio", "cores", "count"].includes(chart.unit) ? 1 : 0,
    );
    ticks = valueTicks(highest, chart.unit);
    overall = all ? `mean ${show(all.mean)} · peak ${show(all.max)}` : "no readings";
    if (chart.apart) overall = `means: ${eachMean(view.from, view.to)}`;
    if (chart.stated && view.span >= view.seconds - 1e-6) overall = chart.stated;
    // Two points for each bucket, so that a gap has exact edges and a lone reading can be seen.
    const inset = Math.min(width / 4, view.span / 1000);
    const times = starts.flatMap((start) => [start + inset, start + width - inset]);
    const means = lines.map((line) => line.buckets.flatMap((bucket) => [bucket?.mean ?? null, bucket?.mean ?? null]));
    return /** @type {import("uplot").AlignedData} */ ([times, ...means]);
  };

  const paint = (/** @type {Plot} */ plot) => {
    plot.ctx.save();
    paintStrips(plot, view, marks);
    plot.ctx.globalAlpha = 0.22;
    for (const { colour, buckets } of drawn.bands) {
      plot.ctx.fillStyle = colour ?? themeColour("faint");
      buckets.forEach((bucket, i) => {
        if (!bucket) return;
        const [left, width] = spanPixels(plot, drawn.starts[i], drawn.starts[i] + drawn.width);
        const top = plot.valToPos(bucket.max, "y", true);
        plot.ctx.fillRect(left, top, width, plot.valToPos(bucket.min, "y", true) - top);
      });
    }
    plot.ctx.globalAlpha = 1;
    if (chart.limit) paintLimit(plot, chart.limit, `limit ${show(chart.limit)}`);
    plot.ctx.restore();
  };

  const between = (/** @type {number} */ low, /** @type {number} */ high) =>
    show(low) === show(high) ? show(low) : `${show(low)} to ${show(high)}`;

  const follow = (/** @type {number | undefined} */ from, /** @type {number | undefined} */ to) => {
    readout.classList.toggle("at-cursor", from !== undefined);
    if (from === undefined || to === undefined) {
      readout.textContent = overall;
      return;
    }
    const means = shown().flatMap((trace) => summarize(trace, from, to)?.mean ?? []);
    if (chart.apart) readout.textContent = eachMean(from, to);
    else readout.textContent = means.length ? between(Math.min(...means), Math.max(...means)) : "no reading";
  };

  const describe = (/** @type {number} */ from, /** @type {number} */ to) => {
    const rows = shown().flatMap((trace) => {
      const here = summarize(trace, from, to);
      return [
        element("span", "", swatch(trace.colour), trace.label),
        element("b", "", here ? show(here.mean) : "no reading"),
        element("span", "faint", here && show(here.min) !== show(here.max) && between(here.min, here.max)),
      ];
    });
    return element("div", "rows", ...rows);
  };

  const roomAbove = Math.max(8, stripPixels(marks) + 4);
  addPlot(
    holder,
    view,
    {
      history: chart.history,
      height: 150 + roomAbove,
      roomAbove,
      series: chart.traces.map((trace) => ({
        stroke: trace.colour,
        width: chart.traces.length > 4 ? 1 : 1.5,
        points: { show: false },
      })),
      axis: {
        ...themedAxis(),
        size: VALUE_AXIS_PIXELS,
        space: 1,
        splits: () => ticks,
        values: () => ticks.map((tick) => (tick === 0 ? "0" : show(tick).replace(/ cores?$|\.0(?= )/, ""))),
      },
      range: () => [0, ticks[ticks.length - 1] * 1.01],
      data,
      paint,
      describe,
      follow,
    },
    signal,
  );
}
