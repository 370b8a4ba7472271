// The pages that list queues, dead letters, subscriptions and topics.
import { addressOf } from "../lib/address.js";
import { command } from "../lib/api.js";
import { h } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { may } from "../lib/rights.js";
import { askToCreateQueue, askToPurge, askToRequeue } from "../parts/backlog_actions.js";
import { BACKLOG, DEPTH, IN_RATE, OLDEST, OWNER, actions, figure, named, text } from "../parts/columns.js";
import { ask, textField } from "../parts/dialog.js";
import { listing } from "../parts/table.js";
import { button, card, choice, empty, heading, link, searchBox } from "../parts/widgets.js";
import { queueNamed } from "./backlog.js";

/** @param {string} search @param {Child} filters @param {Parameters<typeof listing>[0]} options */
export function listCard(search, filters, options) {
  return card(null, [h("div", { class: "toolbar" }, searchBox(search), filters), listing(options)]);
}

function backlogFilters() {
  return choice("Filter", "only", [
    ["", "All"],
    ["messages", "With messages"],
    ["unconsumed", "No consumer"],
    ["paused", "Paused"],
  ]);
}

export function queuesPage() {
  return [
    heading("Queues", may("manage") && button("New queue", askToCreateQueue, "primary")),
    listCard("Search the queues", backlogFilters(), {
      path: "queues",
      columns: [named("queues"), ...BACKLOG, figure("Size", "bytes", { minor: true }, format.size)],
      sort: "name",
      ifNone: () =>
        may("system")
          ? empty("There are no queues yet", "One appears when a program first uses it, or you can create one.")
          : empty("There are no queues that you may see"),
    }),
  ];
}

export function deadLettersPage() {
  /** Other users find them on the queue's page, which knows their rights on it. @param {Row} row */
  const buttons = (row) =>
    may("system") && [
      button("Requeue", () => askToRequeue(queueNamed(row.name)), "small"),
      button("Purge", () => askToPurge(queueNamed(row.name)), "small danger minor"),
    ];
  return [
    heading("Dead letters"),
    listCard("Search the dead-letter queues", null, {
      path: "queues",
      query: { only: "dead" },
      columns: [named("queues"), OWNER, DEPTH, OLDEST, IN_RATE, actions(buttons)],
      sort: "-depth",
      ifNone: () =>
        empty("There are no dead letters", "A message comes here when it is rejected, or has failed too often."),
    }),
  ];
}

export function subscriptionsPage() {
  const topic = text("Topic", "topic", {
    minor: true,
    cell: (row) => link(addressOf("topic", { name: row.topic }), row.topic),
  });
  return [
    heading("Subscriptions"),
    listCard("Search the subscriptions", backlogFilters(), {
      path: "subscriptions",
      columns: [named("subscriptions"), text("Client id", "client_id", { minor: true }), topic, ...BACKLOG],
      sort: "name",
      ifNone: () => empty("There are no stored subscriptions", "A durable or shared consumer of a topic makes one."),
    }),
  ];
}

function askToDeclareTopic() {
  ask({
    title: "New topic",
    text: "A topic needs declaring only where auto_create is false.",
    fields: textField("Name", "name", { required: true, placeholder: "prices.gold" }),
    confirm: "Create",
    async run(values) {
      await command("topic.create", values);
      return `Created ${values.name}`;
    },
  });
}

function askToWatch() {
  ask({
    title: "Watch a topic",
    fields: textField(
      "Topic",
      "name",
      { required: true, placeholder: "prices.>" },
      "* stands for one word, and a final > for the rest.",
    ),
    confirm: "Watch",
    async run({ name }) {
      location.hash = addressOf("topic", { name: name?.replace(/^topic:/, ""), watch: 1 });
      return `Watching ${name}`;
    },
  });
}

export function topicsPage() {
  return [
    heading("Topics", [
      may("receive") && button("Watch a topic", askToWatch),
      may("manage") && button("New topic", askToDeclareTopic, "primary"),
    ]),
    listCard("Search the topics", null, {
      path: "topics",
      columns: [
        named("topics"),
        figure("Subscribers", "subscribers"),
        figure("Subscriptions", "subscriptions", { minor: true }),
        figure("Delivered/s", "out_rate", { minor: true }, format.rate),
        figure("Buffered", "waiting", { minor: true }),
        figure("Missed", "missed"),
      ],
      sort: "name",
      ifNone: () =>
        empty(
          "No topic is declared or subscribed to",
          "A topic that is only published to leaves no trace, but you can watch it.",
        ),
    }),
  ];
}
