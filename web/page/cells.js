/** @import { Chart, History, Lane, Line, Readings, Summary } from "../types.js" */

/** The cells that a stretch of time touches. @param {number} from @param {number} to @param {number} cellSeconds */
function cellRange(from, to, cellSeconds) {
  const first = Math.max(0, Math.floor(from / cellSeconds));
  return [first, Math.max(first + 1, Math.ceil(to / cellSeconds))];
}

/** @param {Line} line @param {Chart} chart @param {History} history @returns {Readings} */
export function traceOf(line, { step }, { cell_seconds: cellSeconds, seconds, covered }) {
  return { ...line, step, cellSeconds, seconds, covered };
}

/**
 * Nothing if there was no reading. The mean is over time, so a cell at the edge of a gap counts for less.
 * @param {Readings} trace @param {number} from @param {number} to
 * @returns {Summary | undefined}
 */
export function summarize(trace, from, to) {
  if (trace.whole && from <= 0 && to >= trace.seconds - 1e-6) return trace.whole;
  const [first, last] = cellRange(from, to, trace.cellSeconds);
  let [sum, weights, min, max] = [0, 0, Infinity, -Infinity];
  for (let i = first; i < Math.min(last, trace.mean.length); ++i) {
    const mean = trace.mean[i];
    if (mean === null) continue;
    const weight = trace.covered[i] ?? 1;
    sum += mean * weight;
    weights += weight;
    min = Math.min(min, trace.min?.[i] ?? mean);
    max = Math.max(max, trace.max?.[i] ?? mean);
  }
  return weights ? { mean: (sum / weights) * trace.step, min: min * trace.step, max: max * trace.step } : undefined;
}

/**
 * The mean of their means, and the extremes of any.
 * @param {(Summary | undefined)[]} summaries
 * @returns {Summary | undefined}
 */
export function combine(summaries) {
  const present = summaries.filter((summary) => summary !== undefined);
  if (present.length === 0) return undefined;
  return {
    mean: present.reduce((sum, summary) => sum + summary.mean, 0) / present.length,
    min: Math.min(...present.map((summary) => summary.min)),
    max: Math.max(...present.map((summary) => summary.max)),
  };
}

/**
 * Each state's share of what was read in a stretch. None in a gap.
 * @param {Lane} lane @param {number} cellSeconds @param {number} from @param {number} to
 */
export function stateShares(lane, cellSeconds, from, to) {
  const [first, last] = cellRange(from, to, cellSeconds);
  const parts = lane.states.map(({ state, percent }) => {
    let amount = 0;
    for (let i = first; i < last; ++i) amount += percent[i] ?? 0;
    return { state, amount };
  });
  const total = parts.reduce((sum, part) => sum + part.amount, 0);
  return parts.filter((part) => part.amount > 0).map(({ state, amount }) => ({ state, share: amount / total }));
}
