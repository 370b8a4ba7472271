// Reads the typed values and the bodies of messages, as zjms-send(1) describes their JSON. A long that JavaScript
// cannot hold comes as text, and stays text.

/** @param {any} value @returns {{type: string, text: string}} */
export function typedValue(value) {
  if (value === null) return { type: "null", text: "null" };
  if (typeof value === "object") {
    const [[type, inner]] = Object.entries(value);
    return { type, text: String(inner) };
  }
  if (typeof value === "number") return { type: Number.isInteger(value) ? "long" : "double", text: String(value) };
  return { type: typeof value === "boolean" ? "bool" : "string", text: String(value) };
}

/** @param {string} base64 */
export function bytesOf(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

/** @param {Uint8Array} bytes */
export function base64Of(bytes) {
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}

/** The bytes as text, if that is what they are. @param {Uint8Array} bytes */
export function textOf(bytes) {
  const text = new TextDecoder().decode(bytes);
  return /[^\P{Cc}\t\r\n]|\uFFFD/u.test(text) ? undefined : text;
}

/** @param {Uint8Array} bytes */
export function hexOf(bytes) {
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
}

/** @param {Uint8Array} bytes */
export function hexDump(bytes) {
  const lines = [];
  for (let at = 0; at < bytes.length; at += 16) {
    const line = bytes.subarray(at, at + 16);
    const letters = Array.from(line, (byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : "."));
    lines.push(`${at.toString(16).padStart(6, "0")}  ${hexOf(line).padEnd(47)}  ${letters.join("")}`);
  }
  return lines.join("\n");
}

const MAX_INDENT = 32;

/**
 * Indents text that is a JSON object or array. It moves only white space, since parsing and writing the text again
 * would round large numbers.
 * @param {string} text
 */
export function indentJson(text) {
  try {
    if (typeof JSON.parse(text) !== "object") return undefined;
  } catch {
    return undefined;
  }
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return (depth++, token + newLine());
    if (token === "}" || token === "]") return (depth--, newLine() + token);
    if (token === ",") return token + newLine();
    if (token === ":") return ": ";
    return token.startsWith('"') ? token : token.replace(/\s/g, "");
  });
}

/** A message's body on one line. @param {Row} row */
export function summaryOf(row) {
  const body = row.message[row.kind];
  if (row.preview !== undefined) return row.preview.includes("\uFFFD") && row.kind !== "text" ? "" : row.preview;
  if (body === null || body === undefined) return "";
  if (row.kind === "text") return body.slice(0, 256);
  if (row.kind === "stream") return body.map((/** @type {unknown} */ value) => typedValue(value).text).join(", ");
  if (row.kind === "map")
    return Object.entries(body)
      .map(([name, value]) => `${name}: ${typedValue(value).text}`)
      .join(", ");
  const bytes = bytesOf(body);
  return textOf(bytes)?.slice(0, 256) ?? hexOf(bytes.subarray(0, 32));
}

/**
 * Tells a message from the others in its queue. One that fails in several subscriptions has a dead letter for each, all
 * with the same id.
 * @param {Row} message
 */
export function keyOfMessage({ id, properties }) {
  const subscription = properties.JMS_zjms_subscription_id;
  return /** @type {string} */ (id && typeof subscription === "string" ? `${id} ${subscription}` : id);
}

/** @param {string} key */
export function idOfKey(key) {
  return key.split(" ", 1)[0];
}

/** A selector for just the messages with these keys. @param {string[]} keys */
export function selectorOfKeys(keys) {
  /** @param {string} text */
  const quoted = (text) => `'${text.replaceAll("'", "''")}'`;
  const terms = keys.map((key) => {
    const id = idOfKey(key);
    const subscription = key === id ? "IS NULL" : `= ${quoted(key.slice(id.length + 1))}`;
    return `JMSMessageID = ${quoted(id)} AND JMS_zjms_subscription_id ${subscription}`;
  });
  return terms.join(" OR ");
}
