/** @import { Flame, FlameNode, Flames } from "../types.js" */
import { button, element, section, swatch } from "./dom.js";
import { activitiesOf, childrenOf, pathTo, treeOf } from "./flame_tree.js";
import { ACTIVITY_PHRASES, duration, quantity } from "./format.js";

// Flame graphs of the time in which the GPU was idle. They grow downwards, as a traceback does.

const NARROWEST = 0.004; // of the width; zooming shows the rest
const NARROWEST_LABELLED = 0.02;
const ONE_ACTIVITY = 0.8; // of a frame's time; with less it is grey

const colourOf = (/** @type {string} */ activity) => `var(--doing-${activity})`;

class FlameGraph {
  #rows = element("div", "flame-rows");
  #readout = element("div", "flame-readout");
  #reset = button("Reset zoom", () => this.#zoom(this.#root, true));
  /** What is drawn, row by row from the left. @type {FlameNode[][]} */
  #layout = [];
  /** @type {Map<FlameNode, HTMLElement>} */
  #boxes = new Map();
  #root;
  /** The one box that Tab stops at. */
  #current;

  /** @param {Flame} flame */
  constructor(flame) {
    this.#root = this.#current = treeOf(flame, false);
    const all = button("All library frames", () => {
      all.ariaPressed = String(all.ariaPressed !== "true");
      this.#root = treeOf(flame, all.ariaPressed === "true");
      this.#zoom(this.#root, false);
    });
    all.ariaPressed = "false";
    const key = activitiesOf(this.#root)
      .filter(([, seconds]) => seconds >= this.#root.seconds / 1000)
      .map(([activity, seconds]) =>
        element("span", "", swatch(colourOf(activity)), `${ACTIVITY_PHRASES[activity]} ${this.#share(seconds)}`),
      );
    this.#rows.role = "group";
    this.#rows.ariaLabel = `Flame graph of ${flame.title}`;
    this.#rows.addEventListener("keydown", (event) => this.#press(event));
    this.#rows.addEventListener("mouseleave", () => this.#describe(this.#current));
    this.place = element(
      "figure",
      "card flame",
      element("figcaption", "", element("h3", "", flame.title), element("span", "buttons", all, this.#reset)),
      element("p", "meaning", flame.meaning),
      element("p", "key", ...key),
      this.#rows,
      this.#readout,
    );
    this.#zoom(this.#root, false);
  }

  /** @param {number} seconds */
  #share(seconds) {
    return quantity(seconds / this.#root.seconds, "ratio");
  }

  /** Its callers stay above it, to click on. @param {FlameNode} target @param {boolean} focus */
  #zoom(target, focus) {
    this.#layout = [];
    this.#boxes.clear();
    const path = pathTo(target);
    path.slice(0, -1).forEach((caller, row) => this.#addBox(caller, row, 0, 1).classList.add("caller"));
    this.#addTree(target, path.length - 1, 0, target.seconds);
    const boxesOf = (/** @type {FlameNode[]} */ row) => row.map((node) => this.#boxes.get(node));
    this.#rows.replaceChildren(...this.#layout.map((row) => element("div", "", ...boxesOf(row))));
    this.#reset.disabled = target === this.#root;
    this.place.classList.toggle("zoomed", target !== this.#root);
    this.#choose(target === this.#root && !focus ? this.#likeliest() : target);
    if (focus) this.#boxes.get(target)?.focus();
  }

  /** The innermost of the user's frames on the widest path. */
  #likeliest() {
    let found = this.#root;
    for (let node = found; this.#boxes.has(node); [node] = childrenOf(node)) if (node.frame?.own) found = node;
    return found;
  }

  /** @param {FlameNode} node @param {number} row @param {number} left @param {number} whole seconds across */
  #addTree(node, row, left, whole) {
    this.#addBox(node, row, left, node.seconds / whole);
    for (const child of childrenOf(node)) {
      if (child.seconds / whole < NARROWEST) break;
      this.#addTree(child, row + 1, left, whole);
      left += child.seconds / whole;
    }
  }

  /** @param {FlameNode} node @param {number} row @param {number} left @param {number} width */
  #addBox(node, row, left, width) {
    const { name, frame, seconds } = node;
    const box = button(name, () => this.#zoom(node, true));
    if (frame) box.append(element("span", "", ` ${frame.place}`));
    box.className = frame?.own ? "own" : "";
    box.tabIndex = -1;
    box.ariaLabel = `${box.textContent}, ${duration(seconds)}, ${this.#share(seconds)}`;
    if (width < NARROWEST_LABELLED) box.replaceChildren();
    box.style.left = `${left * 100}%`;
    box.style.width = `${width * 100}%`;
    const [[activity, most]] = activitiesOf(node);
    if (most >= ONE_ACTIVITY * seconds) box.style.setProperty("--doing", colourOf(activity));
    box.addEventListener("mouseenter", () => this.#describe(node));
    box.addEventListener("focus", () => this.#choose(node));
    (this.#layout[row] ??= []).push(node);
    this.#boxes.set(node, box);
    return box;
  }

  /** @param {FlameNode} node */
  #choose(node) {
    this.#boxes.get(this.#current)?.setAttribute("tabindex", "-1");
    this.#boxes.get((this.#current = node))?.setAttribute("tabindex", "0");
    this.#describe(node);
  }

  /** @param {FlameNode} node */
  #describe(node) {
    const { name, frame, seconds } = node;
    const place = frame?.file ? [frame.file, frame.line].filter(Boolean).join(":") : frame?.place;
    const doing = activitiesOf(node).filter(([, part]) => part >= seconds / 10);
    const amounts = [duration(seconds), `${this.#share(seconds)} of the idle time`];
    this.#readout.replaceChildren(
      element("p", "", element("b", "", name), place && element("code", "", place)),
      element("p", "faint", [...amounts, doing.map(([activity]) => ACTIVITY_PHRASES[activity]).join(", ")].join(" · ")),
      element("p", "", element("code", "source", frame?.source)),
    );
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    if (event.altKey || event.ctrlKey || event.metaKey) return;
    const node = this.#current;
    const row = this.#layout[pathTo(node).length - 1];
    /** @type {Record<string, FlameNode | undefined>} */
    const neighbours = {
      ArrowUp: node.parent,
      ArrowDown: childrenOf(node).find((child) => this.#boxes.has(child)),
      ArrowLeft: row[row.indexOf(node) - 1],
      ArrowRight: row[row.indexOf(node) + 1],
    };
    if (event.key === "Escape") this.#zoom(this.#root, true);
    else if (event.key in neighbours) this.#boxes.get(neighbours[event.key] ?? node)?.focus();
    else return;
    event.preventDefault();
  }
}

/** @param {Flames} flames */
export function flameSection({ graphs, complete }) {
  const hint = element(
    "p",
    "hint",
    "Each box is a line of Python, below the line that called it. A wider box means more GPU idle time. ",
    "Your own code is bold. ",
    "Click a box to zoom.",
    element("span", "for-mouse", " The arrow keys move, Enter zooms, and Esc resets."),
    !complete && " Only the jobs with the most idle time are shown.",
  );
  const figures = graphs.map((flame) => new FlameGraph(flame).place);
  return section("What Python did while the GPU was idle", hint, ...figures);
}
