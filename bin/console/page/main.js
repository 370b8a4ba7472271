// Starts the page, follows the address, and keeps the figures up to date.
import { currentPage, state, takeToken } from "./lib/address.js";
import { UNAUTHORIZED, isLoggedIn, logIn, logOut, messageOf, statusOf } from "./lib/api.js";
import { h } from "./lib/dom.js";
import { leavePage, overview, refresh, whenRefreshed } from "./lib/live.js";
import { forgetRights, readRights } from "./lib/rights.js";
import { queuePage, subscriptionPage } from "./pages/backlog.js";
import { hostsPage } from "./pages/hosts.js";
import { deadLettersPage, queuesPage, subscriptionsPage, topicsPage } from "./pages/lists.js";
import { loginPage } from "./pages/login.js";
import { namesPage } from "./pages/names.js";
import { overviewPage } from "./pages/overview.js";
import { settingsPage } from "./pages/settings.js";
import { topicPage } from "./pages/topic.js";
import { transactionsPage } from "./pages/transactions.js";
import { usersPage } from "./pages/users.js";
import { SECTIONS, createFrame } from "./parts/frame.js";
import { listenToKeys } from "./parts/keyboard.js";
import { applyTheme } from "./parts/theme.js";

const REFRESH_MS = 2000;

/** @type {Map<string, () => Child>} */
const PAGES = new Map(
  Object.entries({
    overview: overviewPage,
    queues: queuesPage,
    queue: queuePage,
    subscriptions: subscriptionsPage,
    subscription: subscriptionPage,
    topics: topicsPage,
    topic: topicPage,
    "dead-letters": deadLettersPage,
    hosts: hostsPage,
    names: namesPage,
    users: usersPage,
    transactions: transactionsPage,
    settings: settingsPage,
  }),
);

const toasts = h("div", { id: "toasts", role: "status" });
/** @type {ReturnType<typeof createFrame> | undefined} It is missing while nobody is logged in. */
let frame;
let isWaiting = false;
let isReadingRights = false;
let isOutdated = false;

function leave() {
  leavePage();
  for (const dialog of document.querySelectorAll("dialog")) dialog.remove();
}

/** @param {string} [notice] */
function showLogin(notice) {
  leave();
  frame = undefined;
  forgetRights();
  document.title = "Log in · zjms";
  document.body.replaceChildren(loginPage(enter, notice));
}

/** A change of rights draws the page again, but not from under an open dialog. */
async function followRights() {
  if (isReadingRights) return;
  isReadingRights = true;
  if (await readRights()) isOutdated = true;
  isReadingRights = false;
  if (isOutdated && frame && !document.querySelector("dialog[open]")) showPage();
}

async function updateFrame() {
  const own = frame;
  isWaiting = true;
  try {
    const figures = await overview();
    own?.update(figures);
    if (own && !figures.absence) followRights();
  } catch (error) {
    if (own && own === frame && statusOf(error) === UNAUTHORIZED) showLogin("Your login has ended.");
    else own?.update(undefined, error);
  }
  isWaiting = false;
}

function showPage() {
  leave();
  isOutdated = false;
  if (!frame) {
    frame = createFrame(() => logOut().then(() => showLogin()));
    document.body.replaceChildren(frame.element, toasts);
  }
  const page = PAGES.has(currentPage()) ? currentPage() : "overview";
  const section = SECTIONS.find((each) => each.page === page || each.page === `${page}s`) ?? SECTIONS[0];
  document.title = `${section.page === page ? section.title : state().name} · zjms`;
  frame.main.replaceChildren(h("div", { class: "page" }, PAGES.get(page)?.()));
  frame.select(page === "queue" && state().name?.startsWith("DLQ.") ? "dead-letters" : section.page);
  frame.main.focus({ preventScroll: true });
  scrollTo(0, 0);
  updateFrame();
}

async function enter() {
  // While the dispatcher is away, a user's rights take connect_timeout to fail.
  await Promise.race([
    readRights().then((hasChanged) => (isOutdated = hasChanged)),
    new Promise((resolve) => setTimeout(resolve, REFRESH_MS)),
  ]);
  showPage();
}

async function followAddress() {
  const token = takeToken();
  try {
    if (token) await logIn({ token });
  } catch (error) {
    return showLogin(messageOf(error));
  }
  if (!isLoggedIn()) showLogin();
  else if (frame && !token) showPage();
  else enter();
}

function tick() {
  if (frame && !document.hidden && !isWaiting) refresh(false);
}

applyTheme();
listenToKeys(SECTIONS);
whenRefreshed(updateFrame);
addEventListener("hashchange", followAddress);
document.addEventListener("visibilitychange", tick);
setInterval(tick, REFRESH_MS);
followAddress();
