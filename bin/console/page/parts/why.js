// The answer of zjms-admin why.
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { badge, name } from "./widgets.js";

/** @type {Record<string, string>} */
const TONES = {
  empty: "good",
  live: "good",
  no_consumer: "warning",
  rejected: "warning",
  retrying: "warning",
  paused: "notice",
  unreachable: "critical",
};

/** @param {Row} row @param {boolean} hasSeveral */
function answer(row, hasSeveral) {
  const reason = row.reason.charAt(0).toUpperCase() + row.reason.slice(1);
  return h(
    "li",
    {},
    badge(row.state.replaceAll("_", " "), TONES[row.state]),
    h("span", {}, hasSeveral && [name(row.destination), ": "], `${reason}.`),
  );
}

/** @param {() => Promise<Arguments>} question The DEST and ID to ask about. @param {(row: Row) => boolean} isWanted */
export function whyList(question, isWanted = () => true) {
  return live(
    async () => /** @type {Row[]} */ ((await get("commands/why", await question())).rows).filter(isWanted),
    (rows) =>
      h(
        "ul",
        { class: "why" },
        rows.map((row) =>
          answer(
            row,
            rows.some((other) => other.destination !== row.destination),
          ),
        ),
      ),
  );
}
