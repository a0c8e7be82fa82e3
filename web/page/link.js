/** @import { Lane, Link } from "../types.js" */
/** @import { View } from "./view.js" */

// The zoom and the chosen GPUs, kept after the "#" of the page's address, so that a copied link shows the same.

/** A drag changes the view many times a second, and browsers limit how often the address may change. */
export const SETTLE_MS = 250;

export const addressParameters = () => new URLSearchParams(location.hash.slice(1));

/** @param {URLSearchParams} parameters */
export function replaceAddress(parameters) {
  const address = new URL(location.href);
  address.hash = String(parameters);
  try {
    history.replaceState(null, "", address);
  } catch {
    // A browser may refuse it in a sandboxed frame, as in a notebook.
  }
}

/** @returns {Link} */
export function readLink() {
  const given = addressParameters();
  const [from, to] = ["from", "to"].map((name) => parseFloat(given.get(name) ?? ""));
  return { zoom: from < to && isFinite(to - from) ? { from, to } : undefined, gpus: given.getAll("gpu") };
}

/** The address's other parameters stay. @param {Link} link */
export function writeLink({ zoom, gpus }) {
  const parameters = addressParameters();
  for (const name of ["from", "to", "gpu"]) parameters.delete(name);
  for (const [name, seconds] of Object.entries(zoom ?? {})) parameters.set(name, String(Number(seconds.toFixed(3))));
  for (const gpu of gpus) parameters.append("gpu", gpu);
  replaceAddress(parameters);
}

/** Not its position, which differs between two ranges of time. @param {Lane} lane */
const nameOf = ({ label }) => label.replace(/^GPU /, "");

/** @param {View} view @param {Lane[]} lanes @returns {Link} */
export function linkOf(view, lanes) {
  const { start } = view.clock;
  return {
    zoom: view.isZoomed ? { from: start + view.from, to: start + view.to } : undefined,
    gpus: lanes.filter((_, gpu) => view.chosenGpus.has(gpu)).map(nameOf),
  };
}

/** As much of it as the view has readings for. @param {View} view @param {Lane[]} lanes @param {Link} link */
export function showLink(view, lanes, { zoom, gpus }) {
  const { start } = view.clock;
  view.chosenGpus = new Set(lanes.flatMap((lane, gpu) => (gpus.includes(nameOf(lane)) ? [gpu] : [])));
  if (zoom) view.showWithin(zoom.from - start, zoom.to - start);
  else if (view.chosenGpus.size > 0) view.changed();
}

/**
 * Shows what the address says in a new view, and from then on keeps the address up to date.
 * @param {View} view @param {Lane[]} lanes @param {AbortSignal} signal
 */
export function keepInAddress(view, lanes, signal) {
  showLink(view, lanes, readLink());
  let timer = 0;
  view.listeners.push(() => {
    clearTimeout(timer);
    timer = setTimeout(() => signal.aborted || writeLink(linkOf(view, lanes)), SETTLE_MS);
  });
}
