// A picture of this host, its links to the others, what waits on each link, and the standbys.
import { addressOf } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { count, counted, rate } from "../lib/format.js";
import { badge, name, unseen } from "./widgets.js";

/** Only a host whose store is in a database can have standbys. @param {Row} host Its status, or its row among the peers. */
function standbysOf({ standbys, synchronous_standby: isSynchronous }) {
  if (!standbys && typeof isSynchronous !== "boolean") return null;
  const database = isSynchronous === false && " · the database has no synchronous standby";
  return h("div", { class: "standby" }, standbys ? ["Standing by: ", name(standbys)] : "No standby", database);
}

/** @param {Row} host @param {Row | undefined} sums @param {string} tone @param {Child} marks @param {string | null} problem */
function hostBox(host, sums, tone, marks, problem) {
  const held = counted((sums?.queues ?? 0) + (sums?.subscriptions ?? 0), "queue");
  const figures = `${held} · ${count(sums?.depth ?? 0)}\u00a0waiting · ${rate(sums?.in_rate ?? 0)}\u00a0in/s`;
  return h(
    "div",
    { class: "member" },
    h(
      "a",
      { class: `host ${tone}`, href: host.host && addressOf("queues", { search: host.host }) },
      h("div", { class: "titled" }, h("strong", {}, name(host.host ?? "Not yet met")), marks),
      h("small", {}, name(host.address ?? "")),
      h("span", {}, problem ?? figures),
    ),
    standbysOf(host),
  );
}

/** @param {Row} peer @param {Row | undefined} sums */
function branch(peer, sums) {
  const backlog = sums?.forwarding ?? 0;
  const state = peer.reachable ? "linked" : "cut off";
  return h(
    "li",
    { class: peer.reachable ? "up" : "down", "data-key": peer.host_id ?? peer.address },
    h("div", { class: "link" }, h("span", {}, backlog > 0 ? `${count(backlog)} to forward` : state)),
    hostBox(
      peer,
      sums,
      peer.reachable ? "good" : "critical",
      peer.state !== "up" && badge(peer.state, peer.reachable ? "notice" : "critical"),
      peer.problem,
    ),
  );
}

/** @param {Row} overview */
export function hostMap(overview) {
  const { status, peers, owners } = overview;
  if (overview.absence || !status) return unseen("hosts", overview);
  /** @param {string} host */
  const sumsOf = (host) => (Object.hasOwn(owners, host) ? owners[host] : undefined);
  const sorted = /** @type {Row[]} */ (peers).toSorted((a, b) => (a.host ?? "~").localeCompare(b.host ?? "~"));
  return h(
    "div",
    { class: "host-map" },
    hostBox(status, sumsOf(status.host), status.store_problem ? "critical" : "good", badge("this host"), null),
    sorted.length > 0
      ? h(
          "ul",
          {},
          sorted.map((peer) => branch(peer, sumsOf(peer.host))),
        )
      : h("p", { class: "dim" }, "It has no other hosts."),
  );
}
