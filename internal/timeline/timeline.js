// drawTimeline fills element with a drawing of timeline: see timeline.go.
// A caller that knows element's width passes it as room, which saves a layout.
// Dragging across it zooms in, and a double click zooms out again.
function drawTimeline(element, timeline, room) {
  "use strict";
  const left = 160, right = 16, axisHeight = 22;
  // A live timeline shares its page, and counts back from its end, which is now.
  const [laneHeight, groupGap, chartHeight, zero] = timeline.live ? [18, 5, 44, timeline.to] : [22, 8, 60, timeline.from];
  const baseline = laneHeight / 2 + 4;
  const width = Math.max(room ?? element.clientWidth, 480);
  const [from, to] = element.timelineZoom || [timeline.from, Math.max(timeline.to, timeline.from + 1)];
  const x = (time) => left + (Math.min(Math.max(time, from), to) - from) / (to - from) * (width - left - right);
  const seconds = (time) => `${+((time - zero) / 1000).toFixed(2)} s`;

  const add = (parent, tag, attributes, text) => {
    const shape = {tag, attributes, text, children: []};
    parent?.children.push(shape);
    return shape;
  };
  // show makes parent's children into the shapes. It changes only what differs from the last drawing,
  // which spares the browser most of a layout and a repaint, and keeps a tooltip open.
  const show = (parent, shapes) => {
    let next = parent.firstElementChild;
    for (const shape of shapes) {
      const fits = next?.shape?.tag === shape.tag && next.shape.attributes.class === shape.attributes.class;
      const node = fits ? next : document.createElementNS("http://www.w3.org/2000/svg", shape.tag);
      for (const name in shape.attributes) if (node.shape?.attributes[name] !== shape.attributes[name]) node.setAttribute(name, shape.attributes[name]);
      for (const name in node.shape?.attributes) if (!(name in shape.attributes)) node.removeAttribute(name);
      if (node.shape?.text !== shape.text) node.textContent = shape.text;
      node.shape = shape;
      show(node, shape.children);
      if (!fits) next ? next.replaceWith(node) : parent.append(node);
      next = node.nextElementSibling;
    }
    while (parent.childElementCount > shapes.length) parent.lastElementChild.remove();
  };
  const svg = add(null, "svg", {width, role: "img", "aria-label": "Timeline of the cluster's processes"});
  const grid = add(svg, "g", {}), names = add(svg, "g", {}), legend = add(svg, "g", {});
  const kinds = new Set();
  let y = axisHeight;

  const drawSpan = (row, lane, span) => {
    const end = span.to || timeline.to;
    if (end < from || span.from > to) return;
    kinds.add(span.kind);
    // A term sits lower than a fault, so that it shows from under one.
    const top = y + laneHeight / 2 - (span.kind === "term" ? 6 : 9), length = Math.max(x(end) - x(span.from), 2);
    const bar = add(row, "rect", {class: span.kind, x: x(span.from), y: top, width: length, height: 15, rx: 3});
    add(bar, "title", {}, `${lane.name}: ${span.label || span.kind}, from ${seconds(span.from)} to ${seconds(end)}`);
    const covered = lane.spans.reduce((first, other) => other.from > span.from ? Math.min(first, other.from) : first, end);
    const label = [span.label, span.label?.split(" ").at(span.kind === "term" ? -1 : 0)].find((text) => text && text.length * 6 + 12 < x(covered) - x(span.from));
    if (label) add(row, "text", {class: "label", x: x(span.from) + 8, y: top + 11.5}, label);
  };
  const markShapes = {violation: "m0 -9l7 9l-7 9l-7 -9z", refused: "m0 -5l6 11h-12z"};
  const drawMark = (row, lane, mark) => {
    if (mark.at < from || mark.at > to) return;
    kinds.add(mark.kind);
    const d = `M${x(mark.at)} ${y + laneHeight / 2}${markShapes[mark.kind]}`;
    add(add(row, "path", {class: mark.kind, d}), "title", {}, `${lane.name} at ${seconds(mark.at)}: ${mark.label || mark.kind}`);
  };
  (timeline.lanes || []).forEach((lane, i, lanes) => {
    if (i > 0 && lane.group !== lanes[i - 1].group) y += groupGap;
    add(names, "text", {x: 0, y: y + baseline}, lane.name);
    add(names, "line", {class: "rule", x1: left, x2: width - right, y1: y + laneHeight / 2, y2: y + laneHeight / 2});
    const row = add(svg, "g", {}), termsFirst = [...lane.spans || []].sort((a, b) => (b.kind === "term") - (a.kind === "term"));
    termsFirst.forEach((span) => drawSpan(row, lane, span));
    (lane.marks || []).forEach((mark) => drawMark(row, lane, mark));
    y += laneHeight;
  });

  for (const series of timeline.series || []) {
    y += 2 * groupGap;
    const shown = (points) => (points || []).filter((p, i, all) => p.at <= to && (all[i + 1]?.at ?? to) >= from);
    const points = shown(series.points), target = shown(series.target), base = y + chartHeight;
    const most = [...points, ...target].reduce((most, p) => Math.max(most, p.value), 0);
    const steps = (all) => all.map((p, i) => `${i ? "H" : "M"}${x(p.at)}${i ? "V" : " "}${base - p.value / (most || 1) * chartHeight}`).join("") + `H${x(to)}`;
    add(svg, "text", {x: 0, y: y + 26}, series.name);
    add(svg, "text", {class: "faint", x: 0, y: y + 42}, `0 to ${most.toLocaleString("en", {maximumSignificantDigits: 3})} ${series.unit || ""}`);
    add(svg, "line", {class: "rule", x1: left, x2: width - right, y1: base, y2: base});
    if (points.length) {
      add(svg, "path", {class: "area", d: `${steps(points)}V${base}H${x(points[0].at)}z`});
      add(svg, "path", {class: "line", d: steps(points)});
    }
    if (target.length) add(svg, "path", {class: "target", d: steps(target)});
    y = base;
  }

  const least = (to - from) / ((width - left) / 80), power = 10 ** Math.floor(Math.log10(least));
  const tick = [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
  for (let time = zero + Math.ceil((from - zero) / tick) * tick; time <= to; time += tick) {
    add(grid, "line", {class: "rule", x1: x(time), x2: x(time), y1: axisHeight - 4, y2: y});
    add(grid, "text", {class: "faint", x: x(time), y: 12, "text-anchor": "middle"}, seconds(time));
  }
  let legendX = left;
  for (const kind of kinds) {
    const name = {term: "leading", refused: "refused writes"}[kind] || kind;
    if (kind in markShapes) add(legend, "path", {class: kind, d: `M${legendX + 6} ${y + 20}${markShapes[kind]}`});
    else add(legend, "rect", {class: kind, x: legendX, y: y + 14, width: 12, height: 12, rx: 3});
    add(legend, "text", {class: "faint", x: legendX + 17, y: y + 24}, name);
    legendX += 36 + name.length * 6.5;
  }
  svg.attributes.height = y + 32;

  const timeAt = (event) => from + (event.clientX - element.getBoundingClientRect().left - left) / (width - left - right) * (to - from);
  const zoom = (range) => {
    element.timelineZoom = range;
    drawTimeline(element, timeline, room);
  };
  element.onpointerdown = (event) => { element.timelinePress = timeAt(event); };
  element.onpointerup = (event) => {
    const ends = [element.timelinePress, timeAt(event)], range = [Math.max(Math.min(...ends), from), Math.min(Math.max(...ends), to)];
    if (x(range[1]) - x(range[0]) > 8 && range[1] - range[0] >= 50) zoom(range);
  };
  element.ondblclick = () => zoom(null);
  element.classList.add("timeline");
  show(element, [svg]);
}
