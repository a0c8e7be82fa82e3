/** @import { LiveAlert, LiveFinding, LiveGpu, LiveJob, Present, TileFlag, Trouble } from "../types.js" */
import { element } from "./dom.js";
import { clockTime } from "./notice.js";
import { keyed } from "./patch.js";
import { whereLines } from "./where.js";

// The alerts and the findings that hold now, as one list, on the page of `serve`.

const MOST_JOBS_SHOWN = 3;

/** The worst first. Each has a sign and a word, so that colour is never the only difference. */
const SEVERITIES = [
  { name: "critical", tone: "critical", sign: "✖", word: "Critical" },
  { name: "warning", tone: "warning", sign: "▲", word: "Warning" },
  { name: "info", tone: "strong", sign: "●", word: "Note" },
];

/** @param {{ severity: string }} trouble */
const rankOf = ({ severity }) => SEVERITIES.findIndex(({ name }) => name === severity);

/** @param {Trouble} trouble */
export const isProblem = ({ severity, alert }) => severity !== "info" || alert !== undefined;

/** @param {Trouble} trouble */
export const toneOf = (trouble) => SEVERITIES[rankOf(trouble)].tone;

/** @param {LiveGpu} gpu */
export const gpuLabel = ({ index, instance }) => `GPU ${index ?? "?"}${instance === undefined ? "" : `.${instance}`}`;

/** @param {LiveAlert} alert @param {LiveFinding} finding */
function tells(alert, finding) {
  const isSameKind = alert.name === finding.id && alert.facts.server_id === finding.facts.server_id;
  return isSameKind && finding.gpus.every((id) => alert.gpus.includes(id));
}

/**
 * One process for each job; or only the one that the finding blames.
 * @param {LiveGpu[]} gpus @param {number} [blamed]
 */
function jobsOn(gpus, blamed) {
  const jobs = gpus
    .flatMap(({ processes }) => {
      const named = processes.filter(({ pid }) => pid === blamed);
      return named.length > 0 ? named : processes;
    })
    .map(({ pid, user, owner, command }) => ({ pid, user, command, owner: owner?.label ?? null }))
    .sort((a, b) => Number(b.pid === blamed) - Number(a.pid === blamed));
  const nameOf = (/** @type {LiveJob} */ job) => `${job.user} ${job.owner ?? job.command}`;
  return jobs.filter((job, i) => jobs.findIndex((other) => nameOf(other) === nameOf(job)) === i);
}

/**
 * A finding that has raised an alert is listed once, in its present words.
 * The order does not depend on the figures, so that lines keep their places.
 * @param {Present} present @param {LiveGpu[]} gpus @returns {Trouble[]}
 */
export function troublesOf({ alerts, findings, servers = [] }, gpus) {
  /** @type {(name: string, told: LiveAlert | LiveFinding, finding?: LiveFinding, alert?: LiveAlert) => Trouble} */
  const troubleOf = (name, { severity, gpus: ids, facts, summary }, finding, alert) => {
    const own = gpus.filter(({ id }) => ids.includes(id));
    const running = jobsOn(own, facts.pid);
    // Someone who may not see another user's past commands may still see those that run now.
    const jobs = alert?.jobs.map((job) => (job.command ? job : (running.find(({ pid }) => pid === job.pid) ?? job)));
    const server = servers.find(({ id }) => id === facts.server_id);
    const place = [alert?.gpus_label ?? own.map(gpuLabel).join(", "), server?.label].filter(Boolean).join(" · ");
    return {
      name,
      severity,
      alert,
      finding,
      place,
      gpus: ids,
      server: facts.server_id,
      // An alert keeps the figures that it fired with, which the tiles may no longer show.
      summary: finding?.summary ?? `When the alert fired: ${summary}`,
      jobs: jobs ?? running,
    };
  };
  const findingOf = (/** @type {LiveAlert} */ alert) => findings.find((finding) => tells(alert, finding));
  const untold = findings.filter((finding) => !alerts.some((alert) => tells(alert, finding)));
  return [
    ...alerts.map((alert) => troubleOf(alert.name, alert, findingOf(alert), alert)),
    ...untold.map((finding) => troubleOf(finding.id, finding, finding)),
  ].sort((a, b) => rankOf(a) - rankOf(b) || `${a.place} ${a.name}`.localeCompare(`${b.place} ${b.name}`));
}

/** "▲ Warning: thermal-throttling" @param {Trouble} trouble @param {string} [name] */
function headline(trouble, name = trouble.name) {
  const { sign, word } = SEVERITIES[rankOf(trouble)];
  return `${sign} ${trouble.finding?.suspected && !trouble.alert ? "Suspected" : word}: ${name}`;
}

/** Its GPU is held up by another GPU's trouble. @param {Trouble} trouble @param {string} id */
export const waitsFor = ({ finding, gpus }, id) => !gpus.includes(id) && finding?.waiting_gpus.includes(id);

/**
 * The most severe first, and among equals the one that loses most time.
 * @param {Trouble[]} troubles @param {string} id of a GPU or a model server
 */
export function troublesAt(troubles, id) {
  const lost = (/** @type {Trouble} */ { finding }) => finding?.seconds_lost ?? 0;
  return troubles
    .filter(
      (each) =>
        each.server === id || each.gpus.includes(id) || each.finding?.odd_gpus.includes(id) || waitsFor(each, id),
    )
    .sort((a, b) => rankOf(a) - rankOf(b) || lost(b) - lost(a));
}

/**
 * It has no figure, since the trouble's own line has those.
 * @param {Trouble[]} troubles @param {string} id of a GPU or a model server @returns {TileFlag | undefined}
 */
export function worstOf(troubles, id) {
  const own = troublesAt(troubles, id);
  if (own.length === 0) return undefined;
  const [worst] = own;
  return {
    words: headline(worst, waitsFor(worst, id) ? `waits for ${worst.place}` : worst.name),
    tone: toneOf(worst),
    isProblem: isProblem(worst),
    more: own.length - 1,
    details: own.map(({ name, summary }) => `${name}: ${summary}`).join("\n"),
  };
}

/** @param {LiveJob} job */
export function jobLabel({ user, owner, pid }) {
  return [user && `user ${user}`, owner, pid !== null && `PID ${pid}`].filter(Boolean).join(" · ");
}

/** @param {Trouble} trouble @param {number} now */
export function troubleLine(trouble, now) {
  const { name, place, summary, jobs, alert, finding } = trouble;
  const jobLines = jobs
    .slice(0, MOST_JOBS_SHOWN)
    .map((job) =>
      element(
        "small",
        "job",
        `Job: ${jobLabel(job)}`,
        job.command ? " · " : "",
        element("code", "", job.command ?? ""),
      ),
    );
  const more = jobs.length - jobLines.length;
  const spots = whereLines(finding?.where);
  const line = element(
    "p",
    `card trouble ${toneOf(trouble)}${alert ? " alert" : ""}`,
    element("b", "", [headline(trouble), place].filter(Boolean).join(" · ")),
    ` ${summary} `,
    alert && keyed("alert", element("span", "fired", `Alert since ${clockTime(alert.start, now)}`)),
    keyed("jobs", element("span", "", ...jobLines, more > 0 && element("small", "", `and ${more} more`))),
    spots && keyed("where", element("small", "spots", element("span", "", "Where:"), spots)),
    finding?.advice[0] && element("small", "advice", `Try: ${finding.advice[0]}`),
  );
  return keyed(`${name} ${place}`, line);
}
