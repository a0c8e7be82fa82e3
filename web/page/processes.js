/** @import { History, Spell, Stretch } from "../types.js" */
/** @import { View } from "./view.js" */
import { element } from "./dom.js";

const MOST_DESCRIBED = 8;

/**
 * A spell begins just after the reading before its first.
 * @param {Spell} spell @param {{ first: number, last: number }} readings
 */
function hasReadingIn({ from, to }, { first, last }) {
  return to >= first && (from < last || to <= last);
}

/**
 * Who was on the GPUs at the cursor. Nothing for a source that lists no processes, or where it has no reading.
 * @param {History | undefined} history @param {View} view @param {Stretch} stretch
 */
export function processesAt(history, view, { readings }) {
  if (!history?.processes.length || !readings) return undefined;
  const present = history.processes
    .filter(({ gpu, spells }) => view.shows(gpu) && spells.some((spell) => hasReadingIn(spell, readings)))
    .sort((a, b) => a.gpu - b.gpu);
  const lines = present.slice(0, MOST_DESCRIBED).map(({ gpu, label }) => `${history.lanes[gpu].label}: ${label}`);
  if (present.length > lines.length) lines.push(`and ${present.length - lines.length} more processes`);
  if (!history.has_all_processes) lines.push("Short-lived processes are not listed.");
  else if (present.length === 0) lines.push("No process was seen.");
  return element("div", "processes", ...lines.map((line) => element("p", "", line)));
}
