import { element } from "./dom.js";
import { Clock } from "./format.js";

/**
 * "14:03:09 UTC", as on the charts; with the date unless it is that of `now`.
 * @param {number} time @param {number} [now]
 */
export function clockTime(time, now = time) {
  const [then, today] = [time, now].map((each) => new Clock({ clock: "utc", start: 0 }).moment(each, 1));
  return then.slice(0, 10) === today.slice(0, 10) ? then.slice(11) : then;
}

/** A line that stays at the foot of the window, where it is always in view and moves nothing when it appears. */
export class Notice {
  #words = element("span");

  /** @param {"alert" | "status"} role @param {...HTMLElement} controls */
  constructor(role, ...controls) {
    this.place = element("p", `card pinned ${role === "alert" ? "critical" : "strong"}`, this.#words, ...controls);
    this.place.role = role;
    this.place.hidden = true;
  }

  /** @param {string} text empty to hide it */
  say(text) {
    this.place.hidden = !text;
    // A screen reader would read the same words again.
    if (this.#words.textContent !== text) this.#words.textContent = text;
  }
}
