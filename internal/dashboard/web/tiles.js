// How nodes and pods are drawn. A pod's colour is its owner's, and its shape is its state.

export const states = {r: "ready", s: "not ready", t: "terminating", f: "failing", d: "done"};

export const palettes = {
  light: {
    tile: "#eef2f7", ink: "#17202c", faint: "#586577", bad: "#b81f2b", badWash: "#ffdedd", warnWash: "#fff0c9", accent: "#1f5fd6",
    owners: ["#2f6feb", "#e07b00", "#0e9888", "#a24fd6", "#6a9a1f", "#d6478f", "#12a0d0", "#8d6e4a"],
  },
  dark: {
    tile: "#1e2632", ink: "#e6edf5", faint: "#97a5b8", bad: "#ff8b87", badWash: "#4b1b1f", warnWash: "#382b0c", accent: "#6ea8ff",
    owners: ["#5b95ff", "#f5a13d", "#35c4b0", "#c489f0", "#9ccb4f", "#f27db7", "#5ccdf5", "#c2a27c"],
  },
};

// layOut chooses the largest pods with which all tiles fit the space, each with room for
// `most` pods. If even the smallest do not fit, the map scrolls.
export function layOut(tiles, most, width, height) {
  let layout;
  for (const pitch of [44, 36, 30, 26, 22, 18, 14, 11, 9, 7, 6, 5, 4, 3, 2]) {
    const labelled = pitch >= 7, pad = labelled ? 8 : pitch > 3 ? 2 : 1, gap = labelled ? 8 : pitch > 3 ? 3 : 2, head = labelled ? 20 : 0;
    const least = labelled ? 150 : 0;
    for (let across = Math.max(Math.ceil(Math.sqrt(most)) - 1, 1); across <= most; across++) {
      const columns = Math.min(Math.floor((width + gap) / (Math.max(across * pitch, least) + 2 * pad + gap)), tiles);
      if (columns < 1) break;
      const w = Math.min(Math.floor((width + gap) / columns) - gap, 460), rows = Math.ceil(tiles / columns);
      const perRow = Math.floor((w - 2 * pad) / pitch), h = head + Math.ceil(most / perRow) * pitch + 2 * pad;
      const candidate = {pitch, pad, gap, head, columns, w, h, perRow, height: rows * (h + gap) - gap};
      if (candidate.height <= height) return {...candidate, h: labelled ? Math.floor((height + gap) / rows) - gap : h, height};
      if (!layout || candidate.height < layout.height) layout = candidate;
    }
  }
  return layout;
}

export function drawPod(pen, x, y, size, state) {
  const third = Math.max(Math.round(size / 3), 1);
  if (size > 12 && (state === "r" || state === "s")) {
    Object.assign(pen, {strokeStyle: pen.fillStyle, lineWidth: 2});
    pen.beginPath();
    pen.roundRect(x + 1, y + 1, size - 2, size - 2, size / 7);
    if (state === "r") pen.fill();
    pen.stroke();
  } else if (state === "r") {
    pen.fillRect(x, y, size, size);
  } else if (state === "d") {
    pen.fillRect(x, y + size - third, size, third);
  } else if (size < 4) { // Too small for a shape, so anything amiss is a dot.
    pen.fillRect(x, y, 1, 1);
  } else {
    const line = size > 9 ? 2 : 1, [near, far] = [line / 2, size - line / 2];
    pen.strokeStyle = pen.fillStyle;
    pen.lineWidth = line;
    pen.beginPath();
    if (state === "s") pen.rect(x + near, y + near, size - line, size - line);
    else pen.moveTo(x + near, y + near), pen.lineTo(x + far, y + far);
    if (state === "f") pen.moveTo(x + far, y + near), pen.lineTo(x + near, y + far);
    if (state === "t") pen.lineTo(x + near, y + far), pen.closePath(), pen.fill();
    pen.stroke();
  }
}

export function condition(tile) {
  if (!tile.name) return "";
  if (!tile.node) return "gone";
  return [!tile.node.ready && "NotReady", tile.node.cordoned && "cordoned"].filter(Boolean).join(", ");
}

// drawTile draws one node, or the pods that have none, and returns how many pods there was room for.
export function drawTile(pen, tile, x, y, {pitch, pad, head, w, h, perRow}, colours) {
  const trouble = condition(tile), failed = tile.name && !tile.node?.ready, radius = head ? 7 : 0;
  pen.fillStyle = failed ? colours.badWash : trouble || !tile.name ? colours.warnWash : colours.tile;
  if (radius) pen.beginPath(), pen.roundRect(x, y, w, h, radius), pen.fill();
  else pen.fillRect(x, y, w, h);
  if (trouble || !tile.name) {
    pen.strokeStyle = failed ? colours.bad : colours.faint;
    pen.lineWidth = 1;
    pen.setLineDash(failed ? [] : [3, 2]);
    pen.beginPath();
    pen.roundRect(x + .5, y + .5, w - 1, h - 1, radius);
    if (failed && !head) pen.moveTo(x, y + h), pen.lineTo(x + w, y);
    pen.stroke();
    pen.setLineDash([]);
  }
  if (head) {
    const aside = trouble ? `${failed ? "✕ " : ""}${trouble}` : [w > 220 && tile.node?.zone, `${tile.pods.size} pod${tile.pods.size === 1 ? "" : "s"}`].filter(Boolean).join(" · ");
    Object.assign(pen, {font: `${failed ? 600 : 400} 11px Inter, system-ui, sans-serif`, textAlign: "right", fillStyle: failed ? colours.bad : colours.faint});
    pen.fillText(aside, x + w - pad, y + pad + 10);
    const room = w - 2 * pad - pen.measureText(aside).width - 6;
    Object.assign(pen, {font: "600 12px Inter, system-ui, sans-serif", textAlign: "left", fillStyle: colours.ink});
    pen.fillText(tile.name || "No node yet", x + pad, y + pad + 10, room);
  }
  const room = Math.min(tile.sorted.length, perRow * Math.floor((h - head - 2 * pad) / pitch));
  const size = pitch > 3 ? pitch - Math.max(Math.round(pitch / 6), 1) : pitch;
  pen.globalAlpha = failed && !head ? .3 : 1; // Small pods would hide the stroke through their node.
  for (let i = 0, owner; i < room; i++) {
    const pod = tile.sorted[i];
    if (pod.owner !== owner) pen.fillStyle = colours.owners[(owner = pod.owner).colour] || colours.faint;
    const podX = x + pad + i % perRow * pitch, podY = y + pad + head + Math.floor(i / perRow) * pitch;
    if (size < pitch || pod.state !== "r") {
      drawPod(pen, podX, podY, size, pod.state);
      continue;
    }
    // The smallest pods touch, so one rectangle does for a row of ready ones.
    let run = 1;
    for (; (i + 1) % perRow && i + 1 < room && tile.sorted[i + 1].owner === owner && tile.sorted[i + 1].state === "r"; i++) run++;
    pen.fillRect(podX, podY, run * size, size);
  }
  pen.globalAlpha = 1;
  return room;
}
