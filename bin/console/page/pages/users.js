// The group's users and their rights.
import { command } from "../lib/api.js";
import { download, h } from "../lib/dom.js";
import { may } from "../lib/rights.js";
import { actions, text } from "../parts/columns.js";
import { ask, labelled, openDialog, select, textField } from "../parts/dialog.js";
import { button, empty, heading, name } from "../parts/widgets.js";
import { listCard } from "./lists.js";

const RIGHTS = ["send", "receive", "manage"];

/** The console keeps no copy, so this is the one time that the settings can be had. @param {Row} row */
function showSettings({ name: user, settings }) {
  const content = [
    h(
      "p",
      {},
      "A program connects as ",
      name(user),
      " when ZJMS_CONFIG names a file with this text. It is shown only now.",
    ),
    h("pre", {}, settings),
    h(
      "div",
      {},
      button("Download", () => download(`${user}.conf`, settings), "primary"),
    ),
  ];
  openDialog("Settings for the user", h("div", { class: "content" }, content), "large");
}

/** @param {string} title @param {string} action @param {string} [user] */
function askForPassword(title, action, user) {
  ask({
    title,
    text: user && ["Programs that connect as ", name(user), " will need the new password."],
    fields: [
      !user && textField("Name", "name", { required: true }, "A new user may do nothing until you grant a right."),
      textField(
        "Password",
        "password",
        { type: "password", autocomplete: "new-password" },
        "Leave it empty for a random one.",
      ),
    ],
    confirm: user ? "Change the password" : "Add",
    async run(values) {
      const row = await command(action, { name: user, ...values });
      if (!values.password) showSettings(row);
      return user ? `Changed the password of ${user}` : `Added ${row.name}`;
    },
  });
}

/** @param {string} user */
function askToGrant(user) {
  ask({
    title: "Grant a right",
    text: ["To ", name(user)],
    fields: [
      labelled("Right", select("right", RIGHTS)),
      textField(
        "On",
        "dest",
        { required: true, placeholder: "queue:orders.>" },
        "* stands for one word, and a final > for the rest. Manage on system makes an administrator.",
      ),
    ],
    confirm: "Grant",
    async run(values) {
      await command("user.grant", { name: user, ...values });
      return `${user} may ${values.right} on ${values.dest}`;
    },
  });
}

/** @param {string} user @param {string} right @param {string} dest */
function askToRevoke(user, right, dest) {
  ask({
    title: "Revoke the right",
    text: [name(user), ` loses ${right} on `, name(dest), " at once, even on open connections. No message is lost."],
    confirm: "Revoke",
    isDangerous: true,
    async run() {
      await command("user.revoke", { name: user, right, dest });
      return "Revoked";
    },
  });
}

/** @param {string} user */
function askToRemove(user) {
  ask({
    title: "Remove the user",
    text: ["The connections of ", name(user), " close at once. The messages that they hold go back to their queues."],
    confirm: "Remove",
    isDangerous: true,
    async run() {
      await command("user.remove", { name: user });
      return `Removed ${user}`;
    },
  });
}

/** @param {Row} user */
function grantsOf(user) {
  const grants = RIGHTS.flatMap((right) =>
    /** @type {string[]} */ (user[right]).map((dest) =>
      h(
        "span",
        { class: "grant" },
        h("span", { class: "dim" }, right),
        name(dest),
        h(
          "button",
          {
            type: "button",
            "aria-label": `Revoke ${right} on ${dest}`,
            onclick: () => askToRevoke(user.name, right, dest),
          },
          "×",
        ),
      ),
    ),
  );
  return h(
    "div",
    { class: "titled" },
    grants,
    button("Grant", () => askToGrant(user.name), "small"),
  );
}

export function usersPage() {
  /** @param {Row} user */
  const buttons = (user) => [
    button("Password", () => askForPassword("Change the password", "user.passwd", user.name), "small"),
    button("Remove", () => askToRemove(user.name), "small danger"),
  ];
  return [
    heading("Users", may("system") && button("New user", () => askForPassword("New user", "user.add"), "primary")),
    listCard("Search the users", null, {
      path: "commands/user.list",
      columns: [text("Name", "name"), { title: "Rights", wide: true, cell: grantsOf }, actions(buttons)],
      sort: "name",
      ifNone: () =>
        empty("There are no users", "Programs that connect over the network need one, and so does a login here."),
    }),
  ];
}
