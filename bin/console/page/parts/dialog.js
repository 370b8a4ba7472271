// Modal dialogs, and the brief notes that say that something was done.
import { messageOf } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { refresh } from "../lib/live.js";
import { button } from "./widgets.js";

/** @param {string} text @param {string} tone */
export function toast(text, tone = "good") {
  const note = h("div", { class: `toast ${tone}` }, text);
  document.getElementById("toasts")?.append(note);
  setTimeout(() => note.remove(), tone === "good" ? 4000 : 10_000);
}

/** Does something that needs no question. @param {() => Promise<unknown>} action @param {string} done */
export async function act(action, done) {
  try {
    await action();
    toast(done);
  } catch (error) {
    toast(messageOf(error), "critical");
  }
  refresh();
}

/** @param {string} title @param {Child} content @param {string} style */
export function openDialog(title, content, style = "") {
  const close = h(
    "button",
    { type: "button", class: "close", "aria-label": "Close", onclick: () => dialog.close() },
    "×",
  );
  const dialog = h(
    "dialog",
    { class: style, "aria-label": title },
    h("header", {}, h("h2", {}, title), close),
    content,
  );
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} title @param {Element} control @param {string} [hint] */
export function labelled(title, control, hint) {
  return h("label", { class: "field" }, h("span", {}, title), control, hint && h("small", {}, hint));
}

/** @param {string} title @param {string} name @param {Record<string, unknown>} attributes @param {string} [hint] */
export function textField(title, name, attributes = {}, hint) {
  return labelled(title, h("input", { name, autocomplete: "off", spellcheck: "false", ...attributes }), hint);
}

/** @param {string} name @param {(string | [string, string])[]} options Each a value, or a value and its text. */
export function select(name, options) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  return h(
    "select",
    { name },
    pairs.map(([value, text]) => h("option", { value }, text)),
  );
}

/** @param {string} title @param {string} name */
export function checkField(title, name, checked = false) {
  return h("label", { class: "check" }, h("input", { type: "checkbox", name, value: "true", checked }), title);
}

/** Names are pasted with stray blanks more often than they have them. @param {HTMLFormElement} form @returns {Values} */
export function valuesOf(form) {
  const entries = [...new FormData(form)].flatMap(([name, value]) => {
    const text = typeof value !== "string" ? "" : name === "password" ? value : value.trim();
    return text ? [[name, text]] : [];
  });
  return Object.fromEntries(entries);
}

/**
 * @typedef {object} Stake What an act would touch.
 * @property {string} text
 * @property {string} [confirm] The button's text, if it depends on the count.
 * @property {number} [count] With 0, there is nothing to confirm.
 */

/**
 * Asks before it runs an act. With `weigh`, the act cannot be confirmed until the user has been shown what is at stake
 * for the values as they are now. A failure shows in the dialog, and success gives a note.
 * @param {{title: string, text?: Child, fields?: Child, confirm: string, isDangerous?: boolean, style?: string,
 *   weigh?(values: Values): Promise<Stake>, run(values: Values, stake: Stake): Promise<string>}} options
 */
export function ask({ title, text, fields, confirm, isDangerous, style, weigh, run }) {
  const stakeBox = h("p", { class: "stake", role: "status" });
  const errorBox = h("p", { class: "error", role: "alert" });
  const submit = h("button", { class: isDangerous ? "danger filled" : "primary" }, confirm);
  const cancel = button("Cancel", () => dialog.close());
  const content = h("div", { class: "content" }, text && h("p", {}, text), fields, stakeBox, errorBox);
  const form = h("form", { onsubmit, oninput: () => weighSoon(250) }, content, h("footer", {}, cancel, submit));
  const dialog = openDialog(title, form, style);
  /** @type {Stake} */
  let stake = { text: "" };
  let timer = 0;
  let isRunning = false;

  /** @param {number} delay @param {string} [failure] Why the last try failed. */
  function weighSoon(delay, failure) {
    if (!weigh || isRunning) return;
    clearTimeout(timer);
    submit.disabled = true;
    patch(stakeBox, "Counting…");
    const own = (timer = setTimeout(async () => {
      const result = await weigh(valuesOf(form)).catch((error) => new Error(messageOf(error)));
      if (own !== timer) return;
      stake = result instanceof Error ? { text: "", count: 0 } : result;
      patch(errorBox, result instanceof Error ? result.message : failure);
      patch(stakeBox, stake.text || null);
      patch(submit, (stake.count !== 0 && stake.confirm) || confirm);
      submit.disabled = stake.count === 0;
    }, delay));
  }

  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    if (submit.disabled) return;
    submit.disabled = isRunning = true;
    try {
      toast(await run(valuesOf(form), stake));
      dialog.close();
    } catch (error) {
      patch(errorBox, messageOf(error));
      errorBox.scrollIntoView({ block: "nearest" });
      submit.disabled = isRunning = false;
      // An act that failed may have been done in part, so the old count must not be confirmed again.
      if (dialog.open) weighSoon(0, messageOf(error));
      else toast(messageOf(error), "critical");
    }
    refresh();
  }

  weighSoon(0);
  const field = form.querySelector("input, select, textarea");
  // A stray Enter must not confirm a destructive act.
  (field instanceof HTMLElement && !(isDangerous && !field.matches(":invalid")) ? field : cancel).focus();
}
