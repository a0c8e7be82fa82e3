/** @import { Cell, Losses, Mark, Run, Share, Verdict } from "../types.js" */
import { button, element, labelledItems, section, swatch } from "./dom.js";
import { STATE_MEANINGS } from "./format.js";
import { toneName } from "./theme.js";
import { whereLines } from "./where.js";

// The words of a run: its verdicts, and where its time and money went.

/**
 * Findings are numbered, so that the charts can refer to them.
 * @param {Run} run
 * @returns {(Mark | undefined)[]} one for each verdict
 */
export function marksOf(run) {
  let number = 0;
  return run.verdicts.map(({ finding, headline }) => finding && { ...finding, number: ++number, tone: headline.tone });
}

/** @param {Mark} mark */
function badge(mark) {
  return element("span", `badge ${mark.tone}`, String(mark.number));
}

/** @typedef {((mark: Mark) => void) | undefined} Reveal shows a finding on the charts, if there are any */

/** All of a verdict but its headline. @param {Verdict} verdict @param {Mark | undefined} mark @param {Reveal} reveal */
function verdictBody({ grade, why, where, advice, worth }, mark, reveal) {
  const entry = (/** @type {string} */ label, /** @type {string[]} */ texts) =>
    texts.some(Boolean)
      ? [element("dt", "", label), element("dd", "", ...texts.map((text) => element("p", "", text)))]
      : [];
  const lines = whereLines(where);
  const places = lines ? [element("dt", "", "Where"), element("dd", "", lines)] : [];
  const entries = [...entry("Why", [why]), ...places, ...entry("Try", advice), ...entry("Impact", [worth])];
  const link = mark && reveal && button("Show on the charts", () => reveal(mark));
  return [
    entries.length > 0 && element("dl", "", ...entries),
    mark && element("p", "grade", element("span", "", element("code", "", mark.id), ` · ${grade}`), link),
  ];
}

/**
 * Findings with the same id, cause and severity share a card. The first is in full, and the rest open on a click.
 * @param {Run} run @param {Reveal} reveal
 */
export function verdictCards(run, reveal) {
  const marks = marksOf(run);
  /** @type {Map<string | number, number[]>} */
  const groups = new Map();
  marks.forEach((mark, i) => {
    const kind = mark ? `${mark.id} ${mark.cause} ${mark.tone}` : i;
    groups.set(kind, [...(groups.get(kind) ?? []), i]);
  });
  /** @param {number} i @param {"h2" | "summary"} tag */
  const partsOf = (i, tag) => {
    const [verdict, mark] = [run.verdicts[i], marks[i]];
    return [element(tag, "", mark && badge(mark), verdict.headline.text), ...verdictBody(verdict, mark, reveal)];
  };
  return [...groups.values()].map(([first, ...rest]) => {
    const title = element("h3", "", `${rest.length} more ${rest.length > 1 ? "findings" : "finding"} of this kind`);
    const others = rest.map((i) => element("details", "", ...partsOf(i, "summary")));
    const alike = rest.length > 0 && element("div", "alike", title, ...others);
    return element("article", `card verdict ${run.verdicts[first].headline.tone}`, ...partsOf(first, "h2"), alike);
  });
}

/** @param {number} share @param {string} colour */
function barPart(share, colour) {
  const part = element("span");
  part.style.width = `${Math.min(share, 1) * 100}%`;
  part.style.background = colour;
  return part;
}

/** @param {HTMLElement} label @param {Share} part */
function shareRow(label, { percent, time, cost }) {
  const amounts = [element("span", "faint", time), cost && element("b", "", cost), element("b", "", percent)];
  return element("div", "share", label, ...amounts);
}

/** @param {Share[]} states */
function statesCard(states) {
  const sorted = [...states].sort((a, b) => b.share - a.share);
  const bar = element("div", "bar", ...sorted.map(({ share, name }) => barPart(share, `var(--${name})`)));
  const rows = sorted.map((part) => {
    const meaning = element("small", "", STATE_MEANINGS[part.name]);
    return shareRow(element("span", "", swatch(`var(--${part.name})`), part.name, meaning), part);
  });
  return element("div", "card states", element("h3", "", "GPU time by state"), bar, ...rows);
}

const MOST_BADGES = 6;

/** @param {Losses} losses @param {Mark[]} marks */
function lossesCard({ kinds, total }, marks) {
  const rows = kinds.flatMap((part) => {
    const own = marks.filter(({ id }) => id === part.name);
    const badges = [...own.slice(0, MOST_BADGES).map(badge), own.length > MOST_BADGES && "… "];
    const colour = `var(--${own.length > 0 ? toneName(own[0]) : "info"})`;
    const label = element("span", "", ...badges, part.name);
    return [shareRow(label, part), element("div", "bar thin", barPart(part.share, colour))];
  });
  const sum = kinds.length > 1 && shareRow(element("b", "", total.name), total);
  const whole = total.cost ? "the total cost" : "all GPU time";
  const hint = element(
    "p",
    "meaning",
    `A fix would save at most this much, summed over the GPUs. Percentages are of ${whole}.`,
  );
  return element("div", "card losses", element("h3", "", "GPU time lost, by finding"), ...rows, sum, hint);
}

const LINES_BEFORE_FOLD = 3;

/**
 * A row with no label goes on from the row before, as the owners do. A long run of them is folded.
 * @param {Cell[][]} rows
 */
function totalsCard(rows) {
  /** @type {Cell[][][]} */
  const groups = [];
  for (const row of rows) {
    if (row[0].text || groups.length === 0) groups.push([row]);
    else groups[groups.length - 1].push(row);
  }
  const entries = groups.flatMap((group) => {
    if (group.length <= LINES_BEFORE_FOLD + 1) return labelledItems(group);
    const lines = group.slice(LINES_BEFORE_FOLD).map(([, { tone, text }]) => element("p", tone, text));
    const rest = element("details", "", element("summary", "", "The rest of the list"), ...lines);
    return [...labelledItems(group.slice(0, LINES_BEFORE_FOLD)), element("dt"), element("dd", "", rest)];
  });
  return element("div", "card totals", element("dl", "", ...entries));
}

/** @param {Run} run */
export function whereItWent(run) {
  const cards = [
    run.states.length > 0 && statesCard(run.states),
    run.losses &&
      lossesCard(
        run.losses,
        marksOf(run).filter((mark) => mark !== undefined),
      ),
    run.totals.length > 0 && totalsCard(run.totals),
  ];
  if (!cards.some(Boolean)) return undefined;
  const priced = run.totals.some(([label]) => label.text === "Cost");
  const title = run.history ? `Where the time ${priced ? "and money " : ""}went` : "Readings in this snapshot";
  return section(title, element("div", "pair", ...cards));
}
