/** @import { Cell, Table, TitledTable } from "../types.js" */

/** @typedef {Node | string | false | undefined} Child */

/**
 * The one way in which text gets onto the page: as text nodes, so it is never parsed.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} [className]
 * @param {...Child} children
 */
export function element(tag, className = "", ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  for (const child of children) if (child) made.append(child);
  return made;
}

/** @param {string} label @param {() => void} act @param {string} [title] */
export function button(label, act, title) {
  const made = element("button", "", label);
  made.type = "button";
  if (title) made.title = made.ariaLabel = title;
  made.addEventListener("click", act);
  return made;
}

/** @param {string} title @param {...Child} children */
export function section(title, ...children) {
  return element("section", "", element("h2", "", title), ...children);
}

/** @param {string} colour any CSS colour */
export function swatch(colour) {
  const made = element("span", "swatch");
  made.style.background = colour;
  return made;
}

/** Rows of a label and its text, for a `dl`. @param {Cell[][]} rows */
export function labelledItems(rows) {
  return rows.flatMap(([label, body]) => [element("dt", "", label.text), element("dd", body.tone, body.text)]);
}

/** @param {Cell[][]} rows */
export const labelledList = (rows) => element("dl", "", ...labelledItems(rows));

/** On a phone, each row of a wide table becomes a list, with the titles from `data-title`. @param {Table} table */
export function tableOf({ header, rows }) {
  const titles = header.map((title) => element("th", "", title));
  const cellOf = (/** @type {Cell} */ cell, /** @type {number} */ column) => {
    const made = element("td", cell.tone, cell.text);
    made.dataset.title = header[column];
    return made;
  };
  const head = element("thead", "", element("tr", "", ...titles));
  const body = element("tbody", "", ...rows.map((row) => element("tr", "", ...row.map(cellOf))));
  return element("div", "card table", element("table", header.length > 5 ? "wide" : "", head, body));
}

/** @param {TitledTable} titled */
export function titledSection({ title, table, caption }) {
  return section(title, caption && element("p", "hint", caption), table.rows.length > 0 ? tableOf(table) : "");
}
