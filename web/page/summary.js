/** @import { Mark, Run, Share, Verdict } from "../types.js" */
import { button, element, labelledList, section, swatch } from "./dom.js";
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

/** @param {Verdict} verdict @param {Mark | undefined} mark @param {((mark: Mark) => void) | undefined} reveal */
export function verdictCard({ headline, grade, why, where, advice, worth }, mark, reveal) {
  const card = element(
    "article",
    `card verdict ${headline.tone}`,
    element("h2", "", mark && badge(mark), headline.text),
  );
  const entry = (/** @type {string} */ label, /** @type {string[]} */ texts) =>
    texts.some(Boolean)
      ? [element("dt", "", label), element("dd", "", ...texts.map((text) => element("p", "", text)))]
      : [];
  const lines = whereLines(where);
  const places = lines ? [element("dt", "", "Where"), element("dd", "", lines)] : [];
  const entries = [...entry("Why", [why]), ...places, ...entry("Try", advice), ...entry("Worth", [worth])];
  if (entries.length > 0) card.append(element("dl", "", ...entries));
  if (!mark) return card;
  const link = reveal && button("Show on the charts", () => reveal(mark));
  card.append(element("p", "grade", element("span", "", element("code", "", mark.id), ` · ${grade}`), link));
  return card;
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
  return element("div", "card", element("h3", "", "GPU time by state"), bar, ...rows);
}

/** @param {Run} run */
function lossesCard(run) {
  const marks = marksOf(run);
  const rows = run.losses.flatMap(({ verdict, part }) => {
    const mark = /** @type {Mark} */ (marks[verdict]);
    const colour = `var(--${toneName(mark)})`;
    const label = element("span", "", badge(mark), part.name);
    return [shareRow(label, part), element("div", "bar thin", barPart(part.share, colour))];
  });
  const hint = element("p", "meaning", "The most that a cure could win back, as a share of all GPU time.");
  return element("div", "card", element("h3", "", "At stake, by finding"), ...rows, hint);
}

/** @param {Run} run */
export function whereItWent(run) {
  const cards = [
    run.states.length > 0 && statesCard(run.states),
    run.losses.length > 0 && lossesCard(run),
    run.totals.length > 0 && element("div", "card totals", labelledList(run.totals)),
  ];
  if (!cards.some(Boolean)) return undefined;
  const priced = run.totals.some(([label]) => label.text === "Cost");
  const title = run.history ? `Where the time ${priced ? "and money " : ""}went` : "At that moment";
  return section(title, element("div", "pair", ...cards));
}
