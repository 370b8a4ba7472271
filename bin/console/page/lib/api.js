// Calls the console's API as whoever is logged in.
import { queryOf } from "./address.js";

// Local storage belongs to one host and port, and lets a link open in a new tab.
const KEY = "zjms-login";

export const NO_ANSWER = 0;
export const UNAUTHORIZED = 401;
export const FORBIDDEN = 403;
export const NOT_FOUND = 404;

// The library's ZJMS_EUNREACHABLE.
export const UNREACHABLE = 31;

export class ApiError extends Error {
  /** @param {string} message @param {number} status @param {number} [code] */
  constructor(message, status, code) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
    this.code = code;
  }
}

/** @param {unknown} error */
export function statusOf(error) {
  return error instanceof ApiError ? error.status : undefined;
}

/** @param {unknown} error */
export function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {string} method @param {string} path @param {Arguments} query @param {string} [body] @returns {Promise<Row>} */
export async function call(method, path, query = {}, body) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(KEY) ?? ""}`, "Content-Type": "application/json" };
  let response, reply;
  try {
    response = await fetch(`api/${path}${queryOf(query)}`, { method, headers, body, keepalive: method === "DELETE" });
    reply = await response.json();
  } catch {
    const doubt = method === "POST" ? ", so this may or may not have been done" : "";
    throw new ApiError(`the console does not answer${doubt}`, NO_ANSWER);
  }
  if (!response.ok) throw new ApiError(reply.error, response.status, reply.code);
  return reply;
}

/** @param {string} path @param {Arguments} query */
export function get(path, query = {}) {
  return call("GET", path, query);
}

/** @param {string} path @param {Arguments} values */
export function post(path, values = {}) {
  const body = JSON.stringify(values, (_, value) => value ?? undefined);
  return call("POST", path, {}, body);
}

/** Runs a command of zjms-admin that changes something, and gives its first row. @param {string} action @param {Arguments} values */
export async function command(action, values) {
  const { rows } = await post(`commands/${action}`, values);
  return /** @type {Row} */ (rows[0] ?? {});
}

export function isLoggedIn() {
  return localStorage.getItem(KEY) !== null;
}

/** @param {Arguments} credentials */
export async function logIn(credentials) {
  localStorage.setItem(KEY, (await post("login", credentials)).key);
}

export async function logOut() {
  await post("logout").catch(() => {});
  localStorage.removeItem(KEY);
}
