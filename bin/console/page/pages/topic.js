// The page of one topic, or of one pattern of topics.
import { addressOf, state } from "../lib/address.js";
import { command, get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, counted, duration, rate } from "../lib/format.js";
import { live, overview, refresh } from "../lib/live.js";
import { rightsOn } from "../lib/rights.js";
import { historyCard } from "../parts/chart.js";
import { BACKLOG, actions, figure, named, text } from "../parts/columns.js";
import { ask } from "../parts/dialog.js";
import { askToSend } from "../parts/send.js";
import { pager, shortListing, table } from "../parts/table.js";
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

/** @param {string} topic @param {boolean} isPattern @param {Row} row @param {Rights} rights */
function summary(topic, isPattern, row, rights) {
  const buttons = [
    rights.send && !isPattern && button("Send a message", () => askToSend(`topic:${topic}`), "primary"),
    rights.manage && row.declared && button("Delete topic", () => askToDelete(topic), "danger"),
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

/** @param {Row} value */
function askToClear({ topic, key }) {
  ask({
    title: "Remove the last value",
    text: ["New subscribers of ", name(topic), " get nothing for ", name(key), " until its next message."],
    confirm: "Remove",
    isDangerous: true,
    weigh: async () => ({ text: "1 message will be deleted." }),
    async run() {
      await command("topic.clear", { name: topic, key });
      return "Removed";
    },
  });
}

/** Every host lists all its keys for this, so it does not refresh by itself. @param {string} topic */
function lastValues(topic) {
  const columns = [
    text("Key", "key", { wide: true }),
    text("Topic", "topic", { minor: true }),
    text("Host", "host", { minor: true }),
    figure("Age", "age_ms", {}, duration),
    actions((value) => button("Remove", () => askToClear(value), "small danger")),
  ];
  return live(
    () => get("commands/topic.values", { name: topic, limit: 200 }).catch(() => ({ rows: [], matched: 0 })),
    ({ rows, matched }) =>
      matched > 0 &&
      card(
        "Last values",
        [
          table(columns, rows),
          matched > rows.length && pager(`The first ${rows.length} of ${count(matched)}`, null, null),
        ],
        button("Reload", () => refresh(), "small"),
      ),
    () => false,
  );
}

export function topicPage() {
  const topic = state().name ?? "";
  const isPattern = topic.split(".").some((word) => word === "*" || word === ">");
  const columns = [named("subscriptions"), text("Client id", "client_id", { minor: true }), ...BACKLOG];
  const rest = h("div", { class: "page" });
  /** @param {Rights} rights */
  const cards = (rights) => [
    rights.receive && watchCard(topic),
    rights.manage &&
      !isPattern &&
      card(
        "Where a message goes",
        whyList(async () => ({ dest: `topic:${topic}` })),
      ),
    historyCard({ of: "topics", name: topic }),
    rights.manage && lastValues(topic),
    card("Live subscribers", subscribers(topic)),
    card(
      "Stored subscriptions",
      shortListing("subscriptions", { topic }, columns, () => empty("No stored subscription is on this name")),
    ),
  ];
  const top = live(
    () => Promise.all([get("topics", { name: topic }), rightsOn(`topic:${topic}`)]),
    ([{ rows }, rights]) => {
      if (rest.isConnected && !rest.hasChildNodes()) rest.append(h("div", { class: "page" }, cards(rights)));
      return summary(topic, isPattern, rows[0] ?? {}, rights);
    },
  );
  return [top, rest];
}
