/** @import { Cell, History, Mark, RowTime, Run, Table, TimedTable } from "../types.js" */
/** @import { View } from "./view.js" */
import { stateShares, summarize, traceOf } from "./cells.js";
import { rangeLabel } from "./cursor.js";
import { element, section, tableOf } from "./dom.js";
import { Clock, quantity } from "./format.js";

// The tables that are about time. They show what the charts show: the stretch in view, and the chosen GPUs.

/** @param {string} text @param {Cell["tone"]} [tone] @returns {Cell} */
const cell = (text, tone = "plain") => ({ text, tone });

/** @param {View} view */
const isZoomed = (view) => view.span < view.seconds - 1e-6;

/** A row with no times or no GPU is about all of them. @param {RowTime} time @param {View} view */
function isInView({ gpus, spells }, view) {
  const overlaps = spells.some(({ from, to }) => to >= view.from && from <= view.to);
  return view.showsAny(gpus) && (overlaps || spells.length === 0 || !isZoomed(view));
}

/** @param {Table} table @param {number} position @param {string[]} titles @param {(row: number) => Cell[]} cellsOf */
function withColumns({ header, rows }, position, titles, cellsOf) {
  return {
    header: [...header.slice(0, position), ...titles, ...header.slice(position)],
    rows: rows.map((row, i) => [...row.slice(0, position), ...cellsOf(i), ...row.slice(position)]),
  };
}

/**
 * @param {TimedTable} table @param {History | undefined} history @param {number} position @param {string[]} titles
 * @returns {TimedTable}
 */
function withClockTimes(table, history, position, titles) {
  if (!history || table.times.length === 0) return table;
  const clock = new Clock(history);
  const cellsOf = (/** @type {number} */ row) => {
    const { first, spells } = table.times[row];
    return [first, spells.at(-1)?.to].map((time) => cell(time === undefined ? "" : clock.brief(time)));
  };
  return { ...withColumns(table, position, titles, cellsOf), times: table.times };
}

/** @param {string} title @param {View | undefined} view @param {() => (HTMLElement | false)[]} content */
function followingSection(title, view, content) {
  const body = element("div");
  const place = section(title, body);
  const update = () => {
    const parts = content().filter((part) => part !== false);
    place.hidden = parts.length === 0;
    body.replaceChildren(...parts);
  };
  view?.listeners.push(update);
  update();
  return place;
}

/** @param {string} title @param {TimedTable} table @param {View | undefined} view @param {string} [remark] */
function timedSection(title, { header, rows, times }, view, remark = "") {
  if (rows.length === 0) return undefined;
  return followingSection(title, view, () => {
    const kept = rows.filter((_, i) => !view || !times[i] || isInView(times[i], view));
    const isCut = view !== undefined && (isZoomed(view) || kept.length < rows.length);
    return [
      isCut && element("p", "hint", `${kept.length} of ${rows.length} in view, from ${rangeLabel(view)}. ${remark}`),
      kept.length > 0 && tableOf({ header, rows: kept }),
    ];
  });
}

/** @param {Run} run @param {(Mark | undefined)[]} marks one for each verdict @param {View | undefined} view */
function findingsSection({ verdicts, history }, marks, view) {
  if (!history) return undefined;
  /** @type {TimedTable} */
  const table = { header: ["Number", "Finding"], rows: [], times: [] };
  marks.forEach((mark, i) => {
    if (!mark) return;
    table.rows.push([cell(String(mark.number), "faint"), cell(verdicts[i].headline.text)]);
    table.times.push({ gpus: mark.gpus, first: mark.from, spells: [mark] });
  });
  return timedSection("Findings by time", withClockTimes(table, history, 1, ["From", "To"]), view);
}

/** @param {History} history @param {View} view @returns {Table} */
function gpusInView(history, view) {
  /** @param {number} gpu @param {string} figure @param {"mean" | "max"} which */
  const figureOf = (gpu, figure, which) => {
    const chart = history.charts.find((each) => each.figure === figure);
    const line = chart?.lines.find((each) => each.gpu === gpu);
    const summary = chart && line && summarize(traceOf(line, chart, history), view.from, view.to);
    return cell(summary ? quantity(summary[which], chart.unit) : "no reading", summary ? "plain" : "faint");
  };
  const columns = /** @type {const} */ ([
    ["Mean utilization", "utilization_ratio", "mean"],
    ["Mean power", "power_watts", "mean"],
    ["Peak memory", "memory_used_bytes", "max"],
    ["Peak temperature", "temperature_celsius", "max"],
  ]).filter(([, figure]) => history.charts.some((chart) => chart.figure === figure));
  const rows = history.lanes.map((lane, gpu) => {
    const shares = stateShares(lane, history.cell_seconds, view.from, view.to).sort((a, b) => b.share - a.share);
    const states = shares.map(({ state, share }) => `${state} ${quantity(share, "ratio")}`).join(", ");
    const figures = columns.map(([, figure, which]) => figureOf(gpu, figure, which));
    return [cell(lane.label, "faint"), ...figures, states ? cell(states) : cell("no reading", "faint")];
  });
  return {
    header: ["GPU", ...columns.map(([title]) => title), "States"],
    rows: rows.filter((_, gpu) => view.shows(gpu)),
  };
}

/** Unless it is zoomed in, it is the table of `explain`. @param {Run} run @param {View | undefined} view */
function gpusSection({ gpus, history }, view) {
  return followingSection("GPUs", view, () =>
    view && history?.lanes.length && (isZoomed(view) || view.chosenGpus.size > 0)
      ? [element("p", "hint", `From ${rangeLabel(view)}.`), tableOf(gpusInView(history, view))]
      : [gpus.rows.length > 0 && tableOf(gpus)],
  );
}

/** @param {Run} run @param {(Mark | undefined)[]} marks @param {View | undefined} view of its charts, if it has any */
export function timedSections(run, marks, view) {
  const { history, phases, phases_of: whose, processes } = run;
  const seenFor = processes.header.indexOf("Seen for");
  return [
    timedSection(
      "Processes",
      withClockTimes(processes, history, seenFor, ["First seen", "Last seen"]),
      view,
      "A process's figures cover all the time in which it was seen.",
    ),
    gpusSection(run, view),
    findingsSection(run, marks, view),
    timedSection(whose ? `Phases of ${whose}` : "Phases", withClockTimes(phases, history, 0, ["From", "To"]), view),
  ].filter((place) => place !== undefined);
}
