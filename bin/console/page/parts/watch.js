// Shows the messages of a live topic as they pass.
import { setState, state } from "../lib/address.js";
import { NOT_FOUND, call, get, messageOf, post, statusOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { onLeave } from "../lib/live.js";
import { PROPERTIES, SENT, SIZE, TOPIC, bodyColumn } from "./message_columns.js";
import { openMessage } from "./message_view.js";
import { table } from "./table.js";
import { badge, button, card, empty, selectorBox } from "./widgets.js";

const READ_MS = 400;
const MOST_ROWS = 100;

/** @param {string} topic A name or a pattern. */
export function watchCard(topic) {
  const tools = h("div", { class: "actions" });
  const list = h("div", { class: "watched" });
  const columns = [
    bodyColumn((row) => openMessage(row)),
    ...(/[*>]/.test(topic) ? [TOPIC] : []),
    PROPERTIES,
    SENT,
    SIZE,
  ];
  /** @type {{isOn: boolean, rows: Row[], seen: number, skipped: number, error?: string}} */
  let watch = { isOn: false, rows: [], seen: 0, skipped: 0 };

  function draw() {
    const skipped = watch.skipped > 0 ? `, ${count(watch.skipped)} too fast to show` : "";
    // Rows must not move under the pointer.
    const isHeld = watch.isOn && list.matches(":has(tbody:hover)");
    patch(tools, [
      (watch.isOn || watch.seen > 0) && h("span", { class: "dim" }, `${count(watch.seen)} seen${skipped}`),
      watch.isOn && [isHeld ? badge("held while you point") : badge("watching", "good"), button("Stop", stop, "small")],
    ]);
    if (isHeld) return;
    const idle = watch.isOn
      ? empty("Waiting for a message")
      : empty(
          "Watch what is published",
          "Publishers never wait for a watch. It shows the newest messages, and skips the rest.",
        );
    patch(list, [
      watch.error && h("div", { class: "empty failed" }, h("strong", {}, "The watch has stopped"), watch.error),
      watch.rows.length > 0 ? table(columns, watch.rows) : !watch.error && idle,
    ]);
  }

  /** @param {typeof watch} own @param {string | undefined} selector */
  async function follow(own, selector) {
    const { id } = await post("watches", { destination: `topic:${topic}`, selector });
    try {
      while (own.isOn) {
        const { rows, skipped } = await get(`watches/${id}`);
        own.rows = [...rows, ...own.rows].slice(0, MOST_ROWS);
        own.seen += rows.length + skipped;
        own.skipped += skipped;
        draw();
        await new Promise((resolve) => setTimeout(resolve, READ_MS));
      }
    } catch (error) {
      // The server ends a watch that is not read, as when the browser puts a hidden tab to sleep.
      if (statusOf(error) !== NOT_FOUND) throw error;
      if (own.isOn) return follow(own, selector);
    }
    call("DELETE", `watches/${id}`).catch(() => {});
  }

  function start() {
    watch.isOn = false;
    const own = (watch = { isOn: true, rows: [], seen: 0, skipped: 0 });
    follow(own, state().selector).catch((error) => {
      Object.assign(own, { isOn: false, error: messageOf(error) });
      draw();
    });
    draw();
  }

  function stop() {
    watch.isOn = false;
    setState({ watch: null });
    draw();
  }

  onLeave(() => (watch.isOn = false));
  if (state().watch) start();
  else draw();
  const box = selectorBox("Watch", (selector) => {
    setState({ selector, watch: 1 });
    start();
  });
  return card("Live messages", [h("div", { class: "toolbar" }, box), list], tools);
}
