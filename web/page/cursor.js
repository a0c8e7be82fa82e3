/** @import { History, Stretch } from "../types.js" */
/** @import { Clock } from "./format.js" */
/** @import { View } from "./view.js" */

/** What the charts of one view point at. They all read the same stretch, whatever their widths. */
export class Cursor {
  /** Nothing while there is no cursor. @type {Stretch | undefined} */
  stretch;
  /** The point that was chosen, in seconds. It is NaN until one has been. */
  time = NaN;
  /** The chart that it was placed on. @type {HTMLElement | undefined} */
  owner;
  /** @type {(() => void)[]} */
  listeners = [];

  /** @param {HTMLElement} owner @param {number} time @param {Stretch} stretch */
  place(owner, time, stretch) {
    Object.assign(this, { owner, time, stretch });
    for (const listener of this.listeners) listener();
  }

  /** Only if it is on this chart. @param {HTMLElement} owner */
  leave(owner) {
    if (this.owner !== owner) return;
    this.owner = this.stretch = undefined;
    for (const listener of this.listeners) listener();
  }
}

/** @type {WeakMap<View, Cursor>} */
const cursors = new WeakMap();

/** @param {View} view */
export function cursorOf(view) {
  const cursor = cursors.get(view) ?? new Cursor();
  cursors.set(view, cursor);
  return cursor;
}

/**
 * Keeps the cursor at its time when charts are built again. Call it before the old ones go.
 * @param {View} old @returns {(view: View, charts: HTMLElement) => void} for the new ones, before one gets the focus
 */
export function carryCursor(old) {
  const { owner, time } = cursorOf(old);
  // The focus and the mouse bring their cursors back themselves, but a finger has left.
  const tapped = matchMedia("(hover: none)").matches ? owner?.ariaLabel : undefined;
  return (view, charts) => {
    const cursor = cursorOf(view);
    const moved = time + old.clock.start - view.clock.start;
    cursor.time = owner ? Math.max(view.from, Math.min(view.to, moved)) : moved;
    const plots = /** @type {NodeListOf<HTMLElement>} */ (charts.querySelectorAll(".plot"));
    cursor.owner = [...plots].find((plot) => plot.ariaLabel === tapped);
    if (cursor.owner) view.changed();
  };
}

/** Centred on the cursor, if there is one. @param {View} view @param {number} factor over 1 to see more */
export function zoomAtCursor(view, factor) {
  const { stretch, time } = cursorOf(view);
  const half = (view.span * factor) / 2;
  if (stretch) view.show(time - half, time + half);
  else view.zoom(factor);
}

/**
 * The readings that a chart draws at `time`: all those in its bucket, or the one that is wider than a bucket.
 * Where there is none, it is just the bucket.
 * @param {History | undefined} history @param {number} time @param {number} bucket in seconds
 * @returns {Stretch}
 */
export function stretchAt(history, time, bucket) {
  const from = Math.floor(time / bucket) * bucket;
  if (!history) return { from, to: from + bucket };
  const { stops, cell_seconds: cell } = history;
  let near = stops.filter(([first, end]) => Math.floor((((first + end) / 2) * cell) / bucket) * bucket === from);
  if (near.length === 0) {
    // One cell between two stops may hold a part of each.
    const here = stops.find(
      ([first, end], i) => time >= first * cell && time < (stops[i + 1]?.[0] === end + 1 ? end + 1 : end) * cell,
    );
    near = here ? [here] : [];
  }
  if (near.length === 0) return { from, to: from + bucket };
  const [first, last] = [near[0], near[near.length - 1]];
  return { from: first[0] * cell, to: last[1] * cell, readings: { first: first[2], last: last[3] } };
}

/**
 * A time in the next stretch that has readings, or in the one before. Nothing at either end.
 * @param {History | undefined} history @param {Stretch} stretch @param {1 | -1} direction
 */
export function timeBeside(history, { from, to }, direction) {
  if (!history) return (from + to) / 2 + direction * (to - from);
  const middles = history.stops.map(([first, end]) => ((first + end) / 2) * history.cell_seconds);
  return direction > 0 ? middles.find((middle) => middle > to) : middles.reverse().find((middle) => middle < from);
}

/** When its readings were taken, as `export` gives it. @param {Stretch} stretch @param {Clock} clock */
export function stretchLabel({ from, to, readings }, clock) {
  const { first, last } = readings ?? { first: from, last: to };
  // A reading's own cells can be up to two fewer than its span, so half a second may stand for a whole one.
  return clock.between(first, last, readings && to - from >= 0.5 ? 1 : to - from);
}

/** The clock times of what is in view. As in the heading, they begin with the first reading. @param {View} view */
export function rangeLabel({ clock, from, to, span }) {
  return clock.between(Math.min(to, Math.max(from, clock.firstReading)), to, span < 5 ? 0.1 : 1);
}
