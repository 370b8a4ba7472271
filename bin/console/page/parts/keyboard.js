// The keys that work on every page.
import { addressOf } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { openDialog } from "./dialog.js";

/** @typedef {{page: string, title: string, key: string}} Section */

/** @param {number} step */
function focusRow(step) {
  const rows = [...document.querySelectorAll("main tbody tr")].filter((row) => row.querySelector("a, button"));
  const at = rows.findIndex((row) => row.contains(document.activeElement));
  const target = rows[Math.max(at + step, 0)]?.querySelector("a, button");
  if (target instanceof HTMLElement) target.focus();
}

function focusSearch() {
  const input = document.querySelector("main input[type=search]");
  if (input instanceof HTMLInputElement) input.focus();
  else location.hash = addressOf("queues");
}

/** @param {Section[]} sections */
export function showKeys(sections) {
  const keys = [
    ["/", "Search"],
    ["j", "Next row"],
    ["k", "Previous row"],
    ["Enter", "Open the row"],
    ["Esc", "Close a dialog"],
    ["?", "This list"],
    ...sections.map(({ key, title }) => [`g ${key}`, title]),
  ];
  const lines = keys.map(([key, title]) =>
    h(
      "div",
      {},
      h(
        "span",
        {},
        key.split(" ").map((each) => h("kbd", {}, each)),
      ),
      title,
    ),
  );
  openDialog("Keys", h("div", { class: "content keys" }, lines));
}

/** @param {Section[]} sections */
export function listenToKeys(sections) {
  /** @type {Map<string, () => void>} */
  const actions = new Map([
    ["/", focusSearch],
    ["j", () => focusRow(1)],
    ["k", () => focusRow(-1)],
    ["?", () => showKeys(sections)],
  ]);
  for (const { key, page } of sections) actions.set(`g ${key}`, () => (location.hash = addressOf(page)));
  let prefix = "";
  addEventListener("keydown", (event) => {
    const target = event.target instanceof Element ? event.target : document.body;
    if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
    const isTyping = target.matches("input:not([type=checkbox]), textarea, select");
    const key = event.key === "ArrowDown" && target.matches("[type=search]") ? "j" : isTyping ? "" : event.key;
    const action = actions.get(prefix + key);
    prefix = key === "g" ? "g " : "";
    if (!action) return;
    event.preventDefault();
    action();
  });
}
