/** @import { TileFlag } from "../types.js" */
import { element } from "./dom.js";
import { keyed } from "./patch.js";

// The frame that the tiles of GPUs and of model servers share.

/**
 * It has a head and a body. In a row of tiles the bodies start level, however the heads' words wrap.
 * @param {{ id: string, kind: string, title: string, about: string, worst?: TileFlag, state?: HTMLElement }} head
 * @param {...(HTMLElement | false)} body
 */
export function tile({ id, kind, title, about, worst, state }, ...body) {
  const flagOf = (/** @type {string} */ words) =>
    Object.assign(element("b", "flag", words), { title: worst?.details ?? "" });
  const head = element(
    "div",
    "",
    element("div", "tile-top", element("h3", "", title), worst && flagOf(worst.words)),
    element(
      "div",
      "tile-top",
      element("p", "meaning", about),
      worst?.more ? flagOf(`and ${worst.more} more`) : undefined,
    ),
    state,
  );
  const tone = `${worst?.tone ?? ""} ${worst?.isProblem ? "troubled" : ""}`;
  return keyed(id, element("article", `card tile ${kind} ${tone}`, head, element("div", "", ...body)));
}
