// One message in full: its headers, its properties and its body of any kind.
import { download, h, patch } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { bytesOf, hexDump, indentJson, textOf, typedValue } from "../lib/values.js";
import { openDialog } from "./dialog.js";
import { table } from "./table.js";
import { button, facts, name } from "./widgets.js";

// More than this would make the browser crawl. The download has it all.
const MOST_TEXT = 200_000;
const MOST_BYTES = 16_384;
const MOST_ENTRIES = 1000;

const NOT_HEADERS = ["properties", "text", "bytes", "map", "stream", "object"];
const TIMES = ["timestamp", "expiration", "delivery_time", "JMS_zjms_dead_lettered_at"];

/** @param {string} key @param {unknown} value */
function headerText(key, value) {
  if (typeof value === "number" && TIMES.includes(key)) return value === 0 ? "never" : format.moment(value);
  if (typeof value === "number" && (key === "ttl" || key === "delay")) return `${format.duration(value)} left`;
  return typeof value === "boolean" ? format.column(key, value) : typedValue(value).text;
}

/** @param {string} title @param {[string, unknown][]} entries */
function typedTable(title, entries) {
  if (entries.length === 0) return h("p", { class: "dim" }, "None.");
  const rows = entries.slice(0, MOST_ENTRIES).map(([key, value]) => ({ name: key, value, ...typedValue(value) }));
  /** @param {Row} row */
  const valueOf = (row) => [
    h("code", {}, name(row.text.slice(0, MOST_TEXT))),
    TIMES.includes(row.name) && h("span", { class: "dim" }, ` ${format.moment(row.value)}`),
  ];
  return table(
    [
      { title, cell: (row) => name(row.name) },
      { title: "Type", minor: true, cell: (row) => h("span", { class: "dim" }, row.type) },
      { title: "Value", wide: true, cell: valueOf },
    ],
    rows,
  );
}

/** @param {boolean} isCut */
function cutNote(isCut) {
  return isCut && h("p", { class: "dim" }, "Only the start is shown. Download the body to have it all.");
}

/** @param {string} text */
function textView(text) {
  return [h("pre", {}, text.slice(0, MOST_TEXT)), cutNote(text.length > MOST_TEXT)];
}

/** The ways to show the body, the best first. @param {string} kind @param {any} body @returns {[string, () => Child][]} */
function viewsOf(kind, body) {
  if (kind === "map" || kind === "stream") {
    const entries = Object.entries(body);
    return [
      [
        "Values",
        () => [typedTable(kind === "map" ? "Name" : "Field", entries), cutNote(entries.length > MOST_ENTRIES)],
      ],
    ];
  }
  const bytes = kind === "text" ? new TextEncoder().encode(body) : bytesOf(body);
  const text = kind === "text" ? body : textOf(bytes);
  const indented = text !== undefined && text.length <= MOST_TEXT ? indentJson(text) : undefined;
  /** @type {[string, () => Child][]} */
  const views = [
    [
      "Hex",
      () => [h("pre", { class: "hex" }, hexDump(bytes.subarray(0, MOST_BYTES))), cutNote(bytes.length > MOST_BYTES)],
    ],
  ];
  if (text !== undefined) views.unshift(["Text", () => textView(text)]);
  if (indented !== undefined) views.unshift(["JSON", () => textView(indented)]);
  return views;
}

/** @param {Row} row */
function bodySection({ kind, size, preview, message }) {
  const title = h("h3", {}, "Body ", h("span", { class: "dim" }, kind !== "none" && `${kind}, ${format.size(size)}`));
  const body = message[kind];
  if (preview !== undefined)
    return [title, h("pre", {}, preview), h("p", { class: "dim" }, "Only the start of a large body was kept.")];
  if (body === undefined || body === null)
    return [title, h("p", { class: "dim" }, kind === "none" ? "None." : "Null.")];

  const views = viewsOf(kind, body);
  const section = h("div");
  const content = () => (kind === "text" ? body : typeof body === "string" ? bytesOf(body) : JSON.stringify(body));
  const save = () => download(message.id?.replace("ID:", "") ?? "message", content());
  /** @param {number} chosen */
  function choose(chosen) {
    const buttons = views.map(([text], index) =>
      h("button", { type: "button", "aria-pressed": String(index === chosen), onclick: () => choose(index) }, text),
    );
    const tools = h(
      "div",
      { class: "actions" },
      views.length > 1 && h("div", { class: "choice" }, buttons),
      button("Download", save, "small"),
    );
    patch(section, [h("div", { class: "section-heading" }, title.cloneNode(true), tools), views[chosen][1]()]);
  }
  choose(0);
  return section;
}

/** @param {Row} properties */
function failureNote({ JMS_zjms_reason: reason, JMS_zjms_origin: origin }) {
  return (
    typeof reason === "string" &&
    h("p", { class: "stake" }, "It failed in ", name(String(origin ?? "its queue")), ". ", name(reason))
  );
}

/** @param {Row} row As /api/messages gives it. @param {Child} top What the page has to say about it, or to offer. */
export function openMessage(row, top = null) {
  const headers = Object.entries(row.message).filter(([key]) => !NOT_HEADERS.includes(key));
  const content = [
    top,
    failureNote(row.message.properties),
    bodySection(row),
    h("h3", {}, "Properties"),
    typedTable("Name", Object.entries(row.message.properties)),
    h("h3", {}, "Headers"),
    facts(headers.map(([key, value]) => [format.label(key), name(headerText(key, value))])),
  ];
  return openDialog("Message", h("div", { class: "content" }, content), "drawer");
}
