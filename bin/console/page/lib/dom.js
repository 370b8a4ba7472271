// Builds elements, and updates the page in place. Text only ever becomes text nodes.

/** @type {WeakMap<Node, Record<string, unknown>>} */
const handlersOf = new WeakMap();

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child === null || child === undefined || child === false) return [];
  return [child instanceof Node ? child : document.createTextNode(child)];
}

/** @template {Element} E @param {E} element @param {Record<string, unknown>} attributes @param {Child[]} children */
function fill(element, attributes, children) {
  /** @type {Record<string, unknown>} */
  const handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) handlers[name] = value;
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== null && value !== undefined) element.setAttribute(name, String(value));
  }
  handlersOf.set(Object.assign(element, handlers), handlers);
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {Record<string, unknown>} attributes @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/** @param {string} tag @param {Record<string, unknown>} attributes @param {Child[]} children */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/** @param {Node} node */
function keyOf(node) {
  return node instanceof Element ? node.getAttribute("data-key") : null;
}

/** @param {Node} shown @param {Node} wanted */
function update(shown, wanted) {
  if (!(shown instanceof Element && wanted instanceof Element)) {
    if (shown.nodeValue !== wanted.nodeValue) shown.nodeValue = wanted.nodeValue;
    return;
  }
  for (const { name } of [...shown.attributes]) if (!wanted.hasAttribute(name)) shown.removeAttribute(name);
  for (const { name, value } of wanted.attributes)
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  for (const name of Object.keys(handlersOf.get(shown) ?? {})) Object.assign(shown, { [name]: null });
  handlersOf.set(Object.assign(shown, handlersOf.get(wanted)), handlersOf.get(wanted) ?? {});
  if (shown instanceof HTMLInputElement) shown.checked = wanted.hasAttribute("checked");
  updateChildren(shown, [...wanted.childNodes]);
}

/** @param {Element} parent @param {Node[]} wanted */
function updateChildren(parent, wanted) {
  const spare = [...parent.childNodes];
  const kept = wanted.map((node) => {
    const index = spare.findIndex((old) => old.nodeName === node.nodeName && keyOf(old) === keyOf(node));
    if (index < 0) return node;
    const [old] = spare.splice(index, 1);
    update(old, node);
    return old;
  });
  for (const node of spare) node.remove();
  kept.forEach((node, index) => {
    if (parent.childNodes[index] !== node) parent.insertBefore(node, parent.childNodes[index] ?? null);
  });
}

/**
 * Makes the children of `parent` look like `content`. It keeps the nodes that it can, and with them the focus, the
 * selected text and the scroll position. An element with a data-key is kept only for the same key.
 * @param {Element} parent @param {Child} content
 */
export function patch(parent, content) {
  const focused = document.activeElement;
  updateChildren(parent, nodesOf(content));
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/** Has the browser save a file. @param {string} name @param {BlobPart} content */
export function download(name, content) {
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
