// Is all well, and if not, what is wrong and what to do.
import { addressOf, addressOfRow } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, counted, duration, rate, size } from "../lib/format.js";
import { live, overview } from "../lib/live.js";
import { may } from "../lib/rights.js";
import { historyCard } from "../parts/chart.js";
import { DEPTH, IN_RATE, OUT_RATE, named } from "../parts/columns.js";
import { hostMap } from "../parts/host_map.js";
import { askToSend } from "../parts/send.js";
import { table } from "../parts/table.js";
import { button, card, empty, heading, name, tiles, unseen } from "../parts/widgets.js";

/** Where all the subjects of a kind of problem are listed. @type {Record<string, string>} */
const LISTS = {
  host: addressOf("hosts"),
  unconsumed: addressOf("queues", { only: "unconsumed", sort: "-oldest_age_ms" }),
  behind: addressOf("queues", { only: "messages", sort: "-oldest_age_ms" }),
  dead_letters: addressOf("dead-letters"),
  paused: addressOf("queues", { only: "paused" }),
  prepared: addressOf("transactions"),
  settings: addressOf("settings"),
  differences: addressOf("settings"),
};

/** @param {Row} subject */
function subjectLink({ table, row }) {
  const note = row.problem ?? (row.depth > 0 ? count(row.depth) : row.age_ms && duration(row.age_ms));
  return h(
    "a",
    { class: "subject", href: addressOfRow(table, row) },
    name(row.name ?? row.xid ?? row.host ?? row.address),
    note ? h("small", {}, note) : null,
  );
}

/** @param {Row} problem */
function problemItem({ kind, severity, title, detail, advice, count: total, subjects }) {
  const others = subjects.length > 0 ? total - subjects.length : 0;
  return h(
    "li",
    { class: `problem ${severity}`, "data-key": kind },
    h(
      "div",
      { class: "titled" },
      h("strong", {}, title),
      subjects.map(subjectLink),
      subjects.length === 0 && LISTS[kind] && h("a", { href: LISTS[kind] }, "Show"),
      others > 0 && h("a", { href: LISTS[kind] }, `and ${count(others)} more`),
    ),
    detail && h("p", { class: "code" }, detail),
    h("p", { class: "dim" }, advice),
  );
}

/** @param {Row} overview */
function health({ problems, peers, user }) {
  const hosts = peers.length > 0 ? `All ${peers.length + 1} hosts answer` : "The dispatcher answers";
  const calm = h(
    "li",
    { class: "problem good" },
    h("div", { class: "titled" }, h("strong", {}, "All is well")),
    h("p", { class: "dim" }, `${hosts}, and no message ${user ? "that you may see " : ""}is stuck.`),
  );
  return h("ul", { class: "problems", "aria-label": "Health" }, problems.length > 0 ? problems.map(problemItem) : calm);
}

/** @param {Row} overview */
function totalTiles({ totals, absence }) {
  const stored = absence ? {} : totals;
  return tiles([
    {
      title: "Waiting",
      value: count(stored.depth),
      note: stored.forwarding > 0 ? `and ${count(stored.forwarding)} to forward` : size(stored.bytes),
      href: addressOf("queues", { only: "messages", sort: "-depth" }),
    },
    {
      title: "In",
      value: rate(stored.in_rate),
      note: "a second",
      href: addressOf("queues", { sort: "-in_rate" }),
    },
    {
      title: "Out",
      value: rate(stored.out_rate),
      note: "a second",
      href: addressOf("queues", { sort: "-out_rate" }),
    },
    {
      title: "Consumers",
      value: count(stored.consumers),
      note: `${count(stored.in_flight)} in flight`,
      href: addressOf("queues", { sort: "-consumers" }),
    },
    {
      title: "Live topics/s",
      value: rate(stored.live_rate),
      note: counted(totals.subscribers, "subscriber"),
      href: addressOf("topics"),
    },
    {
      title: "Dead letters",
      value: count(stored.dead_letters),
      href: addressOf("dead-letters"),
      tone: stored.dead_letters > 0 && "warning",
    },
  ]);
}

/** @param {Row} overview */
function busiestQueues(overview) {
  const { busiest, absence } = overview;
  if (absence) return unseen("queues", overview);
  return busiest.length > 0
    ? table([named("queues"), DEPTH, IN_RATE, OUT_RATE], busiest)
    : empty("All is quiet", "No queue has messages or traffic.");
}

export function overviewPage() {
  return [
    heading("Overview", may("send") && button("Send a message", () => askToSend())),
    live(overview, (data) => [health(data), totalTiles(data)]),
    historyCard(),
    h(
      "div",
      { class: may("system") && "halves" },
      may("system") && card("Hosts", live(overview, hostMap)),
      card("Busiest queues", live(overview, busiestQueues)),
    ),
  ];
}
