// Memory over the steps of a run, and the arrays that are alive at one of them.
function memoryView(section) {
  const HEIGHT = 240, LEFT = 64, TOP = 20, BOTTOM = HEIGHT - 22;
  const fixed = memory.argument_bytes + memory.result_bytes, count = Math.max(steps.length, 1);
  const showsLimit = memory.limit_bytes > 0 && memory.limit_bytes <= 3 * memory.peak_bytes;
  const ceiling = 1.04 * Math.max(memory.peak_bytes, showsLimit ? memory.limit_bytes : 1);
  const chart = html("div", { class: "chart" }), heading = html("h3", { id: "alive" });
  const y = bytes => BOTTOM - ((BOTTOM - TOP) * bytes) / ceiling;
  const fullest = steps[memory.fullest_step];
  let moment = fullest, right;
  const x = index => LEFT + ((right - LEFT) * index) / count;

  function drawChart() {
    right = chart.clientWidth - 8;
    const band = (low, high, kind) =>
      svg("rect", { x: LEFT, width: right - LEFT, y: y(high), height: y(low) - y(high), fill: `var(--${kind})`, opacity: 0.75 });
    const level = (bytes, kind, text, anchor) => [
      svg("line", { class: kind, x1: LEFT, x2: right, y1: y(bytes), y2: y(bytes) }),
      svg("text", { x: anchor === "end" ? right : LEFT + 4, y: y(bytes) - 5, "text-anchor": anchor }, text)];
    const tick = 2 ** Math.max(Math.ceil(Math.log2(ceiling / 6)), 0);
    const ticks = Array.from({ length: Math.floor(ceiling / tick) + 1 }, (_, i) => i * tick);
    const outline = steps.map(step => `V${y(fixed + step.live_scratch_bytes)}H${x(step.index + 1)}`).join("");
    show(chart, svg("svg", { width: chart.clientWidth, height: HEIGHT, role: "img", "aria-label": "Memory over time" },
      ticks.map(bytes => [
        svg("line", { class: "grid", x1: LEFT, x2: right, y1: y(bytes), y2: y(bytes) }),
        svg("text", { class: "faint", x: LEFT - 6, y: y(bytes) + 4, "text-anchor": "end" }, sayBytes(bytes))]),
      band(0, memory.argument_bytes, "argument"),
      band(memory.argument_bytes, fixed, "result"),
      svg("path", { d: `M${LEFT} ${y(fixed)}${outline}V${y(fixed)}Z`, fill: "var(--scratch)", opacity: 0.75 }),
      level(memory.peak_bytes, "mark", `peak ${sayBytes(memory.peak_bytes)}`, "start"),
      showsLimit
        ? level(memory.limit_bytes, "limit", `limit ${sayBytes(memory.limit_bytes)}`, "end")
        : memory.limit_bytes > 0 && svg("text", { x: right, y: 12, "text-anchor": "end" }, `↑ limit ${sayBytes(memory.limit_bytes)}`),
      moment && svg("line", { class: "cursor", x1: x(moment.index + 0.5), x2: x(moment.index + 0.5), y1: y(memory.peak_bytes), y2: BOTTOM }),
      svg("text", { class: "faint", x: LEFT, y: HEIGHT - 5 }, "first step"),
      svg("text", { class: "faint", x: right, y: HEIGHT - 5, "text-anchor": "end" }, "last step")));
  }

  const idOf = index => `#${steps[index]?.id ?? ""}`;
  const list = table([
    { name: "Size", kind: "number", key: array => array.bytes, cell: array => sayBytes(array.bytes) },
    { name: "Type", key: array => array.type ?? "", cell: array => shorten(array.type ?? "", 32) },
    { name: "Array", kind: "wide", key: array => array.name, cell: array => [swatch(`var(--${array.kind})`), array.name] },
    { name: "Line", key: placeOf, cell: array => shorten(placeOf(array), 28) },
    { name: "Alive", key: array => array.last - array.first,
      cell: array => (array.kind === "scratch" ? `${idOf(array.first)} to ${idOf(array.last)}` : "throughout") },
  ], "Size", array => array.writer !== null && choose({ step: steps[array.writer] }, "array"));

  function draw() {
    const isAlive = array => array.kind !== "scratch" || (array.first <= moment?.index && moment.index <= array.last);
    const alive = memory.arrays.filter(array => array.kind !== "constant" && isAlive(array));
    show(heading,
      `${sayMany(alive.length, "array")} of ${sayBytes(sum(alive.map(array => array.bytes)))} alive `,
      moment === fullest ? "at the peak" : "during", moment && [moment === fullest ? ", in " : " ", nameOf(moment), " "],
      moment !== fullest && link("Go to the peak", () => choose({ step: fullest })));
    list.setRows(alive.filter(array => `${array.name} ${array.type} ${placeOf(array)}`.toLowerCase().includes(state.query)));
    drawChart();
  }

  chart.onpointerdown = chart.onpointermove = event => {
    const index = Math.floor(((event.clientX - chart.getBoundingClientRect().left - LEFT) / (right - LEFT)) * count);
    if (event.buttons === 1 && steps[index] && (steps[index] !== moment || !state.step)) choose({ step: steps[index] });
  };
  show(section,
    legend(["var(--argument)", `arguments ${sayBytes(memory.argument_bytes)}`], ["var(--result)", `results ${sayBytes(memory.result_bytes)}`],
      ["var(--scratch)", `scratch in use, of a block of ${sayBytes(memory.scratch_bytes)}`]),
    chart,
    note(`The peak is all that a run holds. Its arrays add up to ${sayBytes(memory.total_allocated_bytes)} allocated in total, ` +
      "which is never needed at once, because they take turns in the scratch block. ",
    memory.constant_bytes >= 1024 && `The executable itself holds ${sayBytes(memory.constant_bytes)} of constants. `,
    memory.limit_bytes > 0 && `The limit comes from ${memory.limit_source}. `, "Pick a step in the chart to see its arrays."),
    heading, list.element);

  return change => {
    if (change === "choice") moment = state.step ?? fullest;
    draw();
  };
}
