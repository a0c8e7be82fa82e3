/** @import { ServerInfo } from "../types.js" */
import { ask, askForToken, Refusal } from "./api.js";
import { element } from "./dom.js";
import { clockTime, Notice } from "./notice.js";
import { Past } from "./past.js";
import { keyed, patch } from "./patch.js";
import { presentParts } from "./present.js";
import { simulatedNotice } from "./report.js";
import { themeButton } from "./theme.js";

const PATIENCE_MS = 10000;
/** Readings come each second, so after this long with no answer those on the page are marked as old. */
const OLD_AFTER_MS = 3000;

/** @param {ServerInfo} info */
function warningsOf({ simulated, history_problem: problem }) {
  return [
    ...(simulated ? [keyed("simulated", simulatedNotice("These"))] : []),
    ...(problem ? [element("p", "card notice", `gpuwhy cannot write its history: ${problem}`)] : []),
  ];
}

/** @param {ServerInfo} info */
function hintsOf({ history, history_problem: problem, shows_private: showsPrivate }) {
  const hints = [
    !history && !problem && "History is off, so gpuwhy keeps only the last 15 minutes.",
    !showsPrivate && "You have given no token, so other users' names, commands and advice may be hidden.",
  ];
  return element("p", "hint", hints.filter(Boolean).join(" "));
}

/** @param {ServerInfo} info @param {AbortSignal} signal */
async function askForThePresent({ state, time }, signal) {
  const isReading = state === "reading" || state === "driver-unresponsive";
  const routes = isReading ? ["alerts", "status", "findings"] : ["alerts"];
  const answers = await Promise.all(routes.map((route) => ask(route, signal)));
  return Object.assign({ gpus: [], findings: [], time }, ...answers);
}

/** The page of `serve`. It never returns. @param {HTMLElement} root */
export async function showLive(root) {
  const title = element("h1", "", "GPUs");
  const warnings = element("div", "notices");
  const nowTitle = element("h2", "", "Now");
  const now = element("div");
  const past = new Past();
  const content = element("div", "", element("section", "", nowTitle, now), past.place);
  const footer = element("footer");
  const trouble = new Notice("alert");
  const theme = themeButton(() => past.view?.changed());
  content.hidden = true;
  root.classList.add("live");
  root.replaceChildren(element("header", "", element("span", "brand", "gpuwhy"), title, theme));
  root.append(warnings, element("div", "pins", trouble.place, past.notice.place), content, footer);

  /** The server's time at its last answer. @type {number | undefined} */
  let answeredAt;

  /** Old readings must not pass for present ones. @param {string} why empty if they are not old */
  const markAsOld = (why) => {
    const when = why && answeredAt !== undefined ? clockTime(answeredAt) : "";
    content.classList.toggle("old", why !== "");
    patch(nowTitle, [new Text(when ? `Old readings, from ${when}` : "Now")]);
    document.title = `${why && "No answer · "}${title.textContent} · gpuwhy`;
    if (!why) return;
    trouble.say([why, when && `The readings on this page are from ${when}.`, "The page keeps trying."].join(" "));
    past.notice.say("");
  };

  const update = async () => {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    /** @type {ServerInfo} */
    const info = await ask("info", signal);
    const present = await askForThePresent(info, signal);
    answeredAt = info.time;
    content.hidden = false;
    if (info.host) patch(title, [new Text(info.host)]);
    patch(footer, [new Text(`gpuwhy ${info.version}. The same readings are at /metrics and /api/v1/status.`)]);
    patch(warnings, warningsOf(info));
    patch(now, [...presentParts(present), hintsOf(info)]);
    markAsOld("");
    trouble.say(info.why ?? "");
    past.refresh(info.time);
  };

  for (;;) {
    const late = setTimeout(() => markAsOld("gpuwhy does not answer."), OLD_AFTER_MS);
    /** @type {Error | undefined} */
    const problem = document.hidden ? undefined : await update().catch((error) => error);
    clearTimeout(late);
    if (problem instanceof Refusal && problem.status === 401) {
      content.hidden = true;
      trouble.say("");
      past.notice.say("");
      await askForToken(warnings);
      continue;
    }
    if (problem) markAsOld(problem.message);
    // A hidden tab's timers may be a minute late, and its readings are old by the time that it is shown again.
    await new Promise((resolve) => {
      setTimeout(resolve, 1000);
      document.onvisibilitychange = resolve;
    });
  }
}
