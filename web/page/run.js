/** @import { Mark, Run, Table } from "../types.js" */
/** @import { View } from "./view.js" */
import { element, section, tableOf, titledSection } from "./dom.js";
import { flameSection } from "./flame.js";
import { addOverTime, hasCharts, missingCharts } from "./over_time.js";
import { marksOf, verdictCards, whereItWent } from "./summary.js";
import { timedSections } from "./tables.js";

/** @param {Run} run */
function runHeading({ heading, simulated }) {
  // The first part then says so, and the banner says it better.
  const parts = simulated && heading.length > 1 ? heading.slice(1) : heading;
  return element("p", "heading", parts.join(" · ").replaceAll("  ", " · "));
}

/**
 * @param {HTMLElement} parent @param {Run} run @param {AbortSignal} signal
 * @returns {View | undefined} of its charts
 */
export function addRun(parent, run, signal) {
  const marks = marksOf(run);
  /** @type {ReturnType<typeof addOverTime> | undefined} */
  let charts;
  const reveal = (/** @type {Mark} */ { from, to, gpus }) => {
    if (!charts) return;
    if (!charts.view.showsAny(gpus)) for (const gpu of new Set(gpus)) charts.view.toggle(gpu);
    const margin = Math.max((to - from) / 5, charts.view.seconds / 100);
    charts.view.show(from - margin, to + margin);
    charts.place.scrollIntoView();
  };
  const addTable = (/** @type {string} */ title, /** @type {Table} */ table) => {
    if (table.rows.length > 0) parent.append(section(title, tableOf(table)));
  };

  const drawn = run.history !== undefined && hasCharts();
  const verdicts = verdictCards(run, drawn ? reveal : undefined);
  parent.append(runHeading(run));
  addTable("Where the GPU-hours went", run.ranking);
  parent.append(element("section", "verdicts", ...verdicts));
  if (run.servers) addTable("Model servers", run.servers);
  parent.append(whereItWent(run) ?? "");
  parent.append(...run.traced.map(titledSection));
  if (run.flames) parent.append(flameSection(run.flames));
  if (run.history && drawn)
    charts = addOverTime(
      parent,
      run.history,
      marks.filter((mark) => mark !== undefined),
      signal,
    );
  else if (run.history) parent.append(missingCharts("Over time"));
  // Within the charts' section, the zoom bar stays in sight above them.
  (charts?.place ?? parent).append(...timedSections(run, marks, charts?.view));
  addTable("Hardware", run.hardware);
  const notes = run.notes.map((note) => element("li", "", note));
  if (notes.length > 0) parent.append(section("Notes", element("ul", "card notes", ...notes)));
  return charts?.view;
}
