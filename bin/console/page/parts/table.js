// Tables, and listings whose search, order and page are in the address and are worked out by the server.
import { state } from "../lib/address.js";
import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { live, show } from "../lib/live.js";
import { empty } from "./widgets.js";

const PAGE_SIZE = 50;

/** @param {Column} column */
function classOf(column) {
  return (
    [column.numeric && "numeric", column.minor && "minor", column.wide && "wide"].filter(Boolean).join(" ") || null
  );
}

/** A number sorts from the largest at first. @param {Column} column @param {string | undefined} sort */
function headerCell(column, sort) {
  if (sort === undefined || !column.sort) return h("th", { class: classOf(column), scope: "col" }, column.title);
  const [up, down] = [column.sort, `-${column.sort}`];
  const next = sort === down || (sort !== up && !column.numeric) ? up : down;
  const order = sort === up ? "ascending" : sort === down && "descending";
  return h(
    "th",
    { class: classOf(column), scope: "col", "aria-sort": order },
    h("button", { type: "button", onclick: () => show({ sort: next, offset: null }) }, column.title),
  );
}

/** @param {Row} row */
function keyOf(row) {
  return JSON.stringify([
    row.name,
    row.client_id,
    row.kind,
    row.xid,
    row.host_id,
    row.subscriber_id,
    row.message?.id,
    row.topic,
    row.key,
  ]);
}

/** @param {Column[]} columns @param {Row[]} rows @param {string} [sort] Given, the headers change it. */
export function table(columns, rows, sort) {
  const headers = columns.map((column) => headerCell(column, sort));
  const lines = rows.map((row) =>
    h(
      "tr",
      { "data-key": keyOf(row) },
      columns.map((column) => h("td", { class: classOf(column) }, column.cell(row))),
    ),
  );
  return h("div", { class: "table" }, h("table", {}, h("thead", {}, h("tr", {}, headers)), h("tbody", {}, lines)));
}

/** @param {string} text @param {number | null} previous @param {number | null} next The offsets of those pages. */
export function pager(text, previous, next) {
  /** @param {string} title @param {number | null} offset */
  const turn = (title, offset) =>
    h(
      "button",
      { type: "button", class: "small", disabled: offset === null, onclick: () => show({ offset: offset || null }) },
      title,
    );
  const hasPages = previous !== null || next !== null;
  return h(
    "footer",
    { class: "pager" },
    h("span", {}, text),
    hasPages && [turn("Previous", previous), turn("Next", next)],
  );
}

/**
 * @param {{path: string, query?: Arguments, columns: Column[], sort: string, ifNone(): Child}} options
 */
export function listing({ path, query = {}, columns, sort, ifNone }) {
  async function load() {
    const { search, only, offset } = state();
    const asked = { search, only, sort: state().sort ?? sort, limit: PAGE_SIZE, ...query };
    const page = await get(path, { ...asked, offset });
    // Rows may have gone since the address was made.
    return page.rows.length === 0 && page.matched > 0 ? get(path, asked) : page;
  }

  return live(load, ({ rows, total, matched, offset }) => {
    const { search, only } = state();
    if (matched === 0)
      return total > 0 && (search || only) ? empty("Nothing matches", "Try another search or filter.") : ifNone();
    const end = offset + rows.length;
    return [
      table(columns, rows, state().sort ?? sort),
      pager(
        `${count(offset + 1)}–${count(end)} of ${count(matched)}`,
        offset > 0 ? Math.max(offset - PAGE_SIZE, 0) : null,
        end < matched ? end : null,
      ),
    ];
  });
}

/** A table with no state of its own, for a page that has several. @param {string} path @param {Arguments} query @param {Column[]} columns @param {() => Child} ifNone */
export function shortListing(path, query, columns, ifNone) {
  return live(
    () => get(path, { ...query, limit: 200 }),
    ({ rows, matched }) =>
      matched === 0
        ? ifNone()
        : [
            table(columns, rows),
            matched > rows.length && pager(`The first ${rows.length} of ${count(matched)}`, null, null),
          ],
  );
}
