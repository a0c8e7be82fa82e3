// Updates a part of the page in place. What has not changed is not touched, so the selection, the focus, open details
// and the scroll position survive. Listeners are not copied, so it suits only elements that have none.

/** Siblings that come and go need a `data-key`; the rest are matched in order. @param {Node} node */
function keyOf(node) {
  return node instanceof HTMLElement ? `${node.tagName} ${node.dataset.key ?? ""}` : node.nodeName;
}

/** @template {HTMLElement} Made @param {string} key @param {Made} made */
export function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

/**
 * Only the part that differs is replaced, since a selection's ends inside it are lost.
 * @param {Text} node @param {string} text
 */
function patchText(node, text) {
  const { data } = node;
  if (data === text) return;
  const shortest = Math.min(data.length, text.length);
  let [head, tail] = [0, 0];
  while (head < shortest && data[head] === text[head]) head += 1;
  while (head + tail < shortest && data.at(-1 - tail) === text.at(-1 - tail)) tail += 1;
  node.replaceData(head, data.length - head - tail, text.slice(head, text.length - tail));
}

/** @param {Element} old @param {Element} fresh */
function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
}

/** Makes the children of `parent` look like `children`. @param {Node} parent @param {Node[]} children */
export function patch(parent, children) {
  const unmatched = [...parent.childNodes];
  const matches = children.map((fresh) => {
    const position = unmatched.findIndex((old) => keyOf(old) === keyOf(fresh));
    return position < 0 ? undefined : unmatched.splice(position, 1)[0];
  });
  for (const gone of unmatched) gone.remove();
  children.forEach((fresh, position) => {
    const old = matches[position];
    const occupant = parent.childNodes[position] ?? null;
    if (old !== occupant) parent.insertBefore(old ?? fresh, occupant);
    if (old instanceof Text) patchText(old, /** @type {Text} */ (fresh).data);
    if (!(old instanceof Element)) return;
    patchAttributes(old, /** @type {Element} */ (fresh));
    patch(old, [...fresh.childNodes]);
  });
}
