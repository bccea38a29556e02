// Where the time goes: by kernel, by layer, and by line of the source.
const RATES = { flops: "GFLOP/s", bytes: "GB/s" };

function costColumns() {
  const number = (name, key, cell) => ({ name, kind: "number", key, cell });
  if (!isTimed)
    return [
      number("Arithmetic", item => item.flops, item => item.flops > 0 && sayFlops(item.flops)),
      number("Traffic", item => item.bytes, item => item.bytes > 0 && sayBytes(item.bytes)),
    ];
  const rate = what => number(RATES[what], item => rateOf(item, what), item =>
    rateOf(item, what) > 0 && [sayNumber(rateOf(item, what) / 1e9), hasLimits && meter(rateOf(item, what) / limitOf(what))]);
  return [
    number("Time", item => item.seconds, item => saySeconds(item.seconds)),
    number("Share", item => item.seconds, item => [sayPercent(shareOf(item)), meter(shareOf(item), "hot")]),
    rate("flops"),
    rate("bytes"),
  ];
}

const FIRST_SORT = isTimed ? "Time" : "Arithmetic";
const sayLimit = what => `${sayNumber(limitOf(what) / 1e9)} ${RATES[what]}`;

// Each kernel's speed against its arithmetic for each byte, under the roof that the machine's two limits make.
function drawRoofline(shown, width) {
  const height = 230, left = 46, bottom = height - 22, top = 12, peak = limitOf("flops"), bandwidth = limitOf("bytes");
  const scale = (low, high, from, to) => value =>
    from + (to - from) * Math.max(0, Math.min(Math.log(value / low) / Math.log(high / low), 1));
  const x = scale(0.03, 1000, left, width - 20), y = scale(peak / 1000, peak * 4, bottom, top);
  const powers = (low, high) => Array.from({ length: 18 }, (_, i) => 10 ** (i - 2)).filter(p => p >= low && p <= high);
  const dots = shown.filter(step => rateOf(step, "flops") > 0 && step.bytes > 0).sort((a, b) => b.seconds - a.seconds);
  const corner = Math.max(0.03, peak / 1000 / bandwidth);
  return svg("svg", { width, height, role: "img", "aria-label": "Roofline" },
    powers(peak / 1000, peak * 4).map(rate => [
      svg("line", { class: "grid", x1: left, x2: width - 20, y1: y(rate), y2: y(rate) }),
      svg("text", { class: "faint", x: left - 6, y: y(rate) + 4, "text-anchor": "end" }, rate / 1e9)]),
    powers(0.03, 100).map(ratio => svg("text", { class: "faint", x: x(ratio), y: height - 5, "text-anchor": "middle" }, ratio)),
    svg("text", { class: "faint", x: left + 4, y: top }, "GFLOP/s"),
    svg("text", { class: "faint", x: width - 20, y: height - 5, "text-anchor": "end" }, "FLOP for each byte"),
    svg("path", { class: "mark", d: `M${x(corner)} ${y(corner * bandwidth)}L${x(peak / bandwidth)} ${y(peak)}H${width - 20}` }),
    svg("text", { x: width - 20, y: top, "text-anchor": "end" }, `dashed: this machine's ${sayLimit("bytes")} and ${sayLimit("flops")}`),
    dots.slice(0, 500).map(step => svg("circle", {
      cx: x(step.flops / step.bytes), cy: y(rateOf(step, "flops")), r: 2 + 9 * Math.sqrt(step.seconds / slowestSeconds),
      fill: colourOf(step), stroke: step === state.step ? "var(--ink)" : "none", "stroke-width": 2,
      onclick: () => choose({ step }),
    }, svg("title", {}, `${nameOf(step)}, ${saySeconds(step.seconds)}`))));
}

function predictionView({ cores, why_unpredicted: whyNot, ...predicted }) {
  const heading = html("h3", {}, `A prediction for ${sayMany(cores, "core")}, and not a measurement`);
  if (whyNot) return [heading, note(whyNot)];
  const number = (name, key, say) => ({ name, kind: "number", key: row => row[key], cell: row => say(row[key]) });
  const list = table([
    { name: "Step", key: row => row.step, cell: row => `#${steps[row.step].id}` },
    { name: "Kernel", kind: "wide", key: row => steps[row.step].title, cell: row => steps[row.step].title },
    number("Predicted", "seconds", saySeconds),
    number("Speed-up", "speed_up", sayNumber),
    number("Lost", "lost_seconds", seconds => seconds > 0 && saySeconds(seconds)),
    { name: "Cause", key: row => row.limit, cell: row => row.lost_seconds > 0 && row.limit },
  ], "Lost", row => choose({ step: steps[row.step] }), () => false);
  list.setRows(predicted.steps);
  return [heading,
    note(`A run would take ${saySeconds(predicted.seconds)}, a speed-up of ${sayNumber(predicted.speed_up)} over one core, with `,
      `${saySeconds(predicted.critical_seconds)} on the critical path and ${sayNumber(predicted.bytes_per_second / 1e9)} GB/s of memory bandwidth.`),
    list.element];
}

function kernelsView(section) {
  const list = table([
    { name: "Step", key: step => step.index, cell: step => [swatch(colourOf(step)), `#${step.id}`] },
    { name: "Kernel", kind: "wide", key: step => step.title, cell: step => [step.title, " ", html("span", { class: "faint" }, step.type)] },
    { name: "Line", key: placeOf, cell: step => shorten(placeOf(step), 28) },
    ...costColumns(),
  ], FIRST_SORT, step => choose({ step }), step => step === state.step);
  const chart = html("div", { class: "chart" });
  show(section, chart,
    note(isTimed
      ? `${hasLimits ? "A dot's area is its time. " : ""}Kernels take ${sayPercent(shareOf({ seconds: sum(kernels.map(step => step.seconds)) }))} of a run, ` +
        "and copies and the control of loops any rest." +
        (hasLimits ? " A kernel can pass a limit if its arrays are in the cache, or if it saves multiplications." : "")
      : report.why_untimed),
    list.element,
    report.prediction && predictionView(report.prediction));
  return change => {
    const shown = kernels.filter(step => !state.matches || state.matches.has(step));
    if (hasLimits) show(chart, drawRoofline(shown, chart.clientWidth));
    if (change === "choice") list.mark();
    else list.setRows(shown);
  };
}

// A tree, in the order that the layers first run. Those that are costly start open, and a search opens its matches.
function layersView(section) {
  const cost = layer => (isTimed ? layer.seconds : layer.flops);
  const open = new Set(layers.filter(layer => cost(layer) >= 0.15 * cost(layers[0])));
  const toggle = layer => event => {
    event.stopPropagation();
    if (!open.delete(layer)) open.add(layer);
    draw();
  };
  const nameCell = layer => html("span", { style: `padding-left: ${16 * layer.depth}px`, title: layer.path },
    html("span", { class: "toggle" }, layer.children.length > 0 && link(open.has(layer) ? "▾" : "▸", toggle(layer))),
    layer.parent ? layer.name : report.name);
  const pass = (name, key) => ({ name, kind: "number", cell: layer => layer[key] > 0 && saySeconds(layer[key]) });
  const passes = layers[0]?.backward_seconds > 0 ? [pass("Forward", "forward_seconds"), pass("Backward", "backward_seconds")] : [];
  const [time, share, ...rates] = costColumns();
  const columns = [{ name: "Layer", kind: "wide", cell: nameCell }, time, share, ...passes, ...rates.slice(0, 1)];
  const list = table(columns, null, layer => choose({ layer }), layer => layer === state.layer);
  const matches = layer => layer.path.toLowerCase().includes(state.query) || layer.children.some(matches);
  function rowsFrom(layer, depth) {
    layer.depth = depth;
    const children = state.query ? layer.children.filter(matches) : open.has(layer) ? layer.children : [];
    return [layer, ...children.flatMap(child => rowsFrom(child, depth + 1))];
  }
  const draw = () => list.setRows(layers.length ? rowsFrom(layers[0], 0) : []);
  show(section,
    note("A layer is a scope of JAX's name stack, such as a Flax module or a jax.named_scope, and includes those within it. ",
      "A fused kernel is shared among its layers by an estimate of each op's work."),
    list.element);
  return change => (change === "choice" ? list.mark() : draw());
}

function linesView(section) {
  const makeTable = width => table([
    { name: "Line", key: line => line.file + String(line.line).padStart(9), cell: line => shorten(line.place, width) },
    { name: "Source", kind: "wide", key: line => line.text, cell: line => html("code", { title: line.text }, line.text) },
    ...costColumns(),
  ], FIRST_SORT, line => choose({ line }), line => line === state.line);
  const own = makeTable(28), inLibraries = makeTable(60);
  show(section,
    note("A fused kernel is shared among its lines by an estimate of each op's work. A gradient counts toward the line that it is the gradient of. ",
      !lines.some(line => line.file.endsWith(".py")) && "For lines of Python, save the program with as_text(debug_info=True)."),
    own.element,
    libraryLines.length > 0 && [html("h3", {}, "Lines in libraries"),
      note("Where a line above calls a library, its ops also count toward the innermost line there."), inLibraries.element]);
  const matches = line => line.steps.length && `${line.place} ${line.text}`.toLowerCase().includes(state.query);
  return change => {
    for (const [list, rows] of [[own, lines], [inLibraries, libraryLines]])
      if (change === "choice") list.mark();
      else list.setRows(rows.filter(matches));
  };
}
