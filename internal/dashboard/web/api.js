// Calls to the gateway. The token arrives in the address's fragment, and is kept for this tab.
import {button, el, showDialog} from "./dom.js";

function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    sessionStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname);
  }
  return token;
}
takeToken();
addEventListener("hashchange", () => takeToken() && location.reload());

export async function call(method, path, signal) {
  const token = encodeURIComponent(sessionStorage.getItem("token"));
  const response = await fetch(`api/${path}`, {method, signal, headers: {Authorization: `Bearer ${token}`}});
  if (!response.ok) throw Object.assign(new Error(await response.text()), {status: response.status});
  return response;
}

// frames yields the stream's frames, and fails if it ends or goes quiet, as a frozen gateway does.
export async function* frames() {
  const quiet = new AbortController();
  const wait = () => setTimeout(() => quiet.abort(), 8000);
  let timer = wait(), rest = "";
  try {
    const reader = (await call("GET", "stream", quiet.signal)).body.pipeThrough(new TextDecoderStream()).getReader();
    for (let chunk; !(chunk = await reader.read()).done;) {
      clearTimeout(timer);
      const lines = chunk.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines) yield JSON.parse(line);
      timer = wait();
    }
    throw new Error("the stream ended");
  } finally {
    clearTimeout(timer);
    quiet.abort();
  }
}

// press does what a button says, or shows why not, or the command that does it.
export async function press(title, path) {
  try {
    const {command} = await (await call("POST", path)).json();
    if (!command) return;
    const copy = button("Copy", () => navigator.clipboard.writeText(command).then(() => { copy.textContent = "Copied"; }));
    showDialog(title, el("p", "One container cannot reach into another. Run this on the host:"), el("pre", command), copy);
  } catch (error) {
    showDialog(`${title} failed`, el("p", error.message));
  }
}
