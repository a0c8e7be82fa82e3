/** @import { Flame, FlameFrame, FlameNode } from "../types.js" */

// A job's stacks as a tree, with nothing of the page.

/**
 * Real stacks are mostly wrappers. Of a library's frames, this keeps the one that the user's code calls, those at which
 * another activity begins, and the innermost.
 * @param {FlameFrame[]} frames
 */
function mainFrames(frames) {
  /** @type {string | undefined} */
  let activity;
  return frames.filter(({ own, begins }, i) => {
    const isNew = begins !== undefined && begins !== activity;
    activity = begins ?? activity;
    return own || isNew || i === 0 || frames[i - 1].own || i === frames.length - 1;
  });
}

/** @param {FlameFrame | string} what @param {FlameNode} [parent] @returns {FlameNode} */
function newNode(what, parent) {
  const [name, frame] = typeof what === "string" ? [what, undefined] : [what.function, what];
  return { name, frame, parent, seconds: 0, activities: new Map(), children: new Map() };
}

/** @param {Flame} flame @param {boolean} allFrames */
export function treeOf({ frames, stacks }, allFrames) {
  const root = newNode("all idle time");
  for (const stack of stacks) {
    const whole = stack.frames.map((position) => frames[position]);
    // The collector has no frame, and the line that set it off is not to blame.
    const label = stack.label ?? (stack.activity === "gc" ? "garbage collection" : undefined);
    const path = [stack.thread, ...(allFrames ? whole : mainFrames(whole)), ...(label ? [label] : [])];
    let node = root;
    for (let depth = 0; ; ++depth) {
      node.seconds += stack.seconds;
      node.activities.set(stack.activity, (node.activities.get(stack.activity) ?? 0) + stack.seconds);
      if (depth === path.length) break;
      const child = node.children.get(path[depth]) ?? newNode(path[depth], node);
      node.children.set(path[depth], child);
      node = child;
    }
  }
  return root;
}

/** The largest first. @param {FlameNode} node */
export function childrenOf(node) {
  return [...node.children.values()].sort((a, b) => b.seconds - a.seconds);
}

/** Pairs of an activity and its seconds, the largest first. @param {FlameNode} node */
export function activitiesOf(node) {
  return [...node.activities].sort((a, b) => b[1] - a[1]);
}

/** From the root to it. @param {FlameNode} node @returns {FlameNode[]} */
export function pathTo(node) {
  return node.parent ? [...pathTo(node.parent), node] : [node];
}
