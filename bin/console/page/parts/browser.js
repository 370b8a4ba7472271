// Browses the messages of a queue or a subscription without consuming them, and acts on chosen ones.
import { setState, state } from "../lib/address.js";
import { ApiError, UNREACHABLE, get, messageOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { live, refresh, show } from "../lib/live.js";
import { idOfKey, keyOfMessage, selectorOfKeys } from "../lib/values.js";
import { askToMove, askToPurge, askToRequeue } from "./backlog_actions.js";
import { toast } from "./dialog.js";
import { FAILED, PROPERTIES, REASON, SENT, SIZE, bodyColumn } from "./message_columns.js";
import { openMessage } from "./message_view.js";
import { pager, table } from "./table.js";
import { whyList } from "./why.js";
import { button, card, choice, empty, selectorBox } from "./widgets.js";

const PAGE_SIZE = 25;

/** @param {Backlog} backlog @param {Rights} rights @param {string[]} keys @param {() => void} done */
function actionsOn(backlog, rights, keys, done) {
  const chosen = { selector: selectorOfKeys(keys), count: keys.length, done };
  return (
    rights.manage && [
      backlog.isDeadLetters && button("Requeue", () => askToRequeue(backlog, chosen), "small primary"),
      backlog.noun === "queue" && button("Move", () => askToMove(backlog, chosen), "small"),
      button("Delete", () => askToPurge(backlog, chosen), "small danger"),
    ]
  );
}

/** @param {Backlog} backlog @param {Rights} rights @param {string} key @param {Row} [listed] */
async function open(backlog, rights, key, listed) {
  let row = listed;
  if (!row || row.preview !== undefined) {
    const query = { ...backlog.source, which: state().which, selector: selectorOfKeys([key]), whole: true, limit: 1 };
    row = (await get("messages", query)).rows[0] ?? listed;
  }
  if (!row) throw new Error("That message is no longer waiting");
  const why =
    rights.manage &&
    backlog.noun === "queue" &&
    !backlog.isDeadLetters &&
    whyList(async () => ({ dest: `queue:${backlog.name}`, id: idOfKey(key) }));
  const dialog = openMessage(row, [
    h(
      "div",
      { class: "actions" },
      actionsOn(backlog, rights, [key], () => dialog.close()),
    ),
    why,
  ]);
  setState({ message: key });
  dialog.addEventListener("close", () => state().message === key && setState({ message: null }));
}

/** @param {Set<string>} chosen @param {string[]} keys @param {string} title @param {() => void} redraw */
function checkbox(chosen, keys, title, redraw) {
  const checked = keys.every((key) => chosen.has(key));
  function onchange() {
    for (const key of keys) checked ? chosen.delete(key) : chosen.add(key);
    redraw();
  }
  return h("input", { type: "checkbox", "aria-label": title, checked, onchange });
}

/** @param {unknown} error @returns {never} */
function pointToOutgoing(error) {
  if (error instanceof ApiError && error.code === UNREACHABLE)
    error.message += ". “To forward” lists what waits on this host.";
  throw error;
}

/** @param {Backlog} backlog @param {Rights} rights */
export function browserCard(backlog, rights) {
  /** @type {Set<string>} */
  const chosen = new Set();
  const offsetNow = () => Number(state().offset ?? 0);
  const clear = () => chosen.clear();

  /** @param {string} key @param {Row} [listed] */
  function openOrSay(key, listed) {
    open(backlog, rights, key, listed).catch((error) => {
      setState({ message: null });
      toast(messageOf(error), "warning");
    });
  }

  /** @param {Row} page @param {() => void} redraw */
  function render({ rows, more }, redraw) {
    const offset = offsetNow();
    const previous = offset > 0 ? Math.max(offset - PAGE_SIZE, 0) : null;
    const keys = /** @type {Row[]} */ (rows).map((row) => keyOfMessage(row.message)).filter(Boolean);
    for (const key of chosen) if (!keys.includes(key)) chosen.delete(key);
    if (rows.length === 0)
      return [
        empty(
          state().selector ? "No message matches" : "No messages",
          "A message that a consumer holds is not listed.",
        ),
        offset > 0 && pager("", previous, null),
      ];
    const canChoose = rights.manage && keys.length > 0;
    /** @param {Row} row */
    const chooser = ({ message }) =>
      message.id && checkbox(chosen, [keyOfMessage(message)], "Choose this message", redraw);
    /** @type {Column[]} */
    const columns = [
      ...(canChoose ? [{ title: "", cell: chooser }] : []),
      bodyColumn((row) => (row.message.id ? openOrSay(keyOfMessage(row.message), row) : openMessage(row))),
      ...(backlog.isDeadLetters ? [REASON, FAILED] : [PROPERTIES, SENT]),
      SIZE,
    ];
    return [
      canChoose &&
        h(
          "div",
          { class: "chosen" },
          h(
            "label",
            { class: "check" },
            checkbox(chosen, keys, "Choose all on this page", redraw),
            chosen.size > 0 ? `${chosen.size} chosen` : "Choose all on this page",
          ),
          h("div", { class: "actions" }, chosen.size > 0 && actionsOn(backlog, rights, [...chosen], clear)),
        ),
      table(columns, rows),
      pager(
        `Messages ${count(offset + 1)}–${count(offset + rows.length)}, in the order of delivery`,
        previous,
        more ? offset + rows.length : null,
      ),
    ];
  }

  /** @type {HTMLElement} */
  const list = live(
    () =>
      get("messages", {
        ...backlog.source,
        which: state().which,
        selector: state().selector,
        offset: offsetNow(),
        limit: PAGE_SIZE,
      }).catch(pointToOutgoing),
    render,
    // A selector or a far page may read the whole queue, and rows must not move under the pointer.
    () => chosen.size === 0 && !state().selector && offsetNow() === 0 && !list.matches(":has(tbody:hover)"),
  );
  const wanted = state().message;
  if (wanted) openOrSay(wanted);
  const which = choice("Which messages", "which", [
    ["all", "All"],
    ["waiting", "Due"],
    ["delayed", "Delayed"],
    ["outgoing", "To forward"],
  ]);
  const toolbar = h(
    "div",
    { class: "toolbar" },
    selectorBox("Browse", (selector) => show({ selector, offset: null })),
    which,
  );
  return card(
    "Messages",
    [toolbar, list],
    button("Reload", () => refresh(), "small"),
  );
}
