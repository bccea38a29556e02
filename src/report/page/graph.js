// The fused graph. Only the rows in view are in the document, so its size costs nothing while scrolling.
const ZOOMS = { least: 0.15, most: 2, readable: 0.85, step: 1.3, withText: 0.35 };
const FONTS = { title: "600 12px", faint: "10.5px", time: "11px" }; // As in the style sheet.

const ruler = html("canvas", {}).getContext("2d"), fontFamily = getComputedStyle(document.body).fontFamily;
function textWidth(text, font) {
  ruler.font = `${font} ${fontFamily}`;
  return ruler.measureText(text).width;
}

function cutToFit(text, font, room) {
  let length = Math.min(text.length, 60);
  while (length > 1 && textWidth(shorten(text, length), font) > room) length--;
  return shorten(text, length);
}

function graphView(section) {
  const { rows, boxes, isFar, width, height } = layOut();
  const picture = svg("svg", { viewBox: `0 0 ${width} ${height}` });
  const canvas = html("div", { id: "canvas", tabindex: 0 }, picture);
  const overview = html("canvas", { id: "overview", title: "The whole graph, with the time in each part" });
  let zoom = 1, dragged = 0, drawnRows = "";

  function curve(x1, y1, x2, y2) {
    const bend = Math.min((y2 - y1) / 2, BOX.pitch);
    return `M${x1} ${y1}C${x1} ${y1 + bend} ${x2} ${y2 - bend} ${x2} ${y2}`;
  }
  // An edge meets a box a little toward where it comes from, so that several stay apart.
  const port = (point, other) => point.x + Math.max(-0.3, Math.min((other.x - point.x) / 2000, 0.3)) * point.width;
  const between = (upper, lower) => curve(port(upper, lower), upper.y + BOX.height, port(lower, upper), lower.y);

  function drawEdges(point) {
    return (point.edges ?? []).map(({ upper, from, readers }) => {
      const isChosen = from === state.step || readers.includes(state.step);
      const onward = point.step ? "" : `v${BOX.height}`;
      return svg("path", { class: isChosen ? "edge chosen" : "edge", d: between(upper, point) + onward });
    });
  }

  function drawFarEdges(step) {
    const pairs = [...step.inputs.map(input => [input, step]), ...step.readers.map(reader => [step, reader])];
    return pairs.filter(pair => isFar(...pair))
      .map(([from, to]) => svg("path", { class: "edge chosen far", d: between(boxes[from.index], boxes[to.index]) }));
  }

  function drawLabels(step, wide) {
    const time = step.calls ? saySeconds(step.seconds) : "", id = `#${step.id}${step.calls > 1 ? ` ×${step.calls}` : ""}`;
    const ending = (text, kind, y) => svg("text", { class: kind, x: wide - 7, y, "text-anchor": "end" }, text);
    const start = (text, kind, y, beside) =>
      svg("text", { class: kind, x: 11, y }, cutToFit(text, FONTS[kind], wide - 18 - textWidth(beside && ` ${beside}`, FONTS.time)));
    if (step.kind === "copy") return [start(step.title, "faint", 16, ""), start(step.type, "faint", 31, ""), start(id, "faint", 45, "")];
    return [
      start(step.title, "title", 16, ""),
      start(step.type, "faint", 31, id), ending(id, "faint", 31),
      start(placeOf(step), "faint", 45, time), ending(time, "time", 45),
    ];
  }

  function drawBox({ step, x, y, width: wide }) {
    const size = { width: wide, height: BOX.height, rx: 5 };
    const classes = {
      node: true,
      chosen: step === state.step,
      near: step.inputs.includes(state.step) || step.readers.includes(state.step) || step.lines.includes(state.line),
      inner: step.within !== null,
      unmatched: state.matches && !state.matches.has(step),
    };
    const stub = (isThere, from) => isThere && svg("path", { class: "edge far", d: `M${wide - 14} ${from}v11` });
    return svg("g", {
      class: Object.keys(classes).filter(name => classes[name]).join(" "),
      transform: `translate(${x - wide / 2} ${y})`,
      "data-step": step.id,
      onclick: () => dragged < 5 && choose({ step }),
    },
      svg("title", {}, `${nameOf(step)}\n${step.type}\n${lines[step.line]?.text ?? ""}`),
      stub(step.inputs.some(input => isFar(input, step)), -11),
      stub(step.readers.some(reader => isFar(step, reader)), BOX.height),
      svg("rect", { class: "box", ...size }),
      step.seconds > 0 && svg("rect", { class: "heat", ...size, opacity: (0.6 * step.seconds) / slowestSeconds }),
      svg("rect", { x: 2.5, y: 5, width: 3.5, height: BOX.height - 10, rx: 1.5, fill: colourOf(step) }),
      zoom >= ZOOMS.withText && drawLabels(step, wide));
  }

  function drawOverview() {
    const pen = overview.getContext("2d"), wide = overview.clientWidth, tall = overview.clientHeight;
    const colour = name => getComputedStyle(overview).getPropertyValue(name);
    Object.assign(overview, { width: wide * devicePixelRatio, height: tall * devicePixelRatio });
    pen.scale(devicePixelRatio, devicePixelRatio);
    const scale = tall / Math.max(height, tall / zoom), thickness = Math.max(BOX.height * scale, 1);
    for (const { step, y } of boxes) {
      pen.fillStyle = colour(isTimed ? "--heat" : "--edge");
      pen.fillRect(0, y * scale, isTimed ? (wide * step.seconds) / slowestSeconds : wide / 4, thickness);
      pen.fillStyle = colour("--accent");
      if (step === state.step || state.matches?.has(step)) pen.fillRect(wide - 7, y * scale - 1, 7, thickness + 2);
    }
    pen.strokeStyle = colour("--accent");
    pen.strokeRect(0.5, (canvas.scrollTop / zoom) * scale, wide - 1, Math.max((canvas.clientHeight / zoom) * scale, 3));
  }

  // Rows are drawn in tens, so that most scrolling changes nothing.
  function draw(hasChanged = true) {
    const tenAt = y => Math.floor((y / zoom - BOX.margin) / BOX.pitch / 10);
    const first = Math.max(10 * tenAt(canvas.scrollTop), 0), end = 10 * tenAt(canvas.scrollTop + canvas.clientHeight) + 11;
    drawOverview();
    if (!hasChanged && drawnRows === `${first} ${end}`) return;
    drawnRows = `${first} ${end}`;
    const points = rows.slice(first, end).flat();
    show(picture, points.map(drawEdges), state.step && drawFarEdges(state.step), points.filter(p => p.step).map(drawBox));
  }

  function zoomTo(next, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const margin = Math.max(canvas.clientWidth - width * zoom, 0) / 2;
    const held = [(canvas.scrollLeft + x - margin) / zoom, (canvas.scrollTop + y) / zoom];
    zoom = Math.max(ZOOMS.least, Math.min(next, ZOOMS.most));
    fill(picture, { width: width * zoom, height: height * zoom }, []);
    canvas.scrollTo(held[0] * zoom - x, held[1] * zoom - y);
    draw();
  }

  function bringIntoView(step) {
    const box = boxes[step.index], [wide, tall] = [canvas.clientWidth, canvas.clientHeight];
    const x = box.x * zoom - canvas.scrollLeft - wide / 2, y = (box.y + BOX.height / 2) * zoom - canvas.scrollTop - tall / 2;
    if (Math.abs(x) > wide / 2 - (BOX.width / 4) * zoom || Math.abs(y) > tall / 2 - (BOX.height / 4) * zoom) canvas.scrollBy(x, y);
  }

  canvas.onscroll = () => draw(false);
  canvas.onpointerdown = () => { dragged = 0; };
  canvas.onpointermove = event => {
    if (event.buttons !== 1 || event.pointerType !== "mouse" || !picture.contains(event.target)) return;
    dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    canvas.scrollBy(-event.movementX, -event.movementY);
  };
  canvas.addEventListener("wheel", event => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    zoomTo(zoom * ZOOMS.step ** Math.max(-1, Math.min(-event.deltaY / 40, 1)), event.clientX - left, event.clientY - top);
  }, { passive: false });
  overview.onpointerdown = overview.onpointermove = event => {
    if (event.buttons !== 1) return;
    overview.setPointerCapture(event.pointerId);
    canvas.scrollTop = (event.offsetY / overview.clientHeight) * height * zoom - canvas.clientHeight / 2;
  };

  const tool = (text, title, onclick) => html("button", { title, "aria-label": title, onclick }, text);
  show(section, canvas, overview,
    html("div", { class: "tools" },
      tool("−", "Zoom out", () => zoomTo(zoom / ZOOMS.step)),
      tool("+", "Zoom in", () => zoomTo(zoom * ZOOMS.step)),
      tool("Fit", "Fit the width", () => zoomTo(Math.min(canvas.clientWidth / width, 1)))),
    html("div", { class: "key" },
      steps.length
        ? legend(["var(--fusion)", "generated"], ["var(--library)", "library"], ...(isTimed ? [["var(--heat)", "time"]] : []),
          [null, "┊ far edge"], ...(steps.some(step => step.within !== null) ? [[null, "dashed box: in a loop or a branch"]] : []))
        : "This program computes nothing."));
  zoomTo(Math.max(Math.min((canvas.clientWidth - 20) / width, 1), ZOOMS.readable), 0, 0);
  canvas.scrollLeft = (width * zoom - canvas.clientWidth) / 2;

  return change => {
    const step = state.step ?? state.line?.steps[0];
    if (step && change !== "search") bringIntoView(step);
    draw();
  };
}
