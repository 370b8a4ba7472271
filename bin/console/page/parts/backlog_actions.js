// The questions that come before a change to a queue or a subscription.
import { addressOf, state } from "../lib/address.js";
import { command, get } from "../lib/api.js";
import { count, counted } from "../lib/format.js";
import { overview } from "../lib/live.js";
import { ask, checkField, labelled, select, textField } from "./dialog.js";
import { name } from "./widgets.js";

/** @typedef {{selector: string, count: number, done(): void}} Chosen Messages that the user has picked. */

/** @param {Backlog} backlog */
export async function rowOf(backlog) {
  return /** @type {Row | undefined} */ ((await get(backlog.table, backlog.row)).rows[0]);
}

function narrowingFields() {
  return [
    textField("Selector", "selector", { class: "code", value: state().selector, placeholder: "All messages" }),
    textField(
      "At most",
      "count",
      { type: "number", min: 1, placeholder: "No limit" },
      "The first ones, in the order of delivery.",
    ),
  ];
}

/**
 * A dry run counts the messages, and the act then takes no more than the user was told.
 * @param {{action: string, target: Arguments, title: string, text: Child, fields?: Child, verb: string, past: string,
 *   isDangerous?: boolean}} act
 * @param {Chosen} [chosen]
 */
function askAboutMessages({ action, target, title, text, fields, verb, past, isDangerous }, chosen) {
  /** @param {Values} values */
  const argumentsOf = (values) => ({ ...target, ...values, ...(chosen && { selector: chosen.selector }) });
  /** @param {Row} row */
  const expiredOf = (row) => (row.expired ? ` ${counted(row.expired, "expired message")} will stay.` : "");
  ask({
    title,
    text,
    fields: [fields, !chosen && narrowingFields()],
    confirm: verb,
    isDangerous,
    async weigh(values) {
      if (action === "queue.move" && !values.to) return { text: "", count: 0 };
      const row = await command(action, { ...argumentsOf(values), dry_run: true });
      const messages = counted(row.count, "message");
      const isNew = values.to && (await get("queues", { name: values.to.replace(/^queue:/, "") })).matched === 0;
      const note = isNew ? ` There is no queue ${values.to} yet.` : "";
      const copies = chosen && row.count > chosen.count ? " Some are copies of the chosen, with the same id." : "";
      return {
        count: row.count,
        text: `${messages} will be ${past}.${copies}${expiredOf(row)}${note}`,
        confirm: `${verb} ${messages}`,
      };
    },
    async run(values, stake) {
      const row = await command(action, { ...argumentsOf(values), count: stake.count });
      chosen?.done();
      return `${counted(row.count, "message")} ${past}`;
    },
  });
}

/** @param {Backlog} backlog @param {Chosen} [chosen] */
export function askToPurge({ noun, target, name: text }, chosen) {
  askAboutMessages(
    {
      action: `${noun}.purge`,
      target,
      title: chosen ? "Delete the chosen messages" : `Purge the ${noun}`,
      text: ["This deletes messages from ", name(text), " for good. Those that a consumer holds are left."],
      verb: "Delete",
      past: "deleted",
      isDangerous: true,
    },
    chosen,
  );
}

/** @param {Backlog} backlog @param {Chosen} [chosen] */
export function askToMove(backlog, chosen) {
  askAboutMessages(
    {
      action: "queue.move",
      target: { from: backlog.target.name },
      title: "Move messages",
      text: ["The messages leave ", name(backlog.name), " and go to the end of another queue."],
      fields: textField("To the queue", "to", { required: true }),
      verb: "Move",
      past: "moved",
    },
    chosen,
  );
}

/** @param {Backlog} backlog @param {Chosen} [chosen] */
export function askToRequeue(backlog, chosen) {
  askAboutMessages(
    {
      action: "queue.requeue",
      target: backlog.target,
      title: "Requeue dead letters",
      text: "Each goes back to the queue or subscription in which it failed, and is tried afresh.",
      fields: checkField("Also those whose lifetime has run out", "include_expired"),
      verb: "Requeue",
      past: "requeued",
    },
    chosen,
  );
}

/** @param {Backlog} backlog */
export function askToDelete(backlog) {
  ask({
    title: `Delete the ${backlog.noun}`,
    text: ["This deletes ", name(backlog.name), " and its messages for good."],
    confirm: `Delete the ${backlog.noun}`,
    isDangerous: true,
    async weigh() {
      // The table's figures can be many seconds old.
      const [row] = (await get(`commands/${backlog.noun}.list`, backlog.row)).rows;
      if (!row) throw new Error(`The ${backlog.noun} is gone already`);
      if (row.depth === null) throw new Error("Its owner is cut off, so its messages cannot be counted");
      if (row.consumers > 0) throw new Error(`It has ${counted(row.consumers, "consumer")}, which must close first`);
      return { text: `${counted(row.depth + row.in_flight, "message")} will be lost.` };
    },
    async run() {
      await command(`${backlog.noun}.delete`, backlog.target);
      location.hash = addressOf(backlog.table);
      return `Deleted ${backlog.name}`;
    },
  });
}

/** The hosts that could own a queue. */
async function reachableHosts() {
  const { status, peers } = await overview();
  const hosts = [status, .../** @type {Row[]} */ (peers).filter((peer) => peer.reachable)];
  return hosts.filter(Boolean).map((host) => /** @type {string} */ (host.host));
}

/** @param {Backlog} backlog @param {Row} row */
export async function askForOwner(backlog, row) {
  ask({
    title: "Change the owner",
    text: [
      name(backlog.name),
      ` moves with its ${count(row.depth)} waiting messages. Programs keep running, and the order is kept.`,
    ],
    fields: labelled(
      "New owner",
      select(
        "host",
        (await reachableHosts()).filter((host) => host !== row.owner),
      ),
    ),
    confirm: "Change the owner",
    async run({ host }) {
      await command("queue.set-owner", { ...backlog.target, host });
      return `${host} now owns ${backlog.name}`;
    },
  });
}

export async function askToCreateQueue() {
  const hosts = await reachableHosts().catch(() => []);
  ask({
    title: "New queue",
    fields: [
      textField("Name", "name", { required: true, placeholder: "orders.eu" }),
      hosts.length > 1 && labelled("Owner", select("owner", hosts), "The host that holds its messages."),
    ],
    confirm: "Create",
    async run(values) {
      await command("queue.create", values);
      location.hash = addressOf("queue", { name: values.name?.replace(/^queue:/, "") });
      return `Created ${values.name}`;
    },
  });
}
