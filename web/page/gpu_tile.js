/** @import { LiveGpu, Trouble, Unit } from "../types.js" */
import { element, swatch } from "./dom.js";
import { quantity, STATE_MEANINGS } from "./format.js";
import { keyed } from "./patch.js";
import { tile } from "./tile.js";
import { gpuLabel, isProblem, jobLabel, troublesAt, waitsFor, worstOf } from "./troubles.js";

// A GPU's present, on the page of `serve`.

const MOST_PROCESSES_SHOWN = 4;

/** @type {Record<string, string>} */
const HEALTH_MEANINGS = {
  asleep: "powered down until it is used",
  lost: "the driver cannot reach this GPU",
  unresponsive: "the driver does not answer",
};

/** The findings about a low clock. @type {Record<string, string>} */
const THROTTLE_MEANINGS = {
  "thermal-throttling": "heat lowers the clock",
  "hardware-slowdown": "the hardware lowers the clock",
  "power-capped": "the power limit lowers the clock",
  "clocks-limited": "the clock is held low",
};

/** They say that nothing but the work itself limits the GPU. */
const FULL_SPEED_STATES = ["compute-bound", "memory-bound", "codec-bound", "busy"];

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

/**
 * A state and its meaning. The state comes from the load alone, so a finding that names another limit replaces it.
 * @param {LiveGpu} gpu @param {Trouble[]} problems its own
 */
function stateWords({ id, health, state, metrics }, problems) {
  if (health !== "ok") return [health, HEALTH_MEANINGS[health]];
  // An alert can outlast its finding.
  const limits = FULL_SPEED_STATES.includes(state)
    ? problems.filter(({ finding, name }) => finding && name !== state)
    : [];
  const hasFullClock = (metrics.sm_clock_hertz ?? 0) >= (metrics.sm_clock_max_hertz ?? Infinity);
  const throttle = limits.find(({ name, gpus }) => name in THROTTLE_MEANINGS && gpus.includes(id));
  if (throttle && !hasFullClock) return ["throttled", THROTTLE_MEANINGS[throttle.name]];
  if (limits.some((each) => each.finding?.seconds_lost || waitsFor(each, id)))
    return ["busy", "working, but the job loses time"];
  return [state, state === "busy" && limits.length > 0 ? "working" : STATE_MEANINGS[state]];
}

/** With a problem the state, which may be green, gets no colour. @param {LiveGpu} gpu @param {Trouble[]} problems */
function stateLine(gpu, problems) {
  const [name, meaning] = stateWords(gpu, problems);
  return element(
    "p",
    "state",
    gpu.health === "ok" && problems.length === 0 && keyed("swatch", swatch(`var(--${gpu.state})`)),
    element("b", ["ok", "asleep"].includes(gpu.health) ? "" : "failing", name),
    element("span", "faint", `: ${meaning}`),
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
    ...("sm_clock_hertz" in gpu.metrics ? gauge(gpu, "Clock", "sm_clock_hertz", "hertz", "sm_clock_max_hertz") : []),
    ...gauge(gpu, "Temperature", "temperature_celsius", "celsius"),
  ];
  const state = stateLine(gpu, troublesAt(troubles, gpu.id).filter(isProblem));
  const head = { id: gpu.id, kind: "gpu", title: gpuLabel(gpu), about: gpu.name ?? "", worst, state };
  return tile(head, element("div", "gauges", ...gauges), ...processLines(gpu));
}
