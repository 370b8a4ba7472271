// Rates and depth over time.
import { state } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h, svg } from "../lib/dom.js";
import * as format from "../lib/format.js";
import { live } from "../lib/live.js";
import { card, choice } from "./widgets.js";

/** @typedef {{title: string, key: string, write(value: number | null): string}} Line */

const FEWEST_POINTS = 31;

/** @type {Record<string, Line>} */
const LINES = {
  in: { title: "In", key: "in_rate", write: format.rate },
  out: { title: "Out", key: "out_rate", write: format.rate },
  depth: { title: "Depth", key: "depth", write: format.count },
};

/** A round number at or above `most`, whose half is round too. @param {number} most */
function ceilingOf(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  return unit * ([2, 3, 4, 6, 8].find((step) => step * unit >= most && (step * unit) % 2 === 0) ?? 10);
}

/** The stretches of known points, each as the x and y of its points. @param {(number | null)[]} points @param {number} top */
function stretchesOf(points, top) {
  /** @type {[number, number][][]} */
  const stretches = [];
  points.forEach((value, x) => {
    if (value === null) return;
    if (x === 0 || points[x - 1] === null) stretches.push([]);
    stretches.at(-1)?.push([x, Number((100 - (100 * value) / top).toFixed(2))]);
  });
  return stretches;
}

/** @param {(number | null)[]} points @param {number} top @param {string} key */
function curve(points, top, key) {
  const stretches = stretchesOf(points, top);
  const outline = stretches.map((stretch) => `M${stretch.join("L")}h0`);
  const area = stretches.map((stretch, i) => `${outline[i]}V100H${stretch[0][0]}Z`);
  return svg(
    "g",
    { class: key },
    svg("path", { class: "area", d: area.join("") }),
    svg("path", { class: "line", d: outline.join("") }),
  );
}

/**
 * @param {string} title @param {Line[]} lines @param {Row} history
 * @param {{index: number | null}} pointer The point that the user is at, which all the charts share.
 * @param {() => void} redraw
 */
function chart(title, lines, history, pointer, redraw) {
  const last = history.depth.length - 1;
  const top = ceilingOf(Math.max(...lines.flatMap(({ key }) => history[key])));
  const index = pointer.index ?? last;
  /** @param {number} at */
  const timeAt = (at) => format.timeOfDay(history.start_ms + (at + 1) * history.step_ms, history.step_ms < 10_000);
  /** @param {number | null} at */
  function point(at) {
    pointer.index = at === null ? null : Math.max(0, Math.min(last, Math.round(at)));
    redraw();
  }

  const legend = lines.map(({ title, key, write }) =>
    h("span", { class: `legend ${key}` }, `${title} `, h("b", {}, write(history[key][index]))),
  );
  const plot = svg(
    "svg",
    {
      viewBox: `0 0 ${last} 100`,
      preserveAspectRatio: "none",
      role: "img",
      tabindex: 0,
      "aria-label": `${title} over time. The arrow keys read the points.`,
      onpointermove(/** @type {PointerEvent & {currentTarget: Element}} */ event) {
        const box = event.currentTarget.getBoundingClientRect();
        point(((event.clientX - box.left) / box.width) * last);
      },
      onpointerleave: () => point(null),
      onblur: () => point(null),
      onkeydown(/** @type {KeyboardEvent} */ { key }) {
        if (key === "ArrowLeft" || key === "ArrowRight") point(index + (key === "ArrowLeft" ? -1 : 1));
      },
    },
    svg("path", { class: "grid", d: [0, 50, 100].map((y) => `M0,${y}H${last}`).join("") }),
    lines.map(({ key }) => curve(history[key], top, key)),
    pointer.index !== null && svg("path", { class: "pointer", d: `M${index},0V100` }),
  );
  return h(
    "figure",
    { class: "chart" },
    h(
      "figcaption",
      {},
      h("strong", {}, title),
      h("span", { class: "dim" }, pointer.index !== null && timeAt(index)),
      legend,
    ),
    h(
      "div",
      { class: "y-axis" },
      [top, top / 2, 0].map((value) => h("span", {}, format.compact(value))),
    ),
    plot,
    h(
      "div",
      { class: "x-axis" },
      [0, last / 2, last].map((at) => h("span", {}, timeAt(at))),
    ),
  );
}

/** Leaves out most of the time before the console started, which would squeeze the rest. @param {Row} history */
function trimmed(history) {
  const first = history.depth.findIndex((/** @type {unknown} */ value) => value !== null);
  const cut = Math.max(0, Math.min(first, history.depth.length - FEWEST_POINTS));
  const lines = Object.values(LINES).map(({ key }) => [key, history[key].slice(cut)]);
  return { ...history, ...Object.fromEntries(lines), start_ms: history.start_ms + cut * history.step_ms };
}

/** The charts of the rows that `query` selects, or of all. @param {Arguments} query */
export function historyCard(query = {}) {
  const pointer = { index: null };
  const isLive = query.of === "topics";
  const rates = isLive ? [{ ...LINES.out, title: "Delivered" }] : [LINES.in, LINES.out];
  const depth = isLive ? { ...LINES.depth, title: "Buffered" } : LINES.depth;
  const charts = live(
    () => get("history", { ...query, span: state().span }).then(trimmed),
    (history, redraw) =>
      h(
        "div",
        { class: "charts" },
        chart("Messages a second", rates, history, pointer, redraw),
        chart("Messages waiting", [depth], history, pointer, redraw),
      ),
  );
  return card(
    "Traffic",
    charts,
    choice("Span of the charts", "span", [
      ["5m", "5 min"],
      ["1h", "1 hour"],
      ["24h", "24 hours"],
    ]),
  );
}
