// What surrounds every page: the navigation, and the banner that says when the figures cannot be trusted.
import { addressOf } from "../lib/address.js";
import { messageOf, statusOf, NO_ANSWER } from "../lib/api.js";
import { h, patch } from "../lib/dom.js";
import { compact, duration } from "../lib/format.js";
import { may } from "../lib/rights.js";
import { showKeys } from "./keyboard.js";
import { switchTheme } from "./theme.js";
import { badge, button, name } from "./widgets.js";

export const SECTIONS = [
  { page: "overview", title: "Overview", key: "o" },
  { page: "queues", title: "Queues", key: "q" },
  { page: "subscriptions", title: "Subscriptions", key: "s" },
  { page: "topics", title: "Topics", key: "t" },
  { page: "dead-letters", title: "Dead letters", key: "d" },
  { page: "hosts", title: "Hosts", key: "h", needsSystem: true },
  { page: "names", title: "Names", key: "n" },
  { page: "users", title: "Users", key: "u", needsSystem: true },
  { page: "transactions", title: "Transactions", key: "x", needsSystem: true },
  { page: "settings", title: "Settings", key: "c", needsSystem: true },
];

// The console reads the figures every 10 seconds at the slowest, unless it was told otherwise.
const STALE_MS = 15_000;

/** @param {string} page @param {Row} overview */
function markOf(page, { totals, problems, peers, status }) {
  /** @param {number} number @param {string} tone */
  const alert = (number, tone) => number > 0 && badge(compact(number), tone);
  if (page === "overview") return alert(problems.length, problems[0]?.severity);
  if (page === "dead-letters") return alert(totals.dead_letters, "warning");
  if (page === "hosts") return alert(peers.filter((/** @type {Row} */ peer) => !peer.reachable).length, "critical");
  if (page === "transactions") return alert(status?.prepared, "notice");
  return totals[page] > 0 && h("span", { class: "dim" }, compact(totals[page]));
}

/** @param {Row | undefined} overview @param {unknown} error */
function bannerOf(overview, error) {
  if (statusOf(error) === NO_ANSWER)
    return ["The console does not answer.", "These figures are old. This page keeps trying."];
  if (error) return ["The figures cannot be read.", messageOf(error)];
  if (overview?.status?.role === "standby")
    return ["This dispatcher is a standby.", "This page carries on if it takes over."];
  if (overview?.absence && !overview.refused)
    return ["The dispatcher is away.", "This page carries on when it is back."];
  if (overview && overview.age_ms > STALE_MS + overview.interval_ms)
    return ["The dispatcher is slow to answer.", `These figures are ${duration(overview.age_ms)} old.`];
}

/** @param {() => void} logOut */
export function createFrame(logOut) {
  const side = h("div", { class: "side" });
  const banner = h("div", { class: "banner", role: "alert" });
  const main = h("main", { tabindex: -1 });
  const skip = button("Skip to the content", () => main.focus(), "skip");
  /** @type {Row | undefined} */
  let latest;
  let current = "";

  function drawSide() {
    const sections = SECTIONS.filter(({ needsSystem }) => !needsSystem || may("system"));
    const links = sections.map(({ page, title }) =>
      h(
        "a",
        { href: addressOf(page), "aria-current": page === current && "page" },
        h("span", {}, title),
        latest && markOf(page, latest),
      ),
    );
    const place =
      latest?.status && latest.status.host + (latest.status.group === "default" ? "" : ` in ${latest.status.group}`);
    patch(side, [
      h(
        "a",
        { class: "brand", href: addressOf("overview") },
        h("img", { src: "icon.svg", alt: "" }),
        h("div", {}, h("strong", {}, "zjms"), h("small", {}, name(place ?? "console"))),
      ),
      h("nav", { "aria-label": "Sections" }, links),
      h(
        "footer",
        {},
        h(
          "small",
          { class: "who" },
          latest && (latest.user ? ["Logged in as ", name(latest.user)] : "Logged in with the token"),
        ),
        button("Theme", switchTheme, "small"),
        button("Keys", () => showKeys(sections), "small minor"),
        button("Log out", logOut, "small"),
      ),
    ]);
  }

  return {
    element: h("div", { class: "frame" }, skip, side, h("div", { class: "stage" }, banner, main)),
    main,
    /** @param {string} page */
    select(page) {
      current = page;
      drawSide();
      side.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
    },
    /** @param {Row | undefined} overview @param {unknown} [error] */
    update(overview, error) {
      const words = bannerOf(overview, error);
      latest = overview ?? latest;
      patch(banner, words && [h("strong", {}, words[0]), " ", words[1]]);
      main.classList.toggle("stale", Boolean(error));
      drawSide();
    },
  };
}
