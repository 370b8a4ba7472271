// The XA branches of this host, and settling them by hand.
import { command } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted, duration } from "../lib/format.js";
import { actions, figure, text } from "../parts/columns.js";
import { ask } from "../parts/dialog.js";
import { badge, button, empty, heading, name } from "../parts/widgets.js";
import { listCard } from "./lists.js";

const BY_HAND =
  "Do this only if its transaction manager will not come back, and you know what the other resources did.";

/** @param {Row} branch @param {string} verb @param {string} action @param {string} warning @param {string} stake */
function settleButton(branch, verb, action, warning, stake) {
  const question = () =>
    ask({
      title: `${verb} the branch`,
      text: [h("code", {}, name(branch.xid)), h("br"), warning],
      confirm: verb,
      isDangerous: true,
      weigh: async () => ({ text: stake }),
      async run() {
        await command(action, { xid: branch.xid });
        return "Done";
      },
    });
  return button(verb, question, "small");
}

/** @param {Row} branch */
function buttonsOf(branch) {
  const [sent, received] = [counted(branch.sends, "sent message"), counted(branch.receives, "received message")];
  if (branch.state !== "prepared")
    return settleButton(
      branch,
      "Forget",
      "xa.forget",
      "Its manager can then no longer learn the outcome.",
      "No message is at stake.",
    );
  return [
    settleButton(branch, "Commit", "xa.commit", BY_HAND, `${sent} will be delivered, and ${received} deleted.`),
    settleButton(branch, "Roll back", "xa.rollback", BY_HAND, `${sent} will be lost, and ${received} delivered again.`),
  ];
}

export function transactionsPage() {
  return [
    heading("Transactions"),
    listCard("Search the branches", null, {
      path: "commands/xa.list",
      columns: [
        text("XID", "xid", { wide: true, cell: (branch) => h("code", {}, name(branch.xid)) }),
        text("State", "state", { cell: (branch) => badge(branch.state, branch.state === "prepared" ? "warning" : "") }),
        figure("Sends", "sends", { minor: true }),
        figure("Receives", "receives", { minor: true }),
        figure("Age", "age_ms", { minor: true }, duration),
        actions(buttonsOf),
      ],
      sort: "-age_ms",
      ifNone: () =>
        empty(
          "No XA branch is in doubt on this host",
          "A branch shows here from when it is prepared until its manager completes it.",
        ),
    }),
  ];
}
