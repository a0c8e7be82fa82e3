/** @import { Present, Trouble } from "../types.js" */
import { element } from "./dom.js";
import { gpuTile } from "./gpu_tile.js";
import { keyed } from "./patch.js";
import { serverTile } from "./server_tile.js";
import { gpuLabel, isProblem, troubleLine, troublesOf } from "./troubles.js";

// The present moment, on the page of `serve`: the problems, then the tiles, then what can wait.

const GPU_LABELS = {
  Utilization: "The share of the time in which a kernel ran. One small kernel is enough for 100%.",
  "SM activity": "The share of the streaming multiprocessors (SMs, the GPU's compute units) that had work.",
  "Tensor cores": "The share of the time in which the tensor cores, which multiply matrices, were working.",
  "Memory used": "The GPU memory that is allocated, including what a framework keeps in its cache.",
  Power: "What the GPU draws, and its power limit.",
  Clock: "The speed of the SMs, and its maximum. A low clock is normal on an idle GPU, but slows a busy one.",
};

const SERVER_LABELS = {
  "KV cache used": "How full the server's key-value (KV) cache is. When it is full, new requests must wait.",
  "Bandwidth (MBU)": "Model bandwidth utilization: the share of the peak memory bandwidth that generation uses.",
};

/** @param {string} key @param {string} summary @param {...(HTMLElement | false)} children */
function folded(key, summary, ...children) {
  return keyed(key, element("details", "folded", element("summary", "", summary), ...children));
}

/**
 * Problems speak for themselves, and "No problem found" would contradict an alert.
 * @param {Present} present @param {Trouble[]} problems
 */
function verdictLines({ verdict, summary }, problems) {
  if (!summary || (problems.length > 0 && verdict !== "inconclusive")) return [];
  return [keyed("verdict", element("p", `card now ${verdict === "healthy" ? "good" : "strong"}`, summary))];
}

/** @param {Present} present @param {Trouble[]} notes */
function foldedNotes({ verdict, unchecked = [], time }, notes) {
  const skipped = verdict === "idle" ? [] : unchecked.map(({ id }) => id);
  const names = [...new Set(notes.map(({ name }) => name))].join(", ");
  const count = `${notes.length} ${notes.length === 1 ? "note" : "notes"}`;
  const why = `These checks need readings that gpuwhy does not have, or more time: ${skipped.join(", ")}.`;
  return [
    notes.length > 0 && folded("notes", `${count}: ${names}`, ...notes.map((note) => troubleLine(note, time))),
    skipped.length > 0 && folded("unchecked", "What was not checked", element("p", "", why)),
  ].filter((part) => part !== false);
}

/** @param {boolean} hasServers */
function legend(hasServers) {
  const labels = Object.entries({ ...GPU_LABELS, ...(hasServers && SERVER_LABELS) });
  const entries = labels.flatMap(([label, meaning]) => [element("dt", "", label), element("dd", "", meaning)]);
  return folded("legend", "What the labels mean", element("dl", "", ...entries));
}

/** For `patch`. @param {Present} present */
export function presentParts(present) {
  const { gpus: boards, servers = [], time } = present;
  const gpus = boards.flatMap((gpu) => [gpu, ...(gpu.instances ?? [])]);
  const troubles = troublesOf(present, gpus);
  const problems = troubles.filter(isProblem);
  const notes = troubles.filter((trouble) => !isProblem(trouble));
  const labelsOf = (/** @type {string[]} */ ids) => gpus.filter((gpu) => ids.includes(gpu.id)).map(gpuLabel);
  const tiles = [
    ...servers.map((server) => serverTile(server, labelsOf(server.gpus), troubles)),
    ...gpus.map((gpu) => gpuTile(gpu, troubles)),
  ];
  const lines = [...problems.map((problem) => troubleLine(problem, time)), ...verdictLines(present, problems)];
  const spans = [
    gpus.length > 0 && "A GPU's tile shows its mean load over the last 3 s.",
    servers.length > 0 && "A server's tile shows its speed over the last 30 s.",
    "Findings cover a longer time, so their figures can differ.",
  ];
  const help = [legend(servers.length > 0), keyed("spans", element("p", "hint", spans.filter(Boolean).join(" ")))];
  return [
    element("div", "troubles", ...lines),
    element("div", "tiles", ...tiles),
    ...foldedNotes(present, notes),
    ...(tiles.length > 0 ? help : []),
  ];
}
