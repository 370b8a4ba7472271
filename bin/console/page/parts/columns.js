// The columns of the tables that several pages show.
import { addressOfRow } from "../lib/address.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { badge, link, name } from "./widgets.js";

/** Zeros are dimmed, so that the eye finds the rest. @param {string} title @param {string} key @param {Partial<Column>} more @returns {Column} */
export function figure(title, key, more = {}, write = format.count) {
  return {
    title,
    sort: key,
    numeric: true,
    cell: (row) => h("span", { class: !row[key] && "dim" }, write(row[key])),
    ...more,
  };
}

/** @param {string} title @param {string} key @param {Partial<Column>} more @returns {Column} */
export function text(title, key, more = {}) {
  return {
    title,
    sort: key,
    cell: (row) => (row[key] ? name(String(row[key])) : h("span", { class: "dim" }, "–")),
    ...more,
  };
}

/** @param {(row: Row) => Child} buttons @returns {Column} */
export function actions(buttons) {
  return { title: "", numeric: true, cell: (row) => h("div", { class: "actions" }, buttons(row)) };
}

/** @param {Row} row A queue's or a subscription's. */
export function badgesOf(row) {
  const isDeadLetters = row.topic === undefined && row.name.startsWith("DLQ.");
  return [
    row.reachable === false && badge("owner cut off", "critical"),
    row.damaged > 0 && badge("damaged", "critical"),
    row.paused && badge("paused", "notice"),
    isDeadLetters && row.depth > 0 && badge("dead letters", "warning"),
    !isDeadLetters && row.depth > row.delayed && row.consumers === 0 && badge("no consumer", "warning"),
    row.forwarding > 0 && !row.reachable && badge(`${format.count(row.forwarding)} to forward`),
    row.temporary && badge("temporary"),
  ];
}

/** @param {string} table @returns {Column} */
export function named(table) {
  return {
    title: "Name",
    sort: "name",
    wide: true,
    cell: (row) =>
      h("div", { class: "titled" }, link(addressOfRow(table, row), row.name), table !== "topics" && badgesOf(row)),
  };
}

export const OWNER = text("Owner", "owner", { minor: true });
export const DEPTH = figure("Depth", "depth");
export const IN_RATE = figure("In/s", "in_rate", { minor: true }, format.rate);
export const OUT_RATE = figure("Out/s", "out_rate", {}, format.rate);
export const OLDEST = figure("Oldest", "oldest_age_ms", { minor: true }, (ms) => format.duration(ms || null));
export const CONSUMERS = figure("Consumers", "consumers", { minor: true });
export const BACKLOG = [
  OWNER,
  DEPTH,
  figure("In flight", "in_flight", { minor: true }),
  OLDEST,
  IN_RATE,
  OUT_RATE,
  CONSUMERS,
];
