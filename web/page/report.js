/** @import { Report } from "../types.js" */
/** @import { View } from "./view.js" */
import { addComparison, SIDES } from "./comparison.js";
import { button, element } from "./dom.js";
import { addressParameters, keepInAddress, replaceAddress } from "./link.js";
import { addRun } from "./run.js";
import { themeButton } from "./theme.js";

/** @param {string} whose */
export function simulatedNotice(whose) {
  return element("p", "simulated", element("b", "", "SIMULATED"), ` ${whose} readings come from no real GPU.`);
}

/** @param {Report} report */
function simulationBanner({ runs }) {
  if (!runs.some((run) => run.simulated)) return undefined;
  const whose = runs.every((run) => run.simulated) ? "These" : `${SIDES[runs.findIndex((run) => run.simulated)]}'s`;
  return simulatedNotice(whose);
}

/**
 * Replaces what is in `root`, which must be on the page.
 * @param {HTMLElement} root @param {Report} report
 */
export function showReport(root, report) {
  const { comparison, runs } = report;
  let tab = new AbortController();
  /** @type {View | undefined} */
  let view;
  const body = element("div");
  const tabs = element("nav", "tabs");

  /** @param {number} chosen a run, or -1 for the comparison */
  const open = (chosen) => {
    tab.abort();
    tab = new AbortController();
    body.replaceChildren();
    [...tabs.children].forEach((each, position) => (each.ariaPressed = String(position === chosen + 1)));
    view =
      comparison && chosen < 0
        ? addComparison(body, comparison, runs, tab.signal)
        : addRun(body, runs[chosen], tab.signal);
    if (view) keepInAddress(view, runs[chosen]?.history?.lanes ?? [], tab.signal);
  };
  const choose = (/** @type {number} */ chosen) => {
    replaceAddress(new URLSearchParams(chosen < 0 ? {} : { run: SIDES[chosen] }));
    open(chosen);
  };
  const openAddress = () => open(comparison ? SIDES.indexOf(addressParameters().get("run") ?? "") : 0);
  if (comparison) {
    tabs.append(
      button("Comparison", () => choose(-1)),
      ...SIDES.map((side, i) => button(`Report on ${side}`, () => choose(i))),
    );
  }

  const title = element("h1", "", runs.map((run) => run.name).join(" → "));
  const theme = themeButton(() => view?.changed());
  root.replaceChildren(
    element("header", "", element("span", "brand", "gpuwhy"), title, theme),
    simulationBanner(report) ?? "",
    comparison ? tabs : "",
    body,
    element("footer", "", `Written by gpuwhy ${report.version}. This page loads nothing from the network.`),
  );
  addEventListener("hashchange", openAddress);
  openAddress();
}
