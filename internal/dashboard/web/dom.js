// Small helpers for the page. Everything that comes from the cluster goes in as text: nothing
// here parses markup, and the Content-Security-Policy would refuse it.

export const $ = (selector) => document.querySelector(selector);

// el makes an element, such as el("p.faint", "words").
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children);
  return node;
}

export function button(label, onclick) {
  return Object.assign(el("button", ...[label].flat()), {type: "button", onclick});
}

// setText leaves an element alone if it can, which keeps selections and spares screen readers.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

// set assigns only the properties that differ, since even an equal value can cost a repaint.
export function set(node, properties) {
  for (const name in properties) if (node[name] !== properties[name]) node[name] = properties[name];
}

// onResize gives an element's inner size now and whenever it changes. Asking for it while drawing would force a layout.
export function onResize(node, take) {
  // It waits a frame, since take may itself resize what is being observed.
  new ResizeObserver(() => requestAnimationFrame(() => take(node.clientWidth, node.clientHeight))).observe(node);
}

// redraw replaces a node's children, unless they were made from the same data.
export function redraw(node, data, make) {
  const signature = JSON.stringify(data);
  if (node.signature === signature) return;
  node.signature = signature;
  const focused = [...node.children].indexOf(document.activeElement);
  node.replaceChildren(...make(data));
  if (focused >= 0) (node.children[focused] || node.lastElementChild)?.focus();
}

export const number = new Intl.NumberFormat("en").format;
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const seconds = (ms) => `${(Math.max(ms, 0) / 1000).toFixed(1)} s`;
export const clock = (time) => new Date(time).toTimeString().slice(0, 8);

// merge applies a delta, in which a key without a row is gone.
export function merge(rows, delta = []) {
  for (const {key, row} of delta) row ? rows.set(key, row) : rows.delete(key);
}

export function showDialog(title, ...content) {
  $("#dialog-title").textContent = title;
  $("#dialog-body").replaceChildren(...content);
  $("dialog").open ? $("#close").focus() : $("dialog").showModal();
}
