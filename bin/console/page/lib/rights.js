// What the dispatcher lets whoever is logged in do, so that a page offers nothing that would be refused.
import { get } from "./api.js";

/** @type {Rights} */
const EVERY_RIGHT = { system: true, send: true, receive: true, manage: true };
let general = EVERY_RIGHT;

/** With no answer it goes by the rights on any destination. @param {string} [destination] @returns {Promise<Rights>} */
export function rightsOn(destination) {
  return /** @type {Promise<Rights>} */ (get("rights", { destination })).catch(() => general);
}

/** Whether the user has the right on any destination. @param {keyof Rights} right */
export function may(right) {
  return general[right];
}

/** Brings `may` up to date, and says whether its answers have changed. */
export async function readRights() {
  const now = await rightsOn();
  const hasChanged = /** @type {(keyof Rights)[]} */ (Object.keys(general)).some((key) => now[key] !== general[key]);
  general = now;
  return hasChanged;
}

export function forgetRights() {
  general = EVERY_RIGHT;
}
