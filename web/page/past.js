/** @import { Report } from "../types.js" */
/** @import { View } from "./view.js" */
import { ask } from "./api.js";
import { button, element, section } from "./dom.js";
import { addRun } from "./run.js";

/** @type {Record<string, number>} */
const RANGES = { "2m": 120, "15m": 900, "1h": 3600, "6h": 21600, "24h": 86400, "7d": 604800, "30d": 2592000 };
const USUAL_RANGE = "15m";
const IN_USE = ".u-over:hover, .flame-rows:hover, .flame :focus-visible, .flame [aria-pressed=true]";

/** The address keeps the range, as the API's own query, so that a link shows the same. */
function chosenRange() {
  const given = new URLSearchParams(location.hash.slice(1));
  const until = given.get("until");
  return new URLSearchParams({ since: given.get("since") ?? USUAL_RANGE, ...(until && { until }) });
}

function customRangeForm() {
  const [from, to] = ["since", "until"].map((name) => {
    const field = Object.assign(element("input"), { type: "datetime-local", required: name === "since" });
    field.value = chosenRange().get(name) ?? "";
    return field;
  });
  const labels = [element("label", "", "From ", from), element("label", "", "to ", to, " UTC")];
  const form = element("form", "", ...labels, element("button", "", "Show"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    location.hash = String(new URLSearchParams({ since: from.value, ...(to.value && { until: to.value }) }));
  });
  return form;
}

/** The report of a range of time, which follows the present while nobody is studying it. */
export class Past {
  #body = element("div");
  #status = element("span", "faint");
  #buttons = Object.keys(RANGES).map((range) => button(range, () => (location.hash = `since=${range}`)));
  #asking = new AbortController();
  #shown = new AbortController();
  #dueAt = 0;
  /** @type {View | undefined} */
  view;

  constructor() {
    const bar = element("div", "ranges", element("nav", "tabs", ...this.#buttons), customRangeForm(), this.#status);
    this.place = section("Looking back", bar, this.#body);
    addEventListener("hashchange", () => this.#load(true));
  }

  /** Call it often. */
  refresh() {
    if (Date.now() < this.#dueAt) return;
    this.#status.textContent = this.#isZoomed() ? "Paused while zoomed in." : "";
    if (!this.#isBeingStudied()) this.#load(false);
  }

  #isZoomed() {
    if (this.#body.querySelector(".flame.zoomed")) return true;
    return this.view !== undefined && this.view.span < this.view.seconds - 1e-6;
  }

  #isBeingStudied() {
    const selection = getSelection();
    const hasSelection = selection?.type === "Range" && this.#body.contains(selection.anchorNode);
    return this.#isZoomed() || hasSelection || this.#body.querySelector(IN_USE) !== null;
  }

  /** @param {boolean} isNewRange */
  async #load(isNewRange) {
    const range = chosenRange();
    const follows = !range.has("until");
    for (const each of this.#buttons) each.ariaPressed = String(follows && each.textContent === range.get("since"));
    this.#asking.abort();
    const { signal } = (this.#asking = new AbortController());
    this.#dueAt = Infinity;
    if (isNewRange) this.#status.textContent = "Reading…";
    const began = Date.now();
    const answer = await ask(`report?${range}`, signal).catch((problem) => problem);
    if (signal.aborted) return;
    this.#status.textContent = "";
    // The server has other work, so an answer that took long is seldom asked for again.
    const pause = Math.max(1000, 5 * (RANGES[range.get("since") ?? ""] ?? 3600), 20 * (Date.now() - began));
    if (answer instanceof Error) {
      this.#dueAt = Date.now() + Math.min(pause, 5000);
      if (isNewRange || !this.view) this.#replace(() => void this.#body.append(element("p", "card", answer.message)));
      return;
    }
    if (follows) this.#dueAt = Date.now() + pause;
    if (isNewRange || !this.#isBeingStudied()) this.#show(answer);
  }

  /** @param {Report} report */
  #show({ runs: [run] }) {
    const chosen = this.view?.chosenGpus ?? [];
    this.#replace((signal) => addRun(this.#body, run, signal));
    for (const gpu of chosen) if (gpu < (run.history?.lanes.length ?? 0)) this.view?.toggle(gpu);
  }

  /**
   * Its height is held meanwhile, or the page would scroll.
   * @param {(signal: AbortSignal) => View | undefined} fill
   */
  #replace(fill) {
    this.#body.style.minHeight = `${this.#body.offsetHeight}px`;
    this.#shown.abort();
    this.#shown = new AbortController();
    this.#body.replaceChildren();
    this.view = fill(this.#shown.signal);
    requestAnimationFrame(() => (this.#body.style.minHeight = ""));
  }
}
