// The settings of this host, where each came from, and where other hosts differ.
import { command, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { text } from "../parts/columns.js";
import { act } from "../parts/dialog.js";
import { table } from "../parts/table.js";
import { badge, button, card, empty, heading, name } from "../parts/widgets.js";
import { listCard } from "./lists.js";

/** @param {Row} row */
function valueOf({ value, pending }) {
  const shown = value ? h("code", {}, name(value)) : h("span", { class: "dim" }, "–");
  return h(
    "div",
    { class: "titled" },
    shown,
    pending && [badge("after a restart", "warning"), h("code", {}, name(pending))],
  );
}

/** @param {Row} row */
function sourceOf({ source }) {
  return h("span", { class: source === "default" && "dim" }, name(source));
}

function differences() {
  const columns = [
    text("Setting", "key"),
    text("Here", "here"),
    text("Other host", "host"),
    text("There", "there", { wide: true }),
  ];
  return live(
    () => get("commands/config.diff").catch(() => ({ rows: [] })),
    ({ rows }) => rows.length > 0 && card("Destination settings that differ on other hosts", table(columns, rows)),
    () => false,
  );
}

export function settingsPage() {
  const reload = () => act(() => command("config.reload", {}), "The dispatcher has read its settings again");
  return [
    heading("Settings", may("system") && button("Reload from disk", reload)),
    differences(),
    listCard("Search this host's settings", null, {
      path: "commands/config.show",
      query: { limit: 1000 },
      columns: [
        text("Setting", "key"),
        text("Value", "value", { wide: true, cell: valueOf }),
        text("From", "source", { minor: true, cell: sourceOf }),
      ],
      sort: "",
      ifNone: () => empty("There are no settings to show"),
    }),
  ];
}
