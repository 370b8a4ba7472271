// The dialog that sends a message. It writes the same JSON that zjms-send --json reads.
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { base64Of } from "../lib/values.js";
import { ask, checkField, labelled, select, textField } from "./dialog.js";
import { button, name } from "./widgets.js";

const PROPERTY_TYPES = ["string", "bool", "int", "long", "double", "float", "short", "byte"];

/** @type {Record<string, string>} */
const PLACEHOLDERS = {
  text: "Any text",
  bytes: "Text, to send as UTF-8; or choose a file",
  map: '{"symbol": "GOLD", "qty": {"int": 5}}',
  stream: '["GOLD", 2410.5, {"int": 5}]',
  object: "Choose a file that holds a serialized object",
  none: "",
};

function bodyEditor() {
  const kind = select("kind", Object.keys(PLACEHOLDERS));
  const text = h("textarea", { name: "body", rows: 6, class: "code", spellcheck: "false" });
  const file = h("input", { type: "file" });
  const [textLabel, fileLabel] = [labelled("Body", text), labelled("File", file)];
  const isBinary = () => kind.value === "bytes" || kind.value === "object";
  function adapt() {
    text.placeholder = PLACEHOLDERS[kind.value];
    textLabel.hidden = kind.value === "none" || kind.value === "object";
    fileLabel.hidden = !isBinary();
  }
  kind.onchange = adapt;
  adapt();

  /** The body as a member of a JSON object. What the user typed goes in as it is, since parsing would round a long. */
  async function member() {
    if (kind.value === "none") return [];
    if (kind.value === "text") return [`"text":${JSON.stringify(text.value)}`];
    if (isBinary()) {
      const source = file.files?.[0] ?? new Blob([textLabel.hidden ? "" : text.value]);
      if (source.size > 11 * 2 ** 20)
        throw new Error("The console sends a file of at most 11 MiB; use zjms-send --file");
      return [`"${kind.value}":"${base64Of(new Uint8Array(await source.arrayBuffer()))}"`];
    }
    JSON.parse(text.value);
    return [`"${kind.value}":${text.value}`];
  }
  return { fields: [textLabel, fileLabel, labelled("Kind of body", kind)], member };
}

function propertyEditor() {
  const list = h("div", { class: "properties" });
  /** @type {Set<() => string>} */
  const members = new Set();
  function add() {
    const key = h("input", { required: true, placeholder: "Name", "aria-label": "Property name" });
    const type = select("", PROPERTY_TYPES);
    const value = h("input", { placeholder: "Value", "aria-label": "Property value" });
    const member = () => `${JSON.stringify(key.value.trim())}:${JSON.stringify({ [type.value]: value.value })}`;
    /** @type {HTMLElement} */
    const line = h(
      "div",
      {},
      key,
      type,
      value,
      button("Remove", () => (line.remove(), members.delete(member)), "small"),
    );
    type.ariaLabel = "Property type";
    members.add(member);
    list.append(line);
    key.focus();
  }
  return {
    fields: [list, h("div", {}, button("Add a property", add, "small"))],
    member: () => `"properties":{${Array.from(members, (member) => member()).join(",")}}`,
  };
}

function headerFields() {
  const seconds = { type: "number", min: 0, step: "any" };
  return h(
    "details",
    {},
    h("summary", {}, "Headers and delivery"),
    h(
      "div",
      { class: "columns" },
      textField("Type", "type"),
      textField("Correlation id", "correlation_id"),
      textField("Reply to", "reply_to", { placeholder: "queue:replies" }),
      textField("Priority", "priority", { type: "number", min: 0, max: 9, placeholder: "4" }),
      textField("Time to live, in seconds", "ttl", { ...seconds, placeholder: "For ever" }),
      textField("Delay, in seconds", "delay", { ...seconds, placeholder: "None" }),
    ),
    checkField("Persistent", "persistent", true),
  );
}

/** @param {Values} values */
function headerMembers({ type, correlation_id, reply_to, priority, ttl, delay, persistent }) {
  /** @param {string | undefined} text @param {number} scale */
  const number = (text, scale) => text && Math.round(Number(text) * scale);
  const headers = {
    type,
    correlation_id,
    reply_to,
    priority: number(priority, 1),
    ttl: number(ttl, 1000),
    delay: number(delay, 1000),
    persistent: Boolean(persistent),
  };
  return JSON.stringify(headers).slice(1, -1);
}

/** @param {string} [destination] As queue:NAME or topic:NAME. Without one, the dialog asks. */
export function askToSend(destination) {
  const body = bodyEditor();
  const properties = propertyEditor();
  ask({
    title: "Send a message",
    text: destination && ["To ", name(destination)],
    fields: [
      !destination &&
        textField("To", "destination", { required: true, placeholder: "queue:orders, topic:prices or a bound name" }),
      body.fields,
      properties.fields,
      headerFields(),
    ],
    confirm: "Send",
    style: "large",
    async run(values) {
      const members = [...(await body.member()), properties.member(), headerMembers(values)];
      await call("POST", "messages", { destination: destination ?? values.destination }, `{${members.join(",")}}`);
      return "Sent";
    },
  });
}
