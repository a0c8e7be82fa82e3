import { element } from "./dom.js";

// Asking the `serve` that gave the page. Addresses are relative, so that it works behind a proxy's prefix.

const TOKEN_KEY = "gpuwhy-token";

export class Refusal extends Error {
  /** @param {number} status 0 if nothing answered @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} route @param {AbortSignal} signal @returns {Promise<any>} */
export async function ask(route, signal) {
  const token = sessionStorage.getItem(TOKEN_KEY);
  /** @type {HeadersInit} */
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/v1/${route}`, { headers, signal }).catch(() => {
    throw new Refusal(0, "gpuwhy does not answer.");
  });
  if (response.ok) return response.json();
  const isJson = response.headers.get("Content-Type") === "application/json";
  throw new Refusal(response.status, isJson ? (await response.json()).error : await response.text());
}

/** Resolves once one has been typed. It is kept until the tab is closed. @param {HTMLElement} parent */
export function askForToken(parent) {
  const field = element("input");
  Object.assign(field, { type: "password", required: true, pattern: "[ -~]+", autocomplete: "off" });
  const words = sessionStorage.getItem(TOKEN_KEY)
    ? "That token was refused."
    : "This page needs the token that gpuwhy serve was given.";
  const form = element(
    "form",
    "card token",
    element("p", "", words),
    element("label", "", "Token ", field),
    element("button", "", "Open"),
  );
  parent.append(form);
  field.focus();
  return new Promise((resolve) => {
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      sessionStorage.setItem(TOKEN_KEY, field.value.trim());
      form.remove();
      resolve(undefined);
    });
  });
}
