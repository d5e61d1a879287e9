// The page: it folds the stream's frames into one state, and has each part draw from that.
import {frames, press} from "./api.js";
import {$, clock, count, el, merge, number, onResize, redraw, seconds, set, setText} from "./dom.js";
import {drawMap, resetMap, updateMap} from "./map.js";
import {drawPlane} from "./plane.js";

let state, nextDraw, timelineWidth = 0;

function take(frame) {
  const {leases, events, sample, nodes, pods, ...rest} = frame;
  Object.assign(state, {staleSince: 0}, rest);
  merge(state.leases, leases);
  merge(state.events, events);
  merge(state.sample, sample);
  updateMap(nodes, pods);
  // A page that has fallen behind draws once for all the frames that were waiting, and a hidden one not at all.
  cancelAnimationFrame(nextDraw);
  if (state.status) nextDraw = requestAnimationFrame(draw);
}

// Each part leaves alone what looks the same, so a frame costs what it changes.
function draw() {
  const {name, runtime, timings, quorum} = state.status;
  if (!quorum.held) state.staleSince ||= state.quorumLost ||= state.now;
  else state.quorumLost = 0;
  set(document.body, {className: state.staleSince ? "stale" : ""});
  set($("main"), {hidden: false});
  set(document, {title: `${quorum.held ? "" : "No quorum · "}${name} · skiff`});
  setText($("#about"), `Cluster “${name}” · ${runtime} runtime · ${timings} timings`);
  drawVerdict(...verdictOn(quorum));
  set($("#stale"), {hidden: !state.staleSince});
  if (state.staleSince) setText($("#stale"), `Stale: as of ${seconds(state.now - state.staleSince)} ago`);
  drawPlane(state);
  drawSample(state.sample.get("sample"));
  drawFeeds();
  drawMap();
  drawHistory();
}

function verdictOn({held, ready, members, needed, tolerates}) {
  const tally = `${ready} of ${count(members, "member")} ready, ${needed} needed.`;
  if (!held) return ["bad", "✕ No quorum", `${tally} Requests fail, and running pods go on.`];
  if (tolerates === 0) return ["warn", "▲ Quorum held", `${tally} It survives no further failure.`];
  return ["good", "✓ Quorum held", `${tally} It survives ${count(tolerates, "failure")}.`];
}

function drawVerdict(tone, ...words) {
  set($("#verdict"), {className: tone});
  redraw($("#verdict"), words, ([verdict, detail]) => [el("strong", verdict), " ", detail]);
}

function drawSample(app) {
  setText($("#sample-state"), app ? `${number(app.ready)} of ${number(app.replicas)} ready` : "not created");
  set($("#roll"), {disabled: !app});
  if (app && $("#replicas").shown !== app.replicas && document.activeElement !== $("#replicas")) {
    $("#replicas").value = $("#replicas").shown = app.replicas;
  }
}

const marks = {fault: ["bad", "✕"], election: ["cold", "★"], fenced: ["warn", "▲"], recovery: ["good", "✓"]};
const feedLine = ([tone, mark], at, ...content) => el(`li.${tone}`, el("span.mark", mark), el("span", ...content), el("time", clock(at)));

function drawFeeds() {
  redraw($("#log"), state.log, (log) => log.toReversed().map((entry) => feedLine(marks[entry.kind], entry.at, entry.text)));
  redraw($("#events"), [...state.events.values()].reverse().sort((a, b) => b.at - a.at), (events) => events.map((event) =>
    feedLine(event.warning ? ["warn", "▲"] : ["plain", "•"], event.at, el("b", event.reason), " ", el("span.faint", event.object), el("p", event.message))));
}

function drawHistory() {
  if (!timelineWidth || !state.timeline) return;
  drawTimeline($("#timeline"), {...state.timeline, from: state.now - $("#window").value, to: state.now, live: true}, timelineWidth);
}

async function follow() {
  for (;;) {
    try {
      let first = true;
      for await (const frame of frames()) {
        if (first) {
          state = {leases: new Map(), events: new Map(), sample: new Map(), log: []};
          resetMap();
        }
        first = false;
        take(frame);
      }
    } catch (error) {
      cancelAnimationFrame(nextDraw);
      if (error.status === 401) break;
      console.error(error);
      document.body.className = "offline";
      drawVerdict("bad", "✕ The gateway does not answer", "All below is stale. The cluster runs on without it.");
    }
    await new Promise((resume) => setTimeout(resume, 1000));
  }
  $("main").hidden = true;
  $("#refused").hidden = false;
  drawVerdict("bad", "✕ Refused", "The token is missing or wrong.");
}

const root = document.documentElement, prefersDark = matchMedia("(prefers-color-scheme: dark)");
function showTheme() {
  root.dataset.theme = localStorage.getItem("theme") || (prefersDark.matches ? "dark" : "light");
  $("#theme").textContent = root.dataset.theme === "dark" ? "Light theme" : "Dark theme";
  drawMap(true);
}
$("#theme").onclick = () => {
  localStorage.setItem("theme", root.dataset.theme === "dark" ? "light" : "dark");
  showTheme();
};
prefersDark.onchange = showTheme;
$("#close").onclick = () => $("dialog").close();
$("#window").onchange = drawHistory;
onResize($("#timeline"), (width) => {
  timelineWidth = width;
  drawHistory();
});
$("#roll").onclick = () => press("Roll the sample app", "sample/roll");
$("#sample").onsubmit = (event) => {
  event.preventDefault();
  press("Scale the sample app", `sample/scale?replicas=${$("#replicas").valueAsNumber}`);
};
showTheme();
follow();
