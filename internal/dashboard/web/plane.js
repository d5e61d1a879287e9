// The control plane: a card for each role, and in it a row for each process. Rows are
// changed in place, so that a button keeps the focus while the cluster changes around it.
import {press} from "./api.js";
import {$, button, el, number, seconds, set, setText} from "./dom.js";

const titles = {apiserver: "API servers", scheduler: "Schedulers", "controller-manager": "Controller managers", nodelet: "Nodelets"};
const verbs = {running: ["Kill", "Freeze", "Isolate"], stopped: ["Start"], frozen: ["Thaw", "Kill"], isolated: ["Heal", "Kill"]};
const faults = {stopped: ["bad", "✕"], frozen: ["cold", "‖"], isolated: ["warn", "⊘"]};
const cards = new Map(), rows = new Map();

export function drawPlane(state) {
  const {processes} = state.status;
  const apiservers = new Map(processes.filter((p) => p.grpc).map((p) => [p.grpc, p.state === "running" ? p.name : `${p.name} (${p.state})`]));
  for (const role of Object.keys(titles)) {
    const members = processes.filter((p) => p.role === role);
    if (!members.length) continue;
    const card = cards.get(role) || addCard(role);
    drawHead(card, role, members, state);
    for (const p of members) drawRow(rows.get(p.name) || addRow(card, p.name), p, members, apiservers, state);
  }
  for (const [name, row] of rows) {
    if (!processes.some((p) => p.name === name) && rows.delete(name)) row.node.remove();
  }
}

function addCard(role) {
  const card = {chip: el("span"), holder: el("span"), meter: el("meter"), left: el("span.left"), list: el("ul")};
  card.lease = el("p.lease", card.holder, card.meter, card.left);
  card.lease.hidden = role === "apiserver" || role === "nodelet";
  card.meter.ariaLabel = "Time left on the lease";
  const section = el("section.card", el("div.head", el("h2", titles[role]), card.chip), card.lease, card.list);
  section.id = role;
  $("#plane").append(section);
  cards.set(role, card);
  return card;
}

function drawHead(card, role, members, state) {
  const chip = (tone, text) => {
    set(card.chip, {className: `chip end ${tone}`});
    setText(card.chip, text);
  };
  if (role === "nodelet") {
    const ready = members.filter((p) => p.ready && p.state === "running").length;
    return chip(ready === members.length ? "plain" : "warn", `${ready} of ${members.length} ready`);
  }
  if (role === "apiserver") {
    const leader = members.find((p) => p.leader && p.ready);
    return leader ? chip("good", `Raft term ${leader.term}`) : chip("bad", "no Raft leader");
  }
  const lease = state.leases.get(`kube-system/${role}`);
  const left = lease?.holder && !state.staleSince ? lease.renewed + state.leaseMs - state.now : 0;
  if (!lease) chip("plain", "lease unknown");
  else if (state.staleSince) chip("warn", `term ${lease.term}, stale`);
  else chip(left > 0 ? "good" : "bad", left > 0 ? `term ${lease.term}` : `term ${lease.term}, no leader`);
  setText(card.holder, lease?.holder ? `${state.staleSince ? "Last" : "Lease"} held by ${lease.holder}` : lease ? "The lease is free" : "");
  setText(card.left, state.staleSince ? "unknown" : left > 0 ? `${seconds(left)} left` : lease?.holder ? "expired" : "");
  set(card.meter, {value: Math.max(Math.min(left / state.leaseMs, 1), 0)});
}

function addRow(card, name) {
  const row = {mark: el("span.mark"), duty: el("span.chip"), detail: el("span.detail"), actions: el("span.actions")};
  row.node = el("li", row.mark, el("span.name", name, row.duty), row.detail, row.actions);
  row.node.id = name;
  row.mark.ariaHidden = "true";
  for (let i = 0; i < verbs.running.length; i++) {
    const action = button("", () => press(action.ariaLabel, `processes/${encodeURIComponent(name)}/${action.value}`));
    row.actions.append(action);
  }
  card.list.append(row.node);
  rows.set(name, row);
  return row;
}

// standing is a process's tone, its mark, and a word for it.
function standing(p, state) {
  if (faults[p.state]) return [...faults[p.state], p.state];
  if (!p.ready) return ["warn", "▲", "not ready"];
  if (p.leader) return state.status.quorum.held ? ["good", "★", "leader"] : ["warn", "☆", "leader?"];
  return ["plain", "○", {apiserver: "follower", nodelet: ""}[p.role] ?? "standby"];
}

// belief is what a process says of itself. If it says nothing, it is what it said last.
function belief(row, p, members, apiservers, state) {
  if (!p.answered) {
    if (p.state === "stopped") return "stays so until it is started";
    return row.last ? `silent for ${seconds(state.now - row.last.at)}; ${row.last.leader ? "was leading" : "was not leading"}` : "says nothing";
  }
  row.last = {at: state.now, leader: p.leader};
  if (p.role === "apiserver") {
    const behind = Math.max(...members.map((other) => other.raftIndex || 0)) - (p.raftIndex || 0);
    const view = p.leader ? "" : !p.follows ? "no leader" : p.ready && behind > 100 ? `${number(behind)} behind` : "";
    return [`term ${p.term || 0}`, `index ${number(p.raftIndex || 0)}`, view].filter(Boolean).join(" · ");
  }
  const uses = p.apiserver ? `via ${apiservers.get(p.apiserver) || p.apiserver}` : "no apiserver";
  if (p.role === "nodelet") {
    const beat = state.leases.get(`kube-node-lease/${p.name}`), late = beat && !state.staleSince && p.state !== "running";
    return [uses, late ? `no heartbeat for ${seconds(state.now - beat.renewed)}` : p.nodes].join(" · ");
  }
  const doubted = p.leader && (p.state !== "running" || !p.ready || !state.status.quorum.held);
  return doubted ? `believes it leads term ${p.term} · ${uses}` : [uses, p.term && `term ${p.term}`].filter(Boolean).join(" · ");
}

function drawRow(row, p, members, apiservers, state) {
  const [tone, mark, word] = standing(p, state), detail = belief(row, p, members, apiservers, state);
  set(row.node, {className: `process ${tone}`});
  setText(row.mark, mark);
  setText(row.duty, word);
  setText(row.detail, detail);
  set(row.detail, {title: p.notReady ? `${detail}: ${p.notReady}` : detail});
  if (row.state === p.state) return;
  row.state = p.state;
  const hadFocus = row.actions.contains(document.activeElement);
  [...row.actions.children].forEach((action, i) => {
    const verb = verbs[p.state]?.[i] || "";
    Object.assign(action, {hidden: !verb, textContent: verb, value: verb.toLowerCase(), ariaLabel: `${verb} ${p.name}`});
    action.classList.toggle("primary", i === 0 && p.state !== "running");
  });
  if (hadFocus) row.actions.firstChild.focus();
}
