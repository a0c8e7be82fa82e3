import { button, element } from "./dom.js";
import { duration } from "./format.js";
import { addressParameters } from "./link.js";

// Which range of time the page of `serve` shows. The address keeps it, with the API's own `since` and `until`.

/** @type {Record<string, number>} */
const RANGES = { "2m": 120, "15m": 900, "1h": 3600, "6h": 21600, "24h": 86400, "7d": 604800, "30d": 2592000 };
const USUAL_RANGE = "15m";

export function chosenRange() {
  const given = addressParameters();
  const [since, until] = [given.get("since") || USUAL_RANGE, given.get("until")];
  /** @type {number | undefined} */
  const seconds = until ? undefined : RANGES[since];
  const query = String(new URLSearchParams({ since, ...(until && { until }) }));
  const title = seconds ? `The last ${duration(seconds)}` : "The chosen time";
  return { since, until, seconds, query, title };
}

/** It drops the zoom, and keeps the chosen GPUs. @param {Record<string, string>} range */
function choose(range) {
  const parameters = new URLSearchParams(range);
  for (const gpu of addressParameters().getAll("gpu")) parameters.append("gpu", gpu);
  location.hash = String(parameters);
}

/** A field takes a date, and ignores other text such as "15m". @param {string | null} time as the API takes it */
function fieldValue(time) {
  const date = new Date(time ? Number(time) * 1000 : NaN);
  return isNaN(date.getTime()) ? (time ?? "") : date.toISOString().slice(0, 16);
}

/** Its controls follow the address, and so Back and Forward. */
export function rangePicker() {
  const buttons = Object.keys(RANGES).map((since) => button(since, () => choose({ since })));
  const field = (/** @type {boolean} */ required) =>
    Object.assign(element("input"), { type: "datetime-local", autocomplete: "off", required });
  const [from, to] = [field(true), field(false)];
  const labels = [element("label", "", "From ", from), element("label", "", "To ", to, " UTC")];
  const form = element("form", "", ...labels, element("button", "", "Show"));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    choose({ since: from.value, ...(to.value && { until: to.value }) });
  });
  const followAddress = () => {
    const { since, until } = chosenRange();
    for (const each of buttons) each.ariaPressed = String(!until && each.textContent === since);
    [from.value, to.value] = [since, until].map(fieldValue);
  };
  addEventListener("hashchange", followAddress);
  followAddress();
  return element("div", "ranges", element("nav", "tabs", ...buttons), form);
}
