/** @import { Lane, Run, TimeRange } from "../types.js" */
/** @import { View } from "./view.js" */
import { ask } from "./api.js";
import { carryCursor } from "./cursor.js";
import { button, element } from "./dom.js";
import { linkOf, readLink, SETTLE_MS, showLink, writeLink } from "./link.js";
import { clockTime, Notice } from "./notice.js";
import { chosenRange, rangePicker } from "./range_picker.js";
import { redraw } from "./redraw.js";
import { addRun } from "./run.js";

const SLOW_ANSWER_MS = 10000;

/** What a redraw would take away from the reader, and how the notice says so. */
const IN_USE = [
  [".flame.zoomed", "the flame graph is zoomed in"],
  [".flame-rows:hover, .flame :focus-visible, .flame [aria-pressed=true]", "the flame graph is in use"],
  [".u-over:hover, .tip:not([hidden])", "the cursor is on a chart"],
];

/** @param {string} query @param {AbortSignal} signal @returns {Promise<Run | Error>} */
function askForRun(query, signal) {
  return ask(`report?${query}`, signal).then(
    ({ runs }) => runs[0],
    (problem) => problem,
  );
}

/** To within a cell. @param {Run | Error | undefined} run @param {TimeRange} range */
function covers(run, { from, to }) {
  if (run instanceof Error || !run?.history) return false;
  const { start, seconds, cell_seconds: cell } = run.history;
  return from >= start - cell && to <= start + seconds + cell;
}

/** @param {Run | Error | undefined} run */
const historyOf = (run) => (run instanceof Error ? undefined : run?.history);

/** The report of a range of time. It follows the present, and says so when it does not. */
export class Past {
  #title = element("h2");
  #body = element("div", "past");
  #status = element("span", "faint");
  #link = readLink();
  /** The answer for the chosen range. @type {Run | Error | undefined} */
  #whole;
  /** The answer for the zoomed time, if it has more to show than the whole. @type {Run | Error | undefined} */
  #detail;
  /** @type {Run | Error | undefined} */
  #drawn;
  #askingForWhole = new AbortController();
  #askingForDetail = new AbortController();
  #shown = new AbortController();
  #settling = 0;
  /** By the browser's clock, in ms. It is Infinity while a question is open. */
  #dueAt = 0;
  #askedAt = 0;
  /** By the server's clock, in seconds. */
  #now = 0;
  #updatedAt = 0;
  #failure = "";
  /** @type {View | undefined} */
  view;
  notice = new Notice(
    "status",
    button("Resume", () => this.#resume()),
  );

  constructor() {
    const picker = rangePicker();
    picker.append(this.#status);
    this.#body.tabIndex = -1;
    this.#title.textContent = chosenRange().title;
    this.place = element("section", "", this.#title, picker, this.#body);
    addEventListener("hashchange", () => this.#openAddress());
  }

  /** Call it often. @param {number} now the server's time */
  refresh(now) {
    this.#now = now;
    const isDue = Date.now() >= this.#dueAt;
    if (isDue && !this.#whole) this.#openAddress();
    else if (isDue && !chosenRange().until && !this.#reasonToPause()) this.#loadWhole(false);
    else if (isDue && this.#whole instanceof Error && !this.#link.zoom) this.#loadWhole(false);
    this.#drawIfFree();
    this.#tell();
  }

  async #openAddress() {
    this.#forgetDetail();
    this.#link = readLink();
    this.#status.textContent = "Loading…";
    if (await this.#loadWhole(true)) this.#loadDetail();
  }

  #resume() {
    getSelection()?.removeAllRanges();
    this.#body.focus({ preventScroll: true });
    this.#link.zoom = undefined;
    writeLink(this.#link);
    this.#openAddress();
  }

  #hasSelection() {
    const selection = getSelection();
    return selection?.type === "Range" && selection.containsNode(this.#body, true);
  }

  #reasonToPause() {
    if (this.#link.zoom) return "they are zoomed in";
    if (this.#hasSelection()) return "text is selected";
    return IN_USE.find(([selector]) => this.#body.querySelector(selector))?.[1];
  }

  #tell() {
    const isWaiting = this.#dueAt === Infinity;
    const isSlow = isWaiting && Date.now() - this.#askedAt > SLOW_ANSWER_MS;
    // A passing cursor is worth a notice only once it holds an update back.
    const isZoomed = this.#link.zoom || this.#body.querySelector(".flame.zoomed");
    const isHeldBack = isZoomed || (!isWaiting && Date.now() >= this.#dueAt);
    const reason = (isHeldBack && this.#reasonToPause()) || (isSlow && "gpuwhy is slow to answer") || this.#failure;
    const follows = !chosenRange().until && this.#whole !== undefined;
    const since = clockTime(this.#updatedAt, this.#now);
    this.notice.say(follows && reason ? `The charts have been paused since ${since}, because ${reason}.` : "");
  }

  /** False if another question has taken its place. @param {boolean} isAskedFor by the reader, and not by the clock */
  async #loadWhole(isAskedFor) {
    const { query, seconds = 3600 } = chosenRange();
    this.#askingForWhole.abort();
    const { signal } = (this.#askingForWhole = new AbortController());
    [this.#dueAt, this.#askedAt] = [Infinity, Date.now()];
    const answer = await askForRun(query, signal);
    if (signal.aborted) return false;
    this.#status.textContent = "";
    // The server has other work, so an answer that took long is seldom asked for again.
    const pause = Math.max(1000, 5 * seconds, 20 * (Date.now() - this.#askedAt));
    const hasFailed = answer instanceof Error;
    const keepsOldCharts = hasFailed && !isAskedFor && this.view !== undefined;
    this.#failure = keepsOldCharts ? `the update failed: ${answer.message.replace(/\.$/, "")}` : "";
    this.#dueAt = Date.now() + (hasFailed ? Math.min(pause, 5000) : pause);
    if (!isAskedFor && this.#reasonToPause()) this.#dueAt = 0;
    else if (!keepsOldCharts) [this.#whole, this.#updatedAt] = [answer, this.#now];
    if (isAskedFor) this.#draw();
    else this.#drawIfFree();
    this.#tell();
    return true;
  }

  #forgetDetail() {
    clearTimeout(this.#settling);
    this.#askingForDetail.abort();
    this.#detail = undefined;
  }

  async #loadDetail() {
    const { zoom } = this.#link;
    if (!zoom) return;
    const { signal } = (this.#askingForDetail = new AbortController());
    this.#status.textContent = "Loading the zoomed time…";
    signal.addEventListener("abort", () => (this.#status.textContent = ""));
    const answer = await askForRun(`since=${zoom.from.toFixed(3)}&until=${zoom.to.toFixed(3)}`, signal);
    if (signal.aborted) return;
    this.#status.textContent = "";
    const [fine, coarse] = [answer, this.#whole].map((run) => historyOf(run)?.cell_seconds ?? Infinity);
    // An old link's zoom may have left the range, which moves with the present.
    this.#detail = fine < coarse || !covers(this.#whole, zoom) ? answer : undefined;
    this.#drawIfFree();
  }

  /** @param {TimeRange | undefined} zoom */
  #zoomTo(zoom) {
    this.#link.zoom = zoom;
    this.#askingForDetail.abort();
    if (!zoom || !covers(this.#detail, zoom)) this.#detail = undefined;
    this.#whenSettled(() => this.#loadDetail());
    this.#drawIfFree();
    this.#tell();
  }

  /** @param {() => void} [then] */
  #whenSettled(then) {
    clearTimeout(this.#settling);
    this.#settling = setTimeout(() => {
      this.#settling = 0;
      writeLink(this.#link);
      then?.();
    }, SETTLE_MS);
  }

  /** A redraw would end a drag, and lose a click or a selection. `refresh` tries again. */
  #drawIfFree() {
    const isChanged = this.#drawn !== (this.#detail ?? this.#whole);
    if (isChanged && !this.#body.matches(":active") && !this.#hasSelection()) this.#draw();
  }

  #draw() {
    const run = (this.#drawn = this.#detail ?? this.#whole);
    this.#title.textContent = this.#detail ? "The zoomed time" : chosenRange().title;
    const restoreCursor = this.view && carryCursor(this.view);
    redraw(this.#body, () => {
      // Not before, since `redraw` measures the old charts.
      this.#shown.abort();
      this.#shown = new AbortController();
      this.view = undefined;
      if (run instanceof Error) this.#body.append(element("p", "card", run.message));
      else if (run) this.view = addRun(this.#body, run, this.#shown.signal);
      if (!this.view) return;
      this.#follow(this.view, historyOf(run)?.lanes ?? []);
      restoreCursor?.(this.view, this.#body);
    });
  }

  /** @param {View} view @param {Lane[]} lanes */
  #follow(view, lanes) {
    const { start } = view.clock;
    const whole = historyOf(this.#whole);
    if (this.#detail && whole) {
      const offset = whole.start - start;
      view.outer = { from: Math.min(0, offset), to: Math.max(view.seconds, offset + whole.seconds) };
    }
    view.onLeave = (wanted) => this.#zoomTo(wanted && { from: start + wanted.from, to: start + wanted.to });
    showLink(view, lanes, this.#link);
    let [from, to] = [view.from, view.to];
    view.listeners.push(() => {
      const { zoom, gpus } = linkOf(view, lanes);
      this.#link.gpus = gpus;
      const hasMoved = from !== view.from || to !== view.to;
      [from, to] = [view.from, view.to];
      if (hasMoved) this.#zoomTo(zoom);
      else if (!this.#settling) this.#whenSettled();
    });
  }
}
