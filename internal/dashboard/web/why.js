// The dialog that tells why an object is as it is, as `skiff why` does.
import {call} from "./api.js";
import {clock, el, showDialog} from "./dom.js";

const resources = {
  Pod: "pods", Node: "nodes", ReplicationController: "replicationcontrollers", Job: "jobs.batch",
  ReplicaSet: "replicasets.apps", StatefulSet: "statefulsets.apps", DaemonSet: "daemonsets.apps",
};

export const canExplain = (kind) => Object.hasOwn(resources, kind);

export const table = (titles, rows) => el("table", el("tr", ...titles.map((title) => el("th", title))), ...rows);

export async function showWhy(kind, namespace, name) {
  const body = el("div", "Reading the history…");
  showDialog(`Why ${kind.toLowerCase()}/${name} is as it is`, body);
  try {
    const chain = await (await call("GET", `why?${new URLSearchParams({resource: resources[kind], namespace, name})}`)).json();
    body.replaceChildren(table(["Time", "After its cause", "Writer", "Term", "Object", "Change"], chain.steps.flatMap(rowsOf)));
  } catch (error) {
    body.textContent = error.message;
  }
}

function rowsOf(step) {
  const row = el("tr",
    el("td.faint", `${clock(step.time)}.${String(new Date(step.time).getMilliseconds()).padStart(3, "0")}`),
    el("td", step.afterMs === undefined ? "" : `+${step.afterMs.toFixed(1)} ms`),
    el("td", el("b", step.writer), el("small", step.actor || "")),
    el("td", String(step.term || "")), el("td", step.object), el("td", step.what));
  return step.note ? [el("tr", Object.assign(el("td.note", step.note), {colSpan: 6})), row] : [row];
}
