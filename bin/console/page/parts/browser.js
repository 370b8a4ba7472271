// Browses the messages of a queue or a subscription without consuming them, and acts on chosen ones.
import { setState, state } from "../lib/address.js";
import { ApiError, UNREACHABLE, get, messageOf } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { live, refresh, show } from "../lib/live.js";
import { selectorOfIds } from "../lib/values.js";
import { askToMove, askToPurge, askToRequeue } from "./backlog_actions.js";
import { toast } from "./dialog.js";
import { FAILED, PROPERTIES, REASON, SENT, SIZE, bodyColumn } from "./message_columns.js";
import { openMessage } from "./message_view.js";
import { pager, table } from "./table.js";
import { whyList } from "./why.js";
import { button, card, choice, empty, selectorBox } from "./widgets.js";

const PAGE_SIZE = 25;

/** @param {Backlog} backlog @param {string[]} ids @param {() => void} done */
function actionsOn(backlog, ids, done) {
  const chosen = { selector: selectorOfIds(ids), done };
  return [
    backlog.isDeadLetters && button("Requeue", () => askToRequeue(backlog, chosen), "small primary"),
    backlog.noun === "queue" && button("Move", () => askToMove(backlog, chosen), "small"),
    button("Delete", () => askToPurge(backlog, chosen), "small danger"),
  ];
}

/** @param {Backlog} backlog @param {string} id @param {Row} [listed] */
async function open(backlog, id, listed) {
  let row = listed;
  if (!row || row.preview !== undefined) {
    const query = { ...backlog.source, which: state().which, selector: selectorOfIds([id]), whole: true, limit: 1 };
    row = (await get("messages", query)).rows[0] ?? listed;
  }
  if (!row) throw new Error("That message is no longer waiting");
  const why =
    backlog.noun === "queue" && !backlog.isDeadLetters && whyList(async () => ({ dest: `queue:${backlog.name}`, id }));
  const dialog = openMessage(row, [
    h(
      "div",
      { class: "actions" },
      actionsOn(backlog, [id], () => dialog.close()),
    ),
    why,
  ]);
  setState({ message: id });
  dialog.addEventListener("close", () => state().message === id && setState({ message: null }));
}

/** @param {Backlog} backlog @param {string} id @param {Row} [listed] */
function openOrSay(backlog, id, listed) {
  open(backlog, id, listed).catch((error) => {
    setState({ message: null });
    toast(messageOf(error), "warning");
  });
}

/** @param {Set<string>} chosen @param {string[]} ids @param {string} title @param {() => void} redraw */
function checkbox(chosen, ids, title, redraw) {
  const checked = ids.every((id) => chosen.has(id));
  function onchange() {
    for (const id of ids) checked ? chosen.delete(id) : chosen.add(id);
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

/** @param {Backlog} backlog */
export function browserCard(backlog) {
  /** @type {Set<string>} */
  const chosen = new Set();
  const offsetNow = () => Number(state().offset ?? 0);
  const clear = () => chosen.clear();

  /** @param {Row} page @param {() => void} redraw */
  function render({ rows, more }, redraw) {
    const offset = offsetNow();
    const previous = offset > 0 ? Math.max(offset - PAGE_SIZE, 0) : null;
    const ids = /** @type {Row[]} */ (rows).map((row) => row.message.id).filter(Boolean);
    for (const id of chosen) if (!ids.includes(id)) chosen.delete(id);
    if (rows.length === 0)
      return [
        empty(
          state().selector ? "No message matches" : "No messages",
          "A message that a consumer holds is not listed.",
        ),
        offset > 0 && pager("", previous, null),
      ];
    /** @type {Column[]} */
    const columns = [
      { title: "", cell: (row) => row.message.id && checkbox(chosen, [row.message.id], "Choose this message", redraw) },
      bodyColumn((row) => (row.message.id ? openOrSay(backlog, row.message.id, row) : openMessage(row))),
      ...(backlog.isDeadLetters ? [REASON, FAILED] : [PROPERTIES, SENT]),
      SIZE,
    ];
    return [
      h(
        "div",
        { class: "chosen" },
        h(
          "label",
          { class: "check" },
          checkbox(chosen, ids, "Choose all on this page", redraw),
          chosen.size > 0 ? `${chosen.size} chosen` : "Choose all on this page",
        ),
        h("div", { class: "actions" }, chosen.size > 0 && actionsOn(backlog, [...chosen], clear)),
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
  if (wanted) openOrSay(backlog, wanted);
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
