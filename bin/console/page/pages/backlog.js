// The page of one queue or one stored subscription.
import { addressOf, state } from "../lib/address.js";
import { NO_ANSWER, command, get, statusOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count, duration, rate, size } from "../lib/format.js";
import { failure, live, overview } from "../lib/live.js";
import { may, rightsOn } from "../lib/rights.js";
import { askForOwner, askToDelete, askToMove, askToPurge, askToRequeue, rowOf } from "../parts/backlog_actions.js";
import { browserCard } from "../parts/browser.js";
import { historyCard } from "../parts/chart.js";
import { badgesOf, figure, text } from "../parts/columns.js";
import { act } from "../parts/dialog.js";
import { askToSend } from "../parts/send.js";
import { table } from "../parts/table.js";
import { whyList } from "../parts/why.js";
import { button, card, empty, facts, heading, link, name, tiles } from "../parts/widgets.js";

/** @param {string} queue @returns {Backlog} */
export function queueNamed(queue) {
  return {
    table: "queues",
    name: queue,
    row: { name: queue },
    source: { destination: `queue:${queue}` },
    noun: "queue",
    target: { name: `queue:${queue}` },
    isDeadLetters: queue.startsWith("DLQ."),
  };
}

/** @param {Backlog} backlog @param {Row} row @param {boolean} hasPeers @param {Rights} rights */
function buttonsOf(backlog, row, hasPeers, rights) {
  const isQueue = backlog.noun === "queue";
  const pause = () => act(() => command(`${backlog.noun}.pause`, backlog.target), "Delivery is paused");
  const resume = () => act(() => command(`${backlog.noun}.resume`, backlog.target), "Delivery has resumed");
  const send =
    rights.send &&
    isQueue &&
    !backlog.isDeadLetters &&
    button("Send a message", () => askToSend(`queue:${backlog.name}`), "primary");
  if (!rights.manage) return send;
  return [
    backlog.isDeadLetters && button("Requeue all", () => askToRequeue(backlog), "primary"),
    send,
    row.paused ? button("Resume", resume) : button("Pause", pause),
    isQueue && (rights.system || rights.receive) && button("Move messages", () => askToMove(backlog)),
    isQueue && hasPeers && !row.temporary && button("Change owner", () => askForOwner(backlog, row)),
    button("Purge", () => askToPurge(backlog), "danger"),
    button(`Delete ${backlog.noun}`, () => askToDelete(backlog), "danger"),
  ];
}

/** @param {Row} row */
function figuresOf(row) {
  return tiles([
    {
      title: "Depth",
      value: count(row.depth),
      note: row.delayed > 0 ? `${count(row.delayed)} delayed` : size(row.bytes),
    },
    { title: "Oldest", value: duration(row.oldest_age_ms || null) },
    { title: "In", value: rate(row.in_rate), note: "a second" },
    { title: "Out", value: rate(row.out_rate), note: "a second" },
    { title: "Consumers", value: count(row.consumers), note: `${count(row.in_flight)} in flight` },
    {
      title: "Owner",
      value: row.owner,
      note: row.forwarding > 0 ? `${count(row.forwarding)} to forward` : undefined,
      href: may("system") ? addressOf("hosts") : undefined,
    },
  ]);
}

/** @param {Backlog} backlog @param {Row} row */
function detailsOf(backlog, row) {
  const origin = backlog.noun === "queue" ? backlog.name : row.topic;
  /** @type {[string, Child][]} */
  const definition = [
    ["Topic", link(addressOf("topic", { name: row.topic }), row.topic)],
    ["Kind", row.kind?.replace("_", " ")],
    ["Client id", name(row.client_id || "–")],
    ["Selector", h("code", {}, name(row.selector || "–"))],
  ];
  const dead = count(row.dead_lettered);
  return facts([
    ...(backlog.noun === "subscription" ? definition : []),
    ["Accepted", count(row.enqueued)],
    ["Acknowledged", count(row.dequeued)],
    ["Expired", count(row.expired)],
    ["Dropped", count(row.dropped)],
    [
      "Dead-lettered",
      row.dead_lettered > 0 ? link(addressOf("dead-letters", { search: origin.replace(/[*>].*/, "") }), dead) : dead,
    ],
    ["Size held", size(row.bytes)],
  ]);
}

/** @param {Backlog} backlog @param {(row: Row) => boolean} isOwn @param {Arguments} query */
function consumersCard(backlog, isOwn, query) {
  const columns = [
    text("Program", "who", { wide: true }),
    text("Host", "host"),
    text("Client id", "client_id", { minor: true }),
    text("Selector", "selector", { minor: true }),
    text("Mode", "mode", { minor: true }),
    figure("Holds", "unacknowledged"),
    figure("Prefetched", "prefetched", { minor: true }),
    figure("Delivered", "delivered", { minor: true }),
  ];
  const list = live(
    async () =>
      /** @type {Row[]} */ ((await get("commands/consumer.list", { ...query, limit: 1000 })).rows).filter(isOwn),
    (rows) => (rows.length > 0 ? table(columns, rows) : empty(`Nothing consumes this ${backlog.noun}`)),
  );
  return card("Consumers", list);
}

/** @param {Backlog} backlog */
function settingsCard(backlog) {
  /** @param {Row} row @returns {[string, Child]} */
  const fact = ({ key, value, source }) => [
    key,
    h(source === "default" ? "span" : "strong", { title: source }, name(value ?? "–")),
  ];
  const list = live(
    () => get("commands/config.show", { dest: backlog.target.name }),
    ({ rows }) => facts(rows.map(fact)),
    () => false,
  );
  return card("Its settings on this host", list);
}

/** @param {Backlog} backlog @param {() => Child} why @param {() => Child} consumers */
function backlogPage(backlog, why, consumers) {
  /** @type {[string, string]} */
  const parent = backlog.isDeadLetters
    ? [addressOf("dead-letters"), "Dead letters"]
    : [addressOf(backlog.table), backlog.noun === "queue" ? "Queues" : "Subscriptions"];
  const rest = h("div", { class: "page" });
  let shownRights = "";
  const details = () =>
    live(
      () => rowOf(backlog),
      (row) => row && detailsOf(backlog, row),
    );
  async function load() {
    const [row, { peers }] = await Promise.all([rowOf(backlog), overview()]);
    const rights = await rightsOn(backlog.noun === "queue" ? `queue:${backlog.name}` : `topic:${row?.topic}`);
    return { row, peers, rights };
  }
  /** @param {unknown} error */
  function keepHeading(error) {
    if (statusOf(error) === NO_ANSWER) throw error;
    return { error };
  }
  const top = live(
    () => load().catch(keepHeading),
    (loaded) => {
      if ("error" in loaded) {
        rest.replaceChildren();
        return [heading(name(backlog.name), null, parent), card(null, failure(loaded.error))];
      }
      const { row, peers, rights } = loaded;
      if (!row || JSON.stringify(rights) !== shownRights) rest.replaceChildren();
      shownRights = JSON.stringify(rights);
      if (row && rest.isConnected && !rest.hasChildNodes())
        rest.append(
          h(
            "div",
            { class: "page" },
            !backlog.isDeadLetters && [
              rights.manage && card("Why the oldest message waits", why()),
              historyCard({ of: backlog.table, ...backlog.row }),
            ],
            rights.receive || backlog.noun === "subscription"
              ? browserCard(backlog, rights)
              : card("Messages", empty("You may not read its messages", "That takes the right to receive from it.")),
            rights.system && consumers(),
            card("Details", details()),
            rights.system && backlog.noun === "queue" && settingsCard(backlog),
          ),
        );
      return [
        heading(
          [name(backlog.name), row && badgesOf(row)],
          row && buttonsOf(backlog, row, peers.length > 0, rights),
          parent,
        ),
        row
          ? figuresOf(row)
          : card(null, empty(`There is no such ${backlog.noun}`, "It has been deleted, or you may not see it.")),
      ];
    },
  );
  return [top, rest];
}

export function queuePage() {
  const backlog = queueNamed(state().name ?? "");
  return backlogPage(
    backlog,
    () => whyList(async () => ({ dest: backlog.target.name })),
    () => consumersCard(backlog, () => true, backlog.target),
  );
}

export function subscriptionPage() {
  const { name = "", client_id = "", kind } = state();
  /** @type {Backlog} */
  const backlog = {
    table: "subscriptions",
    name,
    row: { name, client_id, kind },
    source: { subscription: name, client_id },
    noun: "subscription",
    target: { name, client_id },
    isDeadLetters: false,
  };
  // The dispatcher explains by topic, so a pattern is asked about as one of the topics that it matches.
  const question = async () => ({
    dest: `topic:${(await rowOf(backlog))?.topic.replace(/(?<=^|\.)[*>](?=\.|$)/g, "any")}`,
  });
  return backlogPage(
    backlog,
    () => whyList(question, (row) => row.destination === `subscription:${name}` || row.state === "unreachable"),
    () => consumersCard(backlog, (row) => row.subscription === name && (row.client_id ?? "") === client_id, {}),
  );
}
