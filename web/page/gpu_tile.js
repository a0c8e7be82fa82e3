/** @import { LiveGpu, Trouble, Unit } from "../types.js" */
import { element, swatch } from "./dom.js";
import { quantity, STATE_MEANINGS } from "./format.js";
import { keyed } from "./patch.js";
import { gpuLabel, jobLabel, worstOf } from "./troubles.js";

// A GPU's present, on the page of `serve`.

const MOST_PROCESSES_SHOWN = 4;

/** @type {Record<string, string>} */
const HEALTH_MEANINGS = {
  asleep: "powered down until it is used",
  lost: "the driver cannot reach this GPU",
  unresponsive: "the driver does not answer",
};

/** @type {Record<string, string>} */
const ABSENCES = {
  unsupported: "not supported",
  denied: "no permission",
  failed: "reading failed",
  stale: "no recent reading",
};

/** @param {LiveGpu} gpu @param {string} title @param {string} metric @param {Unit} unit @param {string} [limit] */
function gauge({ metrics, missing }, title, metric, unit, limit) {
  const [value, absence] = [metrics[metric], missing[metric] ?? ""];
  if (value === undefined && !absence) return [];
  const whole = unit === "ratio" ? 1 : metrics[limit ?? ""];
  const filled = element("span");
  if (value !== undefined && whole) filled.style.width = `${Math.min(value / whole, 1) * 100}%`;
  const outOf = whole && unit !== "ratio" ? ` of ${quantity(whole, unit)}` : "";
  // "68.4 of 79.6 GiB": a unit that both have is said once.
  const words = value === undefined ? "" : (quantity(value, unit) + outOf).replace(/( \S+)( of \S+\1)$/, "$2");
  return [
    element("span", "faint", title),
    value !== undefined && whole ? element("div", "bar thin", filled) : element("span"),
    value === undefined ? element("span", "faint", ABSENCES[absence] ?? absence) : element("span", "", words),
  ];
}

/** @param {LiveGpu} gpu */
function processLines({ processes }) {
  // The busiest are shown, in an order that does not change from one second to the next.
  const shown = processes.slice(0, MOST_PROCESSES_SHOWN).sort((a, b) => (a.pid ?? 0) - (b.pid ?? 0));
  const lines = shown.map(({ pid, user, command, owner, memory_used_bytes: bytes }) => {
    const whose = jobLabel({ pid, user, command, owner: owner?.label ?? null });
    const about = [whose, bytes !== undefined && quantity(bytes, "bytes")].filter(Boolean).join(" · ");
    const line = element("p", "process", element("code", "", command ?? ""), element("span", "faint", about));
    line.title = [command, about].filter(Boolean).join("\n");
    return keyed(`process ${pid}`, line);
  });
  const more = processes.length - lines.length;
  return [...lines, more > 0 && keyed("more", element("p", "process faint", `and ${more} more`))];
}

/** @param {LiveGpu} gpu @param {boolean} hasProblem so that its state, which may be green, gets no colour */
function stateLine({ health, state }, hasProblem) {
  const isWell = health === "ok";
  return element(
    "p",
    "state",
    isWell && !hasProblem && keyed("swatch", swatch(`var(--${state})`)),
    element("b", isWell || health === "asleep" ? "" : "failing", isWell ? state : health),
    element("span", "faint", `: ${isWell ? STATE_MEANINGS[state] : HEALTH_MEANINGS[health]}`),
  );
}

/** @param {LiveGpu} gpu @param {Trouble[]} troubles */
export function gpuTile(gpu, troubles) {
  const worst = worstOf(troubles, gpu.id);
  const ifRead = (/** @type {string} */ title, /** @type {string} */ metric) =>
    metric in gpu.metrics ? gauge(gpu, title, metric, "ratio") : [];
  const gauges = [
    ...gauge(gpu, "Utilization", "utilization_ratio", "ratio"),
    ...ifRead("SM activity", "sm_active_ratio"),
    ...ifRead("Tensor cores", "tensor_active_ratio"),
    ...gauge(gpu, "Memory used", "memory_used_bytes", "bytes", "memory_total_bytes"),
    ...gauge(gpu, "Power", "power_watts", "watts", "power_limit_watts"),
    ...gauge(gpu, "Temperature", "temperature_celsius", "celsius"),
  ];
  const tile = element(
    "article",
    `card tile ${worst?.tone ?? ""} ${worst?.isProblem ? "troubled" : ""}`,
    element("div", "tile-top", element("h3", "", gpuLabel(gpu)), worst?.flag),
    element("p", "meaning", gpu.name ?? ""),
    stateLine(gpu, worst?.isProblem ?? false),
    element("div", "gauges", ...gauges),
    ...processLines(gpu),
  );
  return keyed(gpu.id, tile);
}
