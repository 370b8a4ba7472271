// Regions of the page that load their own data and keep themselves up to date.
import { setState } from "./address.js";
import { FORBIDDEN, NO_ANSWER, get, messageOf, statusOf } from "./api.js";
import { h, patch } from "./dom.js";

/** @type {Set<{element: Element, update(isAsked: boolean): Promise<void>}>} */
const regions = new Set();
/** @type {(() => void)[]} */
let whenLeaving = [];
/** @type {Promise<Row> | undefined} */
let latestOverview;
let afterRefresh = () => {};

/** The answer of /api/overview, which one refresh asks for only once. */
export function overview() {
  return (latestOverview ??= get("overview"));
}

/** @param {unknown} error */
export function failure(error) {
  const isRefusal = statusOf(error) === FORBIDDEN;
  const title = h("strong", {}, isRefusal ? "You do not have the right to see this" : "This cannot be shown");
  return h("div", { class: isRefusal ? "empty" : "empty failed", "data-key": "failure" }, title, messageOf(error));
}

/**
 * A region that shows `render(await load())`. It loads when the user does something, and by itself while `isAutomatic`.
 * @template T @param {() => Promise<T>} load @param {(data: T, redraw: () => void) => Child} render
 * @param {() => boolean} isAutomatic
 */
export function live(load, render, isAutomatic = () => true) {
  const element = h("div", { class: "region", "aria-busy": "true" });
  let latest = 0;
  let isLoading = false;
  // The dispatcher logs each refusal, so only the user makes it ask again.
  let isRefused = false;

  /** @param {boolean} isAsked */
  async function update(isAsked) {
    if (!isAsked && (isLoading || isRefused || !isAutomatic())) return;
    const number = ++latest;
    isLoading = true;
    isRefused = false;
    try {
      const data = await load();
      const redraw = () => patch(element, render(data, redraw));
      if (number === latest) redraw();
    } catch (error) {
      isRefused = statusOf(error) === FORBIDDEN;
      // The banner says that the console is away, and the last figures are worth keeping.
      if (number === latest && statusOf(error) !== NO_ANSWER) patch(element, failure(error));
    }
    if (number !== latest) return;
    isLoading = false;
    element.removeAttribute("aria-busy");
  }

  regions.add({ element, update });
  update(true);
  return element;
}

/** @param {boolean} isAsked Whether the user did something, or only time has passed. */
export function refresh(isAsked = true) {
  latestOverview = undefined;
  for (const region of regions) {
    if (region.element.isConnected) region.update(isAsked);
    else regions.delete(region);
  }
  afterRefresh();
}

/** @param {() => void} action */
export function whenRefreshed(action) {
  afterRefresh = action;
}

/** Changes the state in the address, and shows the result. @param {Arguments} changes */
export function show(changes) {
  setState(changes);
  refresh();
}

/** @param {() => void} action Runs when the user goes to another page. */
export function onLeave(action) {
  whenLeaving.push(action);
}

export function leavePage() {
  for (const action of whenLeaving) action();
  whenLeaving = [];
  latestOverview = undefined;
}
