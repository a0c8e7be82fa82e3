/** @import { TimeRange } from "../types.js" */
/** @import { Clock } from "./format.js" */

const FEWEST_CELLS_SHOWN = 8;
const PIXELS_FOR_A_BUCKET = 2;
/** Seconds. A link keeps times to the millisecond. */
const ROUNDING = 0.002;

/** Moved and cut to fit `bounds`. @param {TimeRange} wanted @param {TimeRange} bounds @param {number} narrowest */
function fitted({ from, to }, bounds, narrowest) {
  const span = Math.min(bounds.to - bounds.from, Math.max(narrowest, to - from));
  const start = Math.max(bounds.from, Math.min(bounds.to - span, (from + to - span) / 2));
  return { from: start, to: start + span };
}

/** What a group of charts shows: a stretch of time, and some of the GPUs. */
export class View {
  /** @param {Clock} clock @param {number} seconds @param {number} cellSeconds */
  constructor(clock, seconds, cellSeconds) {
    this.clock = clock;
    this.seconds = seconds;
    this.cellSeconds = cellSeconds;
    this.from = 0;
    this.to = seconds;
    /** How far one may zoom out. It is more than the charts hold while `serve` shows a zoomed time in finer detail. */
    this.outer = { from: 0, to: seconds };
    /**
     * Called in place of showing time that the charts do not hold; with nothing for all of `outer`.
     * @type {(wanted?: TimeRange) => void}
     */
    this.onLeave = () => {};
    /** None means all. @type {Set<number>} */
    this.chosenGpus = new Set();
    /** @type {(() => void)[]} */
    this.listeners = [];
  }

  get span() {
    return this.to - this.from;
  }

  get isZoomed() {
    return this.span < this.outer.to - this.outer.from - ROUNDING;
  }

  get narrowest() {
    return Math.min(this.seconds, FEWEST_CELLS_SHOWN * this.cellSeconds);
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    const wanted = fitted({ from, to }, this.outer, this.narrowest);
    const isAll = wanted.to - wanted.from >= this.outer.to - this.outer.from - ROUNDING;
    if (wanted.from < -ROUNDING || wanted.to > this.seconds + ROUNDING) this.onLeave(isAll ? undefined : wanted);
    else this.showWithin(wanted.from, wanted.to);
  }

  /** It stays inside the time that the charts hold. @param {number} from @param {number} to */
  showWithin(from, to) {
    Object.assign(this, fitted({ from, to }, { from: 0, to: this.seconds }, this.narrowest));
    this.changed();
  }

  showAll() {
    this.show(this.outer.from, this.outer.to);
  }

  /** @param {number} factor over 1 to see more */
  zoom(factor) {
    const margin = (this.span * (factor - 1)) / 2;
    this.show(this.from - margin, this.to + margin);
  }

  /** @param {number} widths */
  pan(widths) {
    this.show(this.from + widths * this.span, this.to + widths * this.span);
  }

  /** @param {number} gpu */
  toggle(gpu) {
    if (!this.chosenGpus.delete(gpu)) this.chosenGpus.add(gpu);
    this.changed();
  }

  /** @param {number | undefined} gpu */
  shows(gpu) {
    return gpu === undefined || this.chosenGpus.size === 0 || this.chosenGpus.has(gpu);
  }

  /** Something with no GPUs is about all of them. @param {number[]} gpus */
  showsAny(gpus) {
    return gpus.length === 0 || gpus.some((gpu) => this.shows(gpu));
  }

  /** Seconds in each bucket that a chart of this width draws: a whole number of cells. @param {number} pixels */
  bucketSeconds(pixels) {
    const wanted = (this.span * PIXELS_FOR_A_BUCKET) / Math.max(pixels, 100);
    // Whole seconds where it can, or they would beat against readings that come once a second.
    const unit = wanted > 0.5 ? Math.max(1, this.cellSeconds) : this.cellSeconds;
    return Math.max(1, Math.ceil(wanted / unit)) * unit;
  }

  /** Where the buckets in view start. @param {number} width from bucketSeconds() */
  bucketStarts(width) {
    const first = Math.floor(this.from / width);
    return Array.from({ length: Math.ceil(this.to / width) - first }, (_, i) => (first + i) * width);
  }

  changed() {
    for (const listener of this.listeners) listener();
  }
}
