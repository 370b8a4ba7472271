// The group's hosts, and this host's dispatcher.
import { command } from "../lib/api.js";
import * as format from "../lib/format.js";
import { live, overview } from "../lib/live.js";
import { actions, figure, text } from "../parts/columns.js";
import { ask } from "../parts/dialog.js";
import { hostMap } from "../parts/host_map.js";
import { table } from "../parts/table.js";
import { badge, button, card, empty, facts, heading, name, unseen } from "../parts/widgets.js";

/** @param {Row} peer @param {Row} owners */
function askToRetire(peer, owners) {
  const sums = Object.hasOwn(owners, peer.host) ? owners[peer.host] : {};
  const held = `${format.counted(sums.queues ?? 0, "queue")} and ${format.counted(sums.subscriptions ?? 0, "subscription")}`;
  const stake = peer.reachable
    ? `It first hands over its ${held}, with ${format.counted((sums.depth ?? 0) + (sums.in_flight ?? 0), "message")}. None is lost.`
    : `Every message on its disk will be lost, and they cannot be counted while it is cut off. This host takes over its ${held}, ` +
      `and the ${format.counted(sums.forwarding ?? 0, "message")} on their way to them.`;
  ask({
    title: "Retire the host",
    text: [
      "This takes ",
      name(peer.host),
      " out of the group for good. If its disk survives, start it on another machine instead.",
    ],
    confirm: "Retire the host",
    isDangerous: true,
    weigh: async () => ({ text: stake }),
    async run() {
      await command("peer.retire", { host: peer.host_id });
      return `Retired ${peer.host}`;
    },
  });
}

/** @param {Row} overview */
function peerTable(overview) {
  const { peers, owners, status } = overview;
  if (overview.absence || !status) return unseen("hosts", overview);
  if (peers.length === 0)
    return empty("This host has no peers", "Set listen, key_file and peers in zjms.conf to make a group.");
  return table(
    [
      text("Host", "host"),
      { title: "State", cell: (peer) => badge(peer.state, peer.reachable ? "good" : "critical") },
      text("Address", "address", { minor: true }),
      text("Version", "version", { minor: true }),
      figure("Last heard", "last_contact_ms", { minor: true }, format.duration),
      figure("Waiting here", "backlog", { minor: true }),
      text("Problem", "problem", { wide: true, minor: true }),
      actions((peer) => peer.host_id && button("Retire", () => askToRetire(peer, owners), "small danger")),
    ],
    peers,
  );
}

/** @param {Row} overview */
function statusFacts(overview) {
  if (!overview.status) return unseen("dispatcher's figures", overview);
  const known = Object.entries(overview.status).filter(([, value]) => value !== null);
  return facts(known.map(([key, value]) => [format.label(key), name(format.column(key, value))]));
}

export function hostsPage() {
  return [
    heading("Hosts"),
    card("Links from this host", live(overview, hostMap)),
    card("Other hosts", live(overview, peerTable)),
    card("This host's dispatcher", live(overview, statusFacts)),
  ];
}
