// Figures as people read them. One that is not known shows as a dash.

const UNKNOWN = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const tenths = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @typedef {number | null | undefined} Figure */

/** @param {Figure} number */
export function count(number) {
  return typeof number === "number" ? whole.format(number) : UNKNOWN;
}

/** @param {Figure} number */
export function rate(number) {
  return typeof number === "number" ? (number < 10 ? tenths : whole).format(number) : UNKNOWN;
}

/** @param {number} number */
export function compact(number) {
  return short.format(number);
}

/** @param {Figure} number @param {string} noun */
export function counted(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {Figure} bytes */
export function size(bytes) {
  if (typeof bytes !== "number") return UNKNOWN;
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  return `${rate(bytes / 1024 ** power)} ${units[power]}`;
}

/** @param {Figure} ms */
export function duration(ms) {
  if (typeof ms !== "number") return UNKNOWN;
  const seconds = Math.floor(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 1) return `${Math.round(ms)} ms`;
  if (minutes < 1) return `${seconds} s`;
  if (hours < 1) return `${minutes} min`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** @param {number} ms Since 1970. @param {boolean} hasSeconds */
export function timeOfDay(ms, hasSeconds = true) {
  return new Date(ms).toLocaleTimeString("en-GB", { timeStyle: hasSeconds ? "medium" : "short" });
}

/** The date and time in the browser's zone. @param {unknown} ms Since 1970. */
export function moment(ms) {
  const date = new Date(typeof ms === "number" && ms !== 0 ? ms : NaN);
  if (Number.isNaN(date.getTime())) return UNKNOWN;
  return `${date.toLocaleDateString("sv")} ${timeOfDay(date.getTime())}`;
}

/** A column's name as a label: store_syncs is "Store syncs". @param {string} name */
export function label(name) {
  const words = name.replace(/_ms$/, "").replaceAll("_", " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

/** Any column's value. Its name tells durations and sizes from counts. @param {string} name @param {unknown} value */
export function column(name, value) {
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value !== "number" || name === "pid") return String(value ?? UNKNOWN);
  if (name.startsWith("max_") && value === 0) return "no limit";
  if (name.endsWith("_ms")) return duration(value);
  return /bytes$|^max_(disk|memory)$/.test(name) ? size(value) : count(value);
}
