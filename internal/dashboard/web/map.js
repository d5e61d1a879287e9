// The map of nodes and pods. It is one canvas, on which only the tiles that changed are
// drawn again, so its cost follows the rate of change and not the size of the cluster.
import {$, button, count, el, number, onResize, redraw, setText, showDialog} from "./dom.js";
import {condition, drawPod, drawTile, layOut, palettes, states} from "./tiles.js";
import {canExplain, showWhy, table} from "./why.js";

const canvas = $("#map canvas"), pen = canvas.getContext("2d");
const hint = "Click a pod to see why it is there.", mostListed = 500;
const byName = new Intl.Collator("en", {numeric: true}).compare;
const colours = () => palettes[document.documentElement.dataset.theme];

// A tile is a node with its pods. The one named "" has the pods that are not scheduled.
const tiles = new Map(), pods = new Map(), owners = new Map(), dirty = new Set();
const podsByColour = palettes.light.owners.map(() => 0);
let ordered, shown = [], layout, layoutKey, chosen = 0, ownersEver = 0, width = 0, height = 0;

export function resetMap() {
  [tiles, pods, owners, dirty].forEach((collection) => collection.clear());
  podsByColour.fill(0);
  ordered = layoutKey = null;
}

function touch(name) {
  let tile = tiles.get(name);
  if (!tile) {
    tiles.set(name, tile = {name, pods: new Set(), node: null, sorted: null, drawn: 0});
    ordered = null;
  }
  tile.sorted = null;
  dirty.add(tile);
  return tile;
}

// ownerOf gives a new owner the colour that the fewest pods have.
function ownerOf(namespace, reference) {
  const key = reference && `${namespace}/${reference}`;
  let owner = owners.get(key);
  if (!owner) {
    const [kind, name] = reference.split("/"), colour = key ? podsByColour.indexOf(Math.min(...podsByColour)) : -1;
    owners.set(key, owner = {key, namespace, kind, name: name || "no owner", colour, rank: ownersEver++, total: 0, ready: 0});
  }
  return owner;
}

function enter(pod, sign) {
  touch(pod.node).pods[sign > 0 ? "add" : "delete"](pod);
  pod.owner.total += sign;
  if (pod.owner.key) podsByColour[pod.owner.colour] += sign;
  if (pod.state === "r") pod.owner.ready += sign;
}

export function updateMap(nodeDelta = [], podDelta = []) {
  for (const {key, row} of nodeDelta) touch(key).node = row;
  for (const {key, row} of podDelta) {
    const old = pods.get(key);
    if (old) enter(old, -1), pods.delete(key);
    if (!row) continue;
    const slash = key.indexOf("/"), namespace = key.slice(0, slash);
    const pod = {namespace, name: key.slice(slash + 1), node: row[0], owner: ownerOf(namespace, row[1]), state: row[2]};
    pods.set(key, pod);
    enter(pod, 1);
  }
  for (const owner of owners.values()) if (!owner.total) owners.delete(owner.key);
  for (const tile of dirty) {
    if (!tile.node && !tile.pods.size && tiles.delete(tile.name)) ordered = null, dirty.delete(tile);
  }
}

const sorted = (tile) => tile.sorted ||= [...tile.pods].sort((a, b) => a.owner.rank - b.owner.rank || (a.name < b.name ? -1 : 1));
const placeOf = (i) => [i % layout.columns * (layout.w + layout.gap), Math.floor(i / layout.columns) * (layout.h + layout.gap)];

export function drawMap(all) {
  if (!width || !all && ordered && !dirty.size) return;
  ordered ||= [...tiles.values()].sort((a, b) => !a.name - !b.name || byName(a.name, b.name));
  const wanted = $("#find").value.trim().toLowerCase(), before = shown;
  const matches = (tile) => `${tile.name} ${tile.node?.zone} ${condition(tile)}`.toLowerCase().includes(wanted) ||
    sorted(tile).some((pod) => pod.owner.name.includes(wanted));
  shown = wanted ? ordered.filter(matches) : ordered;

  // Room grows in steps, and many tiles always leave a place for the unscheduled, so that the map holds still.
  const nodes = shown.filter((tile) => tile.name), fullest = nodes.reduce((most, tile) => Math.max(most, tile.pods.size), 24);
  const most = Math.ceil(fullest / 6) * 6, places = Math.max(nodes.length > 8 ? nodes.length + 1 : shown.length, 1);
  const key = [places, most, width, height, devicePixelRatio].join();
  if (all || key !== layoutKey || shown.some((tile, i) => i < before.length && tile !== before[i])) {
    if (key !== layoutKey) layout = layOut(places, most, width, height);
    layoutKey = key;
    Object.assign(canvas, {width: width * devicePixelRatio, height: layout.height * devicePixelRatio});
    Object.assign(canvas.style, {width: `${width}px`, height: `${layout.height}px`});
    pen.scale(devicePixelRatio, devicePixelRatio);
    shown.forEach((tile) => dirty.add(tile));
    drawKey();
  }
  chosen = Math.max(Math.min(chosen, shown.length - 1), 0);
  const palette = colours();
  for (let i = 0; i < Math.max(shown.length, before.length); i++) {
    const tile = shown[i], [x, y] = placeOf(i);
    if (tile && tile === before[i] && !dirty.has(tile)) continue;
    if (!tile || layout.head) pen.clearRect(x, y, layout.w, layout.h); // Only a tile with a head has round corners.
    if (!tile) continue;
    sorted(tile);
    tile.drawn = drawTile(pen, tile, x, y, layout, palette);
    if (i === chosen && canvas.matches(":focus-visible")) {
      Object.assign(pen, {strokeStyle: palette.ink, lineWidth: 2});
      pen.strokeRect(x + 1, y + 1, layout.w - 2, layout.h - 2);
    }
  }
  dirty.clear();
  drawTotals();
}

function drawTotals() {
  const nodes = ordered.filter((tile) => tile.node), largest = [...owners.values()].sort((a, b) => b.total - a.total);
  const ready = largest.reduce((sum, owner) => sum + owner.ready, 0), waiting = tiles.get("")?.pods.size;
  setText($("#census"), [
    `${number(nodes.filter((tile) => tile.node.ready).length)} of ${number(nodes.length)} Ready`,
    `${number(ready)} of ${count(pods.size, "pod")} ready`, waiting && `${number(waiting)} unscheduled`,
  ].filter(Boolean).join(" · "));
  const listed = largest.slice(0, 6).sort((a, b) => a.rank - b.rank);
  redraw($("#owners"), [listed, owners.size, colours()], () => listed.map((owner) => {
    const swatch = el("span.swatch");
    swatch.style.background = colours().owners[owner.colour] || colours().faint;
    const label = [swatch, `${owner.name} `, el("span.faint", `${number(owner.ready)}/${number(owner.total)}`)];
    return button(label, () => canExplain(owner.kind) && showWhy(owner.kind, owner.namespace, owner.name));
  }).concat(owners.size > listed.length ? el("span.faint", `and ${number(owners.size - listed.length)} more`) : []));
}

function drawKey() {
  redraw($("#key"), colours().faint, (colour) => Object.entries(states).flatMap(([state, word]) => {
    const shape = Object.assign(el("canvas"), {width: 20, height: 20}), shapePen = shape.getContext("2d");
    shapePen.fillStyle = colour;
    drawPod(shapePen, 0, 0, 20, state);
    return [shape, word];
  }));
}

// under returns the tile under the pointer, and the pod if pods are large enough to aim at.
function under({offsetX, offsetY}) {
  const {w, h, gap, pad, head, pitch, columns, perRow} = layout, column = Math.floor(offsetX / (w + gap));
  const index = Math.floor(offsetY / (h + gap)) * columns + column, tile = column < columns && shown[index];
  if (!tile) return {};
  const [x, y] = placeOf(index), across = Math.floor((offsetX - x - pad) / pitch), down = Math.floor((offsetY - y - pad - head) / pitch);
  const slot = down * perRow + across;
  return {tile, pod: head && across >= 0 && across < perRow && down >= 0 && slot < tile.drawn && sorted(tile)[slot]};
}

function point({tile, pod}) {
  const words = pod ? [`${pod.namespace}/${pod.name}`, states[pod.state], pod.node]
    : tile ? [tile.name || "No node yet", tile.name && (condition(tile) || "Ready"), tile.node?.zone, count(tile.pods.size, "pod")] : [hint];
  setText($("#pointed"), words.filter(Boolean).join(" · "));
}

function open({tile, pod}) {
  if (pod) return showWhy("Pod", pod.namespace, pod.name);
  if (!tile) return;
  const rows = sorted(tile).slice(0, mostListed).map((pod) =>
    el("tr", el("td", button(pod.name, () => open({pod}))), el("td", pod.namespace), el("td", pod.owner.name), el("td", states[pod.state])));
  const about = el("p.faint", tile.pods.size > mostListed ? `The first ${mostListed} of ${count(tile.pods.size, "pod")}. ` : `${count(tile.pods.size, "pod")}. `, hint, " ");
  if (tile.name) about.append(button("Explain this node", () => showWhy("Node", "", tile.name)));
  showDialog(tile.name ? `${tile.name}: ${condition(tile) || "Ready"}` : "Pods with no node yet", about, table(["Pod", "Namespace", "Owner", "State"], rows));
}

canvas.onpointermove = (event) => layout && point(under(event));
canvas.onpointerleave = () => point({});
canvas.onclick = (event) => layout && open(under(event));
canvas.onfocus = canvas.onblur = () => drawMap(true);
canvas.onkeydown = (event) => {
  const step = {ArrowLeft: -1, ArrowRight: 1, ArrowUp: -layout.columns, ArrowDown: layout.columns, Enter: 0, " ": 0}[event.key];
  if (step === undefined) return;
  event.preventDefault();
  if (step === 0) return open({tile: shown[chosen]});
  if (!shown[chosen + step]) return;
  dirty.add(shown[chosen]).add(shown[chosen += step]);
  drawMap();
  point({tile: shown[chosen]});
  $("#map").scrollTop = placeOf(chosen)[1] - $("#map").clientHeight / 2;
};
$("#find").oninput = () => drawMap(true);
onResize($("#map"), (...size) => {
  [width, height] = size;
  drawMap(true);
});
point({});
