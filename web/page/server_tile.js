/** @import { LiveServer, Trouble, Unit } from "../types.js" */
import { element } from "./dom.js";
import { money, quantity } from "./format.js";
import { tile } from "./tile.js";
import { worstOf } from "./troubles.js";

// A model server's present, on the page of `serve`.

/** @param {string} title @param {string} words @param {number} [share] for a bar */
function line(title, words, share) {
  const filled = element("span");
  filled.style.width = `${Math.min(share ?? 0, 1) * 100}%`;
  const bar = share === undefined ? element("span") : element("div", "bar thin", filled);
  return [element("span", "faint", title), bar, element("span", "", words)];
}

/** @param {string} title @param {number | undefined} value @param {Unit} unit @param {number} [limit] */
function figure(title, value, unit, limit) {
  if (value === undefined) return [];
  if (limit) return line(title, `${quantity(value, unit)} of ${quantity(limit, unit)}`, value / limit);
  return line(title, quantity(value, unit), unit === "ratio" ? value : undefined);
}

/** @param {LiveServer} server @param {string[]} gpus their labels @param {Trouble[]} troubles */
export function serverTile(server, gpus, troubles) {
  const { generated_tokens_per_second: tokens, cost_per_million_tokens: cost } = server;
  const figures = [
    ...figure("Requests running", server.running_requests, "count", server.request_limit),
    ...figure("Requests waiting", server.waiting_requests, "count"),
    ...figure("KV cache used", server.kv_cache_ratio, "ratio"),
    ...figure("Time to first token", server.first_token_seconds, "seconds"),
    ...figure("Time between tokens", server.token_gap_seconds, "seconds"),
    ...figure(
      tokens === undefined ? "Requests finished" : "Tokens generated",
      tokens ?? server.requests_per_second,
      "per_second",
    ),
    ...figure("Model on the CPU", server.offloaded_ratio || undefined, "ratio"),
    ...figure("Bandwidth (MBU)", server.mbu_ratio, "ratio"),
    ...(cost === undefined ? [] : line("Cost per 1M tokens", money(cost, server.currency ?? ""))),
  ];
  const worst = server.is_down
    ? { words: "✖ Not answering", tone: "critical", isProblem: true }
    : worstOf(troubles, server.id);
  const about = [gpus.join(", "), server.settings.model].filter(Boolean).join(" · ");
  return tile(
    { id: server.id, kind: "server", title: server.label, about, worst },
    element("div", "gauges", ...figures),
  );
}
