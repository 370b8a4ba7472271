// The page of one topic, or of one pattern of topics.
import { addressOf, state } from "../lib/address.js";
import { command, get } from "../lib/api.js";
import { count, counted, rate } from "../lib/format.js";
import { live, overview } from "../lib/live.js";
import { historyCard } from "../parts/chart.js";
import { BACKLOG, figure, named, text } from "../parts/columns.js";
import { ask } from "../parts/dialog.js";
import { askToSend } from "../parts/send.js";
import { shortListing, table } from "../parts/table.js";
import { watchCard } from "../parts/watch.js";
import { whyList } from "../parts/why.js";
import { badge, button, card, empty, heading, name, tiles } from "../parts/widgets.js";

/** @param {string} topic */
function askToDelete(topic) {
  ask({
    title: "Delete the topic's declaration",
    text: [
      "Programs can no longer use ",
      name(topic),
      " where auto_create is false. Its subscriptions stay, and no message is lost.",
    ],
    confirm: "Delete",
    isDangerous: true,
    async run() {
      await command("topic.delete", { name: `topic:${topic}` });
      return `Deleted ${topic}`;
    },
  });
}

/** @param {string} topic @param {boolean} isPattern @param {Row} row */
function summary(topic, isPattern, row) {
  const buttons = [
    !isPattern && button("Send a message", () => askToSend(`topic:${topic}`), "primary"),
    row.declared && button("Delete topic", () => askToDelete(topic), "danger"),
  ];
  return [
    heading([name(topic), row.declared && badge("declared"), isPattern && badge("pattern")], buttons, [
      addressOf("topics"),
      "Topics",
    ]),
    tiles([
      { title: "Live subscribers", value: count(row.subscribers ?? 0) },
      { title: "Subscriptions", value: count(row.subscriptions ?? 0), note: "stored, on this very name" },
      { title: "Delivered", value: rate(row.out_rate ?? 0), note: "a second, on this host" },
      { title: "Buffered", value: count(row.waiting ?? 0) },
      {
        title: "Missed",
        value: count(row.missed ?? 0),
        note: `in ${counted(row.gaps ?? 0, "gap")}`,
        tone: row.missed > 0 && "warning",
      },
    ]),
  ];
}

/** @param {string} topic */
function subscribers(topic) {
  return live(
    () => Promise.all([get("commands/topic.subscribers", { topic, limit: 200 }), overview()]),
    ([{ rows }, { console_pid }]) => {
      /** @param {Row} row */
      const program = (row) =>
        row.pid === console_pid && row.received !== null ? "this console" : `process ${row.pid}`;
      const columns = [
        { title: "Program", wide: true, cell: program },
        text("Host", "host", { minor: true }),
        text("Client id", "client_id", { minor: true }),
        text("Selector", "selector", { minor: true }),
        text("When slow", "on_slow", { minor: true }),
        figure("Publishers", "publishers", { minor: true }),
        figure("Received", "received"),
        figure("Buffered", "waiting", { minor: true }),
        figure("Missed", "missed"),
      ];
      return rows.length > 0 ? table(columns, rows) : empty("Nobody subscribes live to this name");
    },
  );
}

export function topicPage() {
  const topic = state().name ?? "";
  const isPattern = topic.split(".").some((word) => word === "*" || word === ">");
  const columns = [named("subscriptions"), text("Client id", "client_id", { minor: true }), ...BACKLOG];
  return [
    live(
      () => get("topics", { name: topic }),
      ({ rows }) => summary(topic, isPattern, rows[0] ?? {}),
    ),
    watchCard(topic),
    !isPattern &&
      card(
        "Where a message goes",
        whyList(async () => ({ dest: `topic:${topic}` })),
      ),
    historyCard({ of: "topics", name: topic }),
    card("Live subscribers", subscribers(topic)),
    card(
      "Stored subscriptions",
      shortListing("subscriptions", { topic }, columns, () => empty("No stored subscription is on this name")),
    ),
  ];
}
