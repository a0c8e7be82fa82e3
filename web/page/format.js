/** @import { History, Unit } from "../types.js" */

const MIB = 2 ** 20;
const GIB = 2 ** 30;
const DAY = 86400;

/** @type {Record<string, string>} */
export const STATE_MEANINGS = {
  idle: "no work, and no memory in use",
  held: "memory is allocated, but no work runs",
  waiting: "busy for only part of the time",
  spinning: "high utilization, but almost no real work",
  "launch-bound": "the kernels are too small to fill the GPU",
  "transfer-bound": "moving data over PCIe or NVLink",
  "memory-bound": "limited by memory bandwidth",
  "compute-bound": "limited by compute",
  "codec-bound": "limited by the video encoder or decoder",
  busy: "working; no single bottleneck was seen",
  unknown: "no reading",
};

/** @type {Record<string, string>} */
export const ACTIVITY_PHRASES = {
  "own-code": "your own code",
  data: "loading data",
  "forward-backward": "forward and backward",
  optimizer: "optimizer",
  "gpu-wait": "waiting for the GPU",
  collective: "collectives",
  checkpoint: "checkpoints",
  logging: "logging",
  compile: "compiling",
  import: "importing",
  gc: "garbage collection",
  validation: "validation",
};

/** Rounds as C++ does, with a tie to the even digit, so that a figure is the same in a chart and in the text.
 * @param {number} value @param {number} [decimals] */
function fixed(value, decimals = 0) {
  const isTie = Number.isInteger(value * 2 ** (decimals + 1)) && !Number.isInteger(value * 2 ** decimals);
  return (isTie ? (2 * Math.round((value * 10 ** decimals) / 2)) / 10 ** decimals : value).toFixed(decimals);
}

/** From 1 up, as human_number() in src/base/units.cpp. @param {number} value */
const humanNumber = (value) => (value >= 10 ? fixed(value) : briefly(value));

/** @param {number} value */
function briefly(value) {
  const size = Math.abs(value);
  return String(Number(size >= 100 ? value.toFixed(0) : size >= 1 ? value.toFixed(1) : value.toPrecision(2)));
}

/** @param {number} value @param {Unit} unit */
export function quantity(value, unit) {
  switch (unit) {
    case "ratio":
      return value > 0.0005 && value < 0.005 ? "<1%" : `${fixed(value * 100)}%`;
    case "bytes":
      return value >= GIB ? `${fixed(value / GIB, 1)} GiB` : `${fixed(value / MIB)} MiB`;
    case "watts":
      return `${fixed(value)} W`;
    case "celsius":
      return `${fixed(value)} °C`;
    case "hertz":
      return `${fixed(value / 1e6)} MHz`;
    case "cores":
      return briefly(value) === "1" ? "1 core" : `${briefly(value)} cores`;
    case "bytes_per_second":
      if (value < 1e6) return `${briefly(value / 1e3)} kB/s`;
      return value < 1e9 ? `${briefly(value / 1e6)} MB/s` : `${briefly(value / 1e9)} GB/s`;
    case "per_second":
      return value >= 1e6 ? `${briefly(value / 1e6)}M/s` : `${humanNumber(value)}/s`;
    case "count":
      return humanNumber(value);
    case "seconds":
      return value < 0.9995 ? `${humanNumber(value * 1000)} ms` : duration(value);
  }
}

/** As the text has it: "$2.04", "€0.0031", "12 CHF". @param {number} amount @param {string} currency */
export function money(amount, currency) {
  const number = amount.toFixed(amount >= 1000 ? 0 : amount >= 0.1 || amount === 0 ? 2 : 4);
  return /[a-z]$/i.test(currency) ? `${number} ${currency}` : currency + number;
}

/** Round ticks from 0 to at least `highest`. @param {number} highest @param {Unit} unit */
export function valueTicks(highest, unit) {
  const scale = unit !== "bytes" ? 1 : highest >= GIB ? GIB : MIB;
  const quarter = (highest > 0 ? highest / scale : 1) / 4;
  const decade = 10 ** Math.floor(Math.log10(quarter));
  const step = ([1, 2, 2.5, 5].find((factor) => factor * decade >= quarter * 0.999) ?? 10) * decade * scale;
  const count = Math.max(1, Math.ceil(highest / step - 0.001));
  return Array.from({ length: count + 1 }, (_, i) => i * step);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 119.5) return `${humanNumber(seconds)} s`;
  if (seconds < 7200) return `${humanNumber(seconds / 60)} min`;
  return seconds < 2 * DAY ? `${humanNumber(seconds / 3600)} h` : `${humanNumber(seconds / DAY)} days`;
}

const TIME_STEPS = [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];

/** Words the seconds since a history's start. Times are the source's own, never moved to the reader's zone. */
export class Clock {
  /** @param {Pick<History, "clock" | "start"> & Partial<History>} history */
  constructor({ clock, start, seconds = 0, first_reading: first = 0 }) {
    this.kind = clock;
    this.start = start;
    this.firstReading = clock === "elapsed" ? 0 : first;
    this.isOneDay = Math.floor(start / DAY) === Math.floor((start + seconds) / DAY);
  }

  /**
   * Round times, about `most` of them at most. It gives two if it can, since one shows no scale.
   * @param {number} from @param {number} to @param {number} most
   */
  ticks(from, to, most) {
    const least = (to - from) / most;
    const days = Array.from({ length: Math.ceil(least / DAY) }, (_, i) => (i + 1) * DAY);
    const steps = [...TIME_STEPS, ...days];
    const every = (/** @type {number} */ step) => {
      const first = Math.ceil((this.start + from) / step) * step - this.start;
      return Array.from(
        { length: Math.max(0, Math.floor((to - first) / step + 1e-6) + 1) },
        (_, i) => first + i * step,
      );
    };
    let position = Math.max(
      0,
      steps.findIndex((step) => step >= least),
    );
    while (position > 0 && every(steps[position]).length < 2) position -= 1;
    const ticks = every(steps[position]);
    return ticks.length > Math.ceil(most) ? ticks.filter((_, i) => i % 2 === 0) : ticks;
  }

  /** For an axis whose ticks are `step` apart. @param {number} seconds @param {number} step */
  tick(seconds, step) {
    if (this.kind === "elapsed")
      return step >= DAY ? `${Math.round((this.start + seconds) / DAY)} d` : this.#elapsed(seconds, step);
    const date = this.#date(seconds);
    const time = date.toISOString().slice(11, step >= 59 ? 16 : step >= 0.9 ? 19 : 21);
    return time === "00:00" ? `${date.getUTCDate()} ${date.toUTCString().slice(8, 11)}` : time;
  }

  /** In full. @param {number} seconds @param {number} precision in seconds */
  moment(seconds, precision) {
    if (this.kind === "elapsed") return this.#elapsed(seconds, precision);
    const text = this.#date(seconds).toISOString().replace("T", " ");
    return text.slice(0, precision >= 0.9 ? 19 : 22) + (this.kind === "utc" ? " UTC" : "");
  }

  /** For a table: no zone, and the date only if the history has several. @param {number} seconds */
  brief(seconds) {
    const text = this.moment(seconds, 1);
    return this.kind === "elapsed" ? text : text.slice(this.isOneDay ? 11 : 0, 19);
  }

  /** "2026-03-01 10:00:00 to 10:05:00 UTC", or one time if they read the same.
   * @param {number} from @param {number} to @param {number} precision in seconds */
  between(from, to, precision) {
    const [first, last] = [this.moment(from, precision), this.moment(to, precision)];
    if (first === last) return first;
    const isSameDay = this.kind !== "elapsed" && first.slice(0, 10) === last.slice(0, 10);
    return `${first.replace(" UTC", "")} to ${isSameDay ? last.slice(11) : last}`;
  }

  /** @param {number} seconds */
  #date(seconds) {
    return new Date(Math.round((this.start + seconds) * 1000));
  }

  /** "4:05", "1:04:05" or "0:04.5" @param {number} seconds @param {number} precision */
  #elapsed(seconds, precision) {
    const text = this.#date(seconds).toISOString();
    const rest = text.slice(14, precision >= 0.9 ? 19 : 21);
    const hours = Math.floor(this.#date(seconds).getTime() / 3600e3);
    return hours > 0 ? `${hours}:${rest}` : rest.replace(/^0/, "");
  }
}
