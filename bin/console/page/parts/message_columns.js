// The columns of a table of messages.
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { summaryOf, typedValue } from "../lib/values.js";
import { badge, name } from "./widgets.js";

/** @param {string} text */
function oneLine(text) {
  return h("span", { class: "one-line", title: text.slice(0, 500) }, name(text.slice(0, 256)));
}

/** @param {(row: Row) => void} open @returns {Column} */
export function bodyColumn(open) {
  return {
    title: "Body",
    wide: true,
    cell: (row) =>
      h(
        "button",
        { type: "button", class: "open-message", onclick: () => open(row) },
        row.kind !== "text" && badge(row.kind === "none" ? "no body" : row.kind),
        row.message.delay && badge(`due in ${format.duration(Number(typedValue(row.message.delay).text))}`, "notice"),
        row.message.redelivered && badge("redelivered", "warning"),
        oneLine(summaryOf(row) || (row.kind === "text" ? "(empty)" : "")),
      ),
  };
}

/** @param {string} title @param {(message: Row) => string} textOf @returns {Column} */
function textColumn(title, textOf, style = "") {
  return { title, minor: true, cell: (row) => h("div", { class: `clipped ${style}` }, oneLine(textOf(row.message))) };
}

export const PROPERTIES = textColumn("Properties", (message) =>
  Object.entries(message.properties)
    .map(([key, value]) => `${key}=${typedValue(value).text}`)
    .join("  "),
);
export const REASON = textColumn(
  "Why it failed",
  ({ properties }) =>
    [properties.JMS_zjms_subscription, properties.JMS_zjms_reason]
      .filter(Boolean)
      .map((value) => typedValue(value).text)
      .join(": "),
  "reason",
);
export const TOPIC = textColumn("Topic", (message) => message.destination?.replace("topic:", "") ?? "");

/** @param {string} title @param {(message: Row) => unknown} timeOf @returns {Column} */
function timeColumn(title, timeOf) {
  return { title, minor: true, cell: (row) => h("span", { class: "time" }, format.moment(timeOf(row.message))) };
}

export const SENT = timeColumn("Sent", (message) => message.timestamp);
export const FAILED = timeColumn("Failed", (message) => message.properties.JMS_zjms_dead_lettered_at);
/** @type {Column} */
export const SIZE = { title: "Size", numeric: true, minor: true, cell: (row) => format.size(row.size) };
