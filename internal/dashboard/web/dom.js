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

// redraw replaces a node's children, unless they were made from the same data.
export function redraw(node, data, make) {
  const signature = JSON.stringify(data);
  if (node.signature === signature) return;
  node.signature = signature;
  const focused = [...node.children].indexOf(document.activeElement);
  node.replaceChildren(...make(data));
  if (focused >= 0) (node.children[focused] || node.lastElementChild)?.focus();
}

export const number = (n) => n.toLocaleString("en");
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const seconds = (ms) => `${(Math.max(ms, 0) / 1000).toFixed(1)} s`;
export const clock = (time) => new Date(time).toTimeString().slice(0, 8);

// merge applies a delta, in which null removes a row.
export function merge(rows, delta = {}) {
  for (const [key, row] of Object.entries(delta)) row === null ? rows.delete(key) : rows.set(key, row);
}

export function showDialog(title, ...content) {
  $("#dialog-title").textContent = title;
  $("#dialog-body").replaceChildren(...content);
  $("dialog").open ? $("#close").focus() : $("dialog").showModal();
}
