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
function failure(error) {
  const title = statusOf(error) === FORBIDDEN ? "You do not have the right to see this" : "This cannot be shown";
  return h("div", { class: "empty failed", "data-key": "failure" }, h("strong", {}, title), messageOf(error));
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

  /** @param {boolean} isAsked */
  async function update(isAsked) {
    if (!isAsked && (isLoading || !isAutomatic())) return;
    const number = ++latest;
    isLoading = true;
    try {
      const data = await load();
      const redraw = () => patch(element, render(data, redraw));
      if (number === latest) redraw();
    } catch (error) {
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
