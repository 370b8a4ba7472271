// The state of the view, which is all in the address: #/PAGE?NAME=VALUE&...

/** @param {Arguments} values */
export function queryOf(values) {
  const pairs = Object.entries(values).filter(([, value]) => value !== null && value !== undefined);
  return pairs.length > 0 ? `?${new URLSearchParams(pairs.map(([name, value]) => [name, String(value)]))}` : "";
}

/** @param {string} page @param {Arguments} values */
export function addressOf(page, values = {}) {
  return `#/${page}${queryOf(values)}`;
}

export function currentPage() {
  return /^#\/([a-z-]+)/.exec(location.hash)?.[1] ?? "overview";
}

/** @returns {Values} */
export function state() {
  const start = location.hash.indexOf("?");
  return start < 0 ? {} : Object.fromEntries(new URLSearchParams(location.hash.slice(start)));
}

/** Changes the state without adding to the browser's history. @param {Arguments} changes */
export function setState(changes) {
  history.replaceState(null, "", addressOf(currentPage(), { ...state(), ...changes }));
}

/** The page of a row of queues, subscriptions or topics. @param {string} table @param {Row} row */
export function addressOfRow(table, row) {
  if (table === "queues") return addressOf("queue", { name: row.name });
  if (table === "topics") return addressOf("topic", { name: row.name });
  if (table !== "subscriptions") return addressOf(table);
  return addressOf("subscription", { name: row.name, client_id: row.client_id ?? "", kind: row.kind });
}

/** Takes the token out of the address, so that it stays out of the history and of bookmarks. */
export function takeToken() {
  if (!location.hash.startsWith("#token=")) return undefined;
  const token = location.hash.slice("#token=".length);
  history.replaceState(null, "", addressOf("overview"));
  return token;
}
