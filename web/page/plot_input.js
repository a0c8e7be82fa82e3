/** @import { History } from "../types.js" */
/** @import { View } from "./view.js" */
import { cursorOf, stretchAt, timeBeside, zoomAtCursor } from "./cursor.js";
import { element } from "./dom.js";

// The mouse, a finger and the keys on one chart: they move the cursor, and zoom.

const SHORTEST_DRAG = { mouse: 4, finger: 12 }; // in pixels; a tap wobbles more than a click
const LONG_STEP = 0.1; // of the view

export class PlotInput {
  #holder;
  #view;
  #history;
  #bucket;
  #cursor;

  /**
   * @param {HTMLElement} holder @param {View} view @param {History | undefined} history
   * @param {() => number} bucket the seconds in each, as the chart is drawn now
   */
  constructor(holder, view, history, bucket) {
    this.#holder = holder;
    this.#view = view;
    this.#history = history;
    this.#bucket = bucket;
    this.#cursor = cursorOf(view);
  }

  /** A zoom changes what is in a bucket, and may leave the cursor out of view. */
  redrawn() {
    const { owner, time } = this.#cursor;
    if (owner !== this.#holder) return;
    const isInView = time >= this.#view.from && time <= this.#view.to;
    if (isInView || this.#holder.matches(":focus-visible")) this.#point(time);
    else this.#cursor.leave(this.#holder);
  }

  /** Where the cursor last was, if that is in view, and else in the middle. */
  #resume() {
    const { from, to } = this.#view;
    const { time } = this.#cursor;
    this.#point(time >= from && time <= to ? time : (from + to) / 2);
  }

  /** @param {number} wanted */
  #point(wanted) {
    const time = Math.max(this.#view.from, Math.min(wanted, this.#view.to - this.#view.cellSeconds / 1000));
    this.#cursor.place(this.#holder, time, stretchAt(this.#history, time, this.#bucket()));
  }

  /** @param {HTMLElement} area the part of the chart between its axes @param {AbortSignal} signal */
  listenToPointers(area, signal) {
    const view = this.#view;
    const selection = element("div", "selection");
    selection.hidden = true;
    area.append(selection);
    /** Where the drag began. @type {number | undefined} */
    let start;
    const pixelOf = (/** @type {PointerEvent} */ event) =>
      Math.max(0, Math.min(area.clientWidth, event.clientX - area.getBoundingClientRect().left));
    const timeOf = (/** @type {number} */ pixel) => view.from + (pixel / area.clientWidth) * view.span;
    const draggedPixels = (/** @type {PointerEvent} */ event) => {
      const end = pixelOf(event);
      const shortest = SHORTEST_DRAG[event.pointerType === "mouse" ? "mouse" : "finger"];
      if (start === undefined || Math.abs(end - start) < shortest) return undefined;
      return [Math.min(start, end), Math.max(start, end)];
    };
    const endDrag = () => {
      start = undefined;
      selection.hidden = true;
    };

    area.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !event.isPrimary) return;
      start = pixelOf(event);
      area.setPointerCapture(event.pointerId);
    });
    area.addEventListener("pointermove", (event) => {
      const dragged = draggedPixels(event);
      selection.hidden = !dragged;
      if (dragged) Object.assign(selection.style, { left: `${dragged[0]}px`, width: `${dragged[1] - dragged[0]}px` });
      if (dragged || event.pointerType === "mouse") this.#point(timeOf(pixelOf(event)));
    });
    area.addEventListener("pointerup", (event) => {
      if (start === undefined) return;
      const dragged = draggedPixels(event);
      endDrag();
      if (!dragged) return this.#point(timeOf(pixelOf(event)));
      this.#cursor.leave(this.#holder);
      view.show(timeOf(dragged[0]), timeOf(dragged[1]));
    });
    // The browser has taken the finger, to scroll the page.
    area.addEventListener("pointercancel", endDrag);
    area.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse" && !this.#holder.matches(":focus-visible")) this.#cursor.leave(this.#holder);
    });
    area.addEventListener("dblclick", () => view.showAll());
    // A tap's cursor stays for the zoom buttons, until a tap somewhere else.
    const dismiss = (/** @type {Event} */ { target }) => {
      if (!(target instanceof Element && target.closest(".u-over, .zoom-bar"))) this.#cursor.leave(this.#holder);
    };
    document.addEventListener("pointerup", dismiss, { signal });
  }

  listenToKeys() {
    const holder = this.#holder;
    /** A tap also gives the focus, but its cursor outlasts that. */
    let isByKeys = false;
    holder.tabIndex = 0;
    holder.addEventListener("focus", () => {
      isByKeys = holder.matches(":focus-visible");
      if (isByKeys) this.#resume();
    });
    holder.addEventListener("blur", () => isByKeys && this.#cursor.leave(holder));
    holder.addEventListener("keydown", (event) => {
      const act = this.#actionOf(event);
      if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      isByKeys = true;
      if (this.#cursor.owner !== holder) this.#resume();
      act();
    });
  }

  /** @param {KeyboardEvent} event @returns {(() => void) | undefined} */
  #actionOf({ key, shiftKey }) {
    const view = this.#view;
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowLeft: () => this.#step(-1, shiftKey),
      ArrowRight: () => this.#step(1, shiftKey),
      Home: () => this.#point(view.from),
      End: () => this.#point(view.to - view.cellSeconds / 2),
      "+": () => zoomAtCursor(view, 0.5),
      "=": () => zoomAtCursor(view, 0.5),
      "-": () => zoomAtCursor(view, 2),
      Escape: () => view.showAll(),
    };
    return actions[key];
  }

  /** Past the edge, the view moves along. @param {1 | -1} direction @param {boolean} isLong */
  #step(direction, isLong) {
    const view = this.#view;
    const { stretch, time } = this.#cursor;
    const next = isLong
      ? time + direction * LONG_STEP * view.span
      : stretch && timeBeside(this.#history, stretch, direction);
    if (next === undefined) return;
    // Moving the view may build new charts, which take over this time.
    this.#cursor.time = next;
    if (next < view.from || next >= view.to) view.show(next - view.span / 2, next + view.span / 2);
    this.#point(next);
  }
}
