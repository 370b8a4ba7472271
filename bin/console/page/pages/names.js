// The directory's names and connection factories.
import { addressOf } from "../lib/address.js";
import { command } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { may } from "../lib/rights.js";
import { actions, text } from "../parts/columns.js";
import { ask, checkField, textField } from "../parts/dialog.js";
import { button, empty, heading, link, name } from "../parts/widgets.js";
import { listCard } from "./lists.js";

/** @param {string} title @param {string} action @param {string} example @param {Child} field */
function askToBind(title, action, example, field) {
  ask({
    title,
    fields: [
      textField("Name", "name", { required: true, placeholder: example }),
      field,
      checkField("Replace the name if it is taken", "replace"),
    ],
    confirm: "Bind",
    async run(values) {
      await command(action, values);
      return `Bound ${values.name}`;
    },
  });
}

function askToBindDestination() {
  const field = textField("Destination", "dest", { required: true, placeholder: "queue:orders or topic:prices" });
  askToBind("Bind a name", "bind", "jms/Orders", field);
}

function askToCreateFactory() {
  const hint =
    "A path on the console's machine, which is read at each look-up. Leave it empty for the home's settings.";
  askToBind("New connection factory", "factory.create", "jms/Factory", textField("Settings file", "file", {}, hint));
}

/** @param {Row} row */
function askToUnbind(row) {
  ask({
    title: "Unbind the name",
    text: [
      "Programs will no longer find ",
      name(row.name),
      ". What it stands for is untouched, and no message is lost.",
    ],
    confirm: "Unbind",
    isDangerous: true,
    async run() {
      await command(row.kind === "factory" ? "factory.delete" : "unbind", { name: row.name });
      return `Unbound ${row.name}`;
    },
  });
}

/** @param {Row} row */
function targetOf({ kind, target }) {
  if (kind === "factory")
    return [h("span", { class: "dim" }, target ? "a factory with " : "a connection factory"), target && name(target)];
  return link(addressOf(target.slice(0, "queue".length), { name: target.slice("queue:".length) }), target);
}

export function namesPage() {
  return [
    heading(
      "Names",
      may("system") && [
        button("New factory", askToCreateFactory),
        button("Bind a name", askToBindDestination, "primary"),
      ],
    ),
    listCard("Search the names", null, {
      path: "commands/names",
      columns: [
        text("Name", "name"),
        text("Stands for", "target", { wide: true, cell: targetOf }),
        text("Source", "source", { minor: true }),
        actions(
          (row) => may("system") && row.source === "group" && button("Unbind", () => askToUnbind(row), "small danger"),
        ),
      ],
      sort: "name",
      ifNone: () => empty("No name is bound"),
    }),
  ];
}
