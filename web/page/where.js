/** @import { HotSpot } from "../types.js" */
import { element } from "./dom.js";
import { ACTIVITY_PHRASES, quantity } from "./format.js";

// A finding's lines of code, in a report and on the page of `serve`.

/** "train.py:24", or "torch/serialization.py:628" for a library's. @param {string} file @param {number | null} line */
function placeOf(file, line) {
  const name = file.replace(file.includes("-packages/") ? /^.*-packages\// : /^.*\//, "");
  return line ? `${name}:${line}` : name;
}

/** @param {HotSpot} spot */
function whatOf({ function: name, file, line, source, activity }) {
  if (!file && !name) return [activity === "own-code" ? "running Python" : ACTIVITY_PHRASES[activity]];
  const place = element("code", "place", placeOf(file ?? "", line));
  place.title = file ?? "";
  return [place, element("code", "", name ?? ""), source ? element("code", "source", source) : undefined];
}

/** @param {HotSpot} spot */
function spotLine(spot) {
  const thread = { main: "", worker: "loader workers", other: "other threads" }[spot.thread];
  const whose = [spot.rank === null ? "" : `rank ${spot.rank}`, thread].filter(Boolean).join(", ");
  const words = spot.file || spot.function ? " of the time in" : " of the time";
  const share = element("span", "", element("b", "", quantity(spot.share, "ratio")), words);
  return element("span", "spot", share, ...whatOf(spot), whose && element("span", "faint", whose));
}

/** @param {HotSpot[] | undefined} where */
export function whereLines(where) {
  return where?.length ? element("span", "where", ...where.map(spotLine)) : undefined;
}
