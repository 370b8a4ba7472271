// The small pieces that pages are made of.
import { state } from "../lib/address.js";
import { h } from "../lib/dom.js";
import { show } from "../lib/live.js";

/** @param {string} text @param {() => unknown} onclick @param {string} style "primary", "danger", "small" or "" */
export function button(text, onclick, style = "") {
  return h("button", { type: "button", class: style, onclick, "data-key": text }, text);
}

/** Text that a user chose, kept from reordering the text around it. @param {string} text */
export function name(text) {
  return h("bdi", { class: "name" }, text);
}

/** @param {string} href @param {string} text */
export function link(href, text) {
  return h("a", { href }, name(text));
}

/** @param {string} text @param {string} tone "good", "warning", "critical", "notice" or "" */
export function badge(text, tone = "") {
  return h("span", { class: `badge ${tone}` }, text);
}

/** @param {string} title @param {Child} advice */
export function empty(title, advice = null) {
  return h("div", { class: "empty" }, h("strong", {}, title), advice);
}

/** @param {Child} title @param {Child} actions @param {[string, string]} [parent] The address and title above. */
export function heading(title, actions = null, parent) {
  return h(
    "header",
    { class: "heading" },
    h("div", {}, parent && h("a", { class: "parent", href: parent[0] }, parent[1]), h("h1", {}, title)),
    h("div", { class: "actions" }, actions),
  );
}

/** @param {string | null} title @param {Child} content @param {Child} tools */
export function card(title, content, tools = null) {
  const header = title !== null && h("header", {}, h("h2", {}, title), h("div", { class: "actions" }, tools));
  return h("section", { class: "card", "aria-label": title }, header, content);
}

/** @param {{title: string, value: string, note?: string, href?: string, tone?: string | false}[]} list */
export function tiles(list) {
  return h(
    "div",
    { class: "tiles" },
    list.map(({ title, value, note, href, tone }) =>
      h(
        href ? "a" : "div",
        { class: `tile ${tone || ""}`, href },
        h("span", {}, title),
        h("strong", {}, value),
        h("small", {}, note ?? "\u00a0"),
      ),
    ),
  );
}

/** @param {[string, Child][]} pairs */
export function facts(pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.map(([title, value]) => h("div", {}, h("dt", {}, title), h("dd", {}, value))),
  );
}

/**
 * Buttons that choose the value of `key` in the address. The first is the default.
 * @param {string} title @param {string} key @param {[string, string][]} options Each value and its text.
 */
export function choice(title, key, options) {
  const chosen = state()[key] ?? options[0][0];
  const buttons = options.map(([value, text], index) =>
    h("button", { type: "button", "aria-pressed": String(value === chosen), onclick: () => choose(index) }, text),
  );
  /** @param {number} index */
  function choose(index) {
    buttons.forEach((each, at) => each.setAttribute("aria-pressed", String(at === index)));
    show({ [key]: index > 0 ? options[index][0] : null, offset: null });
  }
  return h("div", { class: "choice", role: "group", "aria-label": title }, buttons);
}

/** Searches as the user types. @param {string} placeholder */
export function searchBox(placeholder) {
  let timer = 0;
  const input = h("input", {
    type: "search",
    placeholder,
    "aria-label": placeholder,
    value: state().search,
    spellcheck: "false",
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(() => input.isConnected && show({ search: input.value || null, offset: null }), 120);
    },
  });
  return input;
}

/** Takes a selector, which counts once it is submitted. @param {string} action @param {(selector: string | null) => void} apply */
export function selectorBox(action, apply) {
  const input = h("input", {
    type: "search",
    class: "code",
    placeholder: "Selector, such as region = 'eu' AND qty > 100",
    "aria-label": "Selector",
    value: state().selector,
    spellcheck: "false",
  });
  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    apply(input.value.trim() || null);
  }
  return h("form", { class: "selector", onsubmit }, input, h("button", {}, action));
}

/** Says why the overview lacks something. @param {string} what @param {Row} overview */
export function unseen(what, { absence, refused }) {
  return absence && !refused
    ? empty(`The ${what} cannot be seen`, "No dispatcher is active here.")
    : empty(`You do not have the right to see the ${what}`);
}
