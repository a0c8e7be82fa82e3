// Charts cannot be patched, so their part of the page is built again. This carries the reader's place across.

const PLACES = "section, figure, details, summary, button, a, input, select, [tabindex], .table, .chips, .flame-rows";

/**
 * Names that the same elements will have when they are built again: their section, their kind and their label.
 * @param {HTMLElement} root
 */
function placesIn(root) {
  /** @type {Map<string, HTMLElement>} */
  const places = new Map();
  for (const place of /** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(PLACES))) {
    const titles = ["section", "figure"].map((tag) => {
      const around = place.closest(tag);
      return root.contains(around) ? around?.querySelector(":scope > h2, figcaption h3")?.textContent : "";
    });
    const label = place.matches("button") ? place.textContent : place.classList[0];
    let name = [...titles, place.tagName, label].join("/");
    while (places.has(name)) name += "+";
    places.set(name, place);
  }
  return places;
}

/**
 * Empties `root` and calls `fill`. Keeps the focus, open details, and what is scrolled into view.
 * @param {HTMLElement} root @param {() => void} fill
 */
export function redraw(root, fill) {
  const hadFocus = root.contains(document.activeElement);
  const before = [...placesIn(root)].map(([name, place]) => ({
    name,
    isFocused: place === document.activeElement,
    isInUse: place.matches("figure:hover, figure:focus-within"),
    isOpen: place.hasAttribute("open"),
    scroll: { left: place.scrollLeft, top: place.scrollTop },
    top: place.matches("section, figure") ? place.getBoundingClientRect().top : NaN,
  }));
  const isScrolledInto = root.getBoundingClientRect().top < 0;
  const scrolled = scrollY;
  // The browser would scroll if the page were shorter for a moment, or if it followed a chart that has no height yet.
  Object.assign(root.style, { minHeight: `${root.offsetHeight}px`, overflowAnchor: "none" });
  root.replaceChildren();
  fill();

  const places = placesIn(root);
  const kept = before.flatMap((was) => {
    const place = places.get(was.name);
    return place ? [{ ...was, place }] : [];
  });
  for (const { place, isOpen, isFocused, scroll } of kept) {
    if (place instanceof HTMLDetailsElement) place.open = isOpen;
    if (scroll.left || scroll.top) place.scrollTo(scroll);
    if (isFocused) place.focus({ preventScroll: true });
  }
  // Its control is gone or disabled. Tab then goes on from here, and not from the top of the page.
  if (hadFocus && !root.contains(document.activeElement)) root.focus({ preventScroll: true });

  // The charts get their height only after this call. The findings above them may have changed in number.
  requestAnimationFrame(() => {
    const isStill = scrollY === scrolled;
    root.style.minHeight = "";
    const nearest = kept.filter(({ top }) => !isNaN(top)).sort((a, b) => Math.abs(a.top) - Math.abs(b.top));
    const anchor = nearest.find(({ isInUse, top }) => isInUse && Math.abs(top) < innerHeight) ?? nearest[0];
    if (isScrolledInto && isStill && anchor) scrollBy(0, anchor.place.getBoundingClientRect().top - anchor.top);
    root.style.overflowAnchor = "";
  });
}
