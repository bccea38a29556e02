// The panel beside every view: all about the chosen step, layer or line.
const LISTED = 12;
const KINDS = {
  fusion: "A generated kernel", library: "A routine of the library", "small loop": "A whole loop as one generated kernel",
  "short steps": "Neighbouring steps of a loop as one generated kernel",
  copy: "A copy", loop: "The end of a loop", branch: "The end of a branch",
};

// A long list shows its start, and the rest when asked.
function list(title, items, draw) {
  const rest = html("li", {}, link(`and ${items.length - LISTED} more`, () => rest.replaceWith(...items.slice(LISTED).map(item))));
  const item = each => html("li", {}, draw(each));
  return items.length > 0 && [html("h3", {}, title), html("ul", {}, items.slice(0, LISTED).map(item), items.length > LISTED && rest)];
}

const facts = pairs => html("dl", {}, pairs.filter(Boolean).map(([name, ...value]) => [html("dt", {}, name), html("dd", {}, value)]));
const timeAside = item => item.seconds > 0 && html("span", { class: "aside" }, saySeconds(item.seconds));
const stepLink = step => [timeAside(step), swatch(colourOf(step)), link(nameOf(step), () => choose({ step })), " ", html("span", { class: "faint" }, step.type)];
const sourceOf = line => line.text && html("code", { class: "source" }, line.text);
const lineLink = line => [link(line.place, () => choose({ line })), sourceOf(line)];
const layerLink = layer => link(layer.path, () => choose({ layer }));
const costliestFirst = items => [...items].sort((a, b) => (isTimed ? b.seconds - a.seconds : b.flops - a.flops));

// Its content is made when it is first opened, and it stays open from one step to the next.
const openFolds = new Set(["ops"]);
function fold(name, title, makeContent) {
  const element = html("details", { class: name }, html("summary", {}, title));
  element.ontoggle = () => {
    openFolds[element.open ? "add" : "delete"](name);
    if (element.open && element.children.length === 1) fill(element, {}, [makeContent()]);
  };
  element.open = openFolds.has(name);
  return element;
}

function costFacts(item) {
  const work = (name, what, say) => item[what] > 0 && [name, say(workOf(item, what)),
    rateOf(item, what) > 0 && [` at ${sayNumber(rateOf(item, what) / 1e9)} ${RATES[what]}`,
      hasLimits && html("div", { class: "faint" }, `${sayPercent(rateOf(item, what) / limitOf(what))} of this machine's ${sayLimit(what)}`)]];
  return [
    item.seconds > 0 && ["Time", `${saySeconds(item.seconds)}, ${sayPercent(shareOf(item))} of a run`, item.calls > 1 && `, in ${sayMany(item.calls, "call")}`],
    item.calls === 0 && item.nests.length > 0 && ["Time", "It did not run with these arguments"],
    work("Arithmetic", "flops", sayFlops),
    work("Traffic", "bytes", sayBytes),
  ];
}

function whyFusionStopped(step) {
  const title = "Why fusion stopped here";
  if (step.device) return [html("h3", {}, title), "All else that the back end takes has to wait for the CPU, or the CPU for it."];
  if (step.collective) return [html("h3", {}, title), "The devices exchange arrays that are in memory."];
  if (step.kind === "library") return [html("h3", {}, title), "The library computes this op whole, from arrays in memory."];
  if (step.kind === "small loop") return [html("h3", {}, title), "The loop is one kernel already, and its carries are its results."];
  if (step.kind === "short steps") return [html("h3", {}, title), "These steps are one kernel already."];
  return list(title, step.stored, ({ type, reason, in_tile: inTile }) =>
    [html("code", {}, type), inTile ? " goes through a tile in the cache" : " is stored", reason && `, because ${reason}`, "."]);
}

function opsListing(nest) {
  return html("pre", {}, nest.map(([id, name, operands, types, line]) => [
    nest.length > 1 && html("span", { class: "faint" }, `%${id} = `), html("b", {}, name), operands && ` ${operands}`,
    html("span", { class: "faint" }, ` : ${types}`, lines[line] && `  ${lines[line].place}`), "\n"]));
}

function machineCode(number) {
  const { hex } = report.code[number], file = `k${number}.bin`;
  if (!hex) return note("This kernel is interpreted, and has none.");
  const pairs = hex.match(/../g), bytes = Uint8Array.from(pairs, pair => parseInt(pair, 16));
  const save = () => html("a", { href: URL.createObjectURL(new Blob([bytes])), download: file }).click();
  return [
    note(link(`Save ${file}`, save), `, which is ${sayBytes(bytes.length)} for ${machine.isa}, and then read it with:`),
    html("code", { class: "source" }, `objdump ${report.objdump} ${file}`),
    html("pre", { class: "faint" }, pairs.map((pair, i) => pair + (i % 16 === 15 ? "\n" : " ")).join("")),
  ];
}

function aboutStep(step) {
  const own = lines[step.line], names = step.code.map(number => `k${number}`).join(", ");
  return [
    html("h2", {}, nameOf(step)),
    note(step.device ? `A part that runs on ${step.device}` : KINDS[step.kind], step.ops > 1 && ` of ${sayMany(step.ops, "op")}`, step.code.length > 1 && ` in ${step.code.length} stages`,
      step.within !== null && [", within ", link(nameOf(steps[step.within]), () => choose({ step: steps[step.within] }))]),
    facts([step.type && ["Result", html("code", {}, step.type)], ...costFacts(step), step.scope && ["Scope", step.scope],
      step.collective && ["Exchanges", sayBytes(step.collective.bytes)]]),
    step.collective && list("Among the devices", step.collective.groups, group => group.join(step.collective.kind.includes("permute") ? " → " : ", ")),
    list("Layers", step.layers, layerLink),
    list("Source", [...new Set([own, ...step.lines])].filter(Boolean), lineLink),
    whyFusionStopped(step),
    list("Reads", [...step.inputs, ...step.arguments], input => (input.title ? stepLink(input) : report.arguments[input])),
    list("Goes to", [...step.readers, ...step.results], reader => (reader.title ? stepLink(reader) : `result ${reader}`)),
    step.nests.length > 0 && fold("ops", "Ops", () => step.nests.map(opsListing)),
    step.code.length > 0 && [
      fold("ir", `Schedule and kernel IR (${names})`, () => step.code.map(number => html("pre", {}, report.code[number].ir))),
      fold("machine-code", `Machine code (${names})`, () => step.code.map(machineCode)),
    ],
  ];
}

const aboutLine = line => [
  html("h2", {}, line.place), note(line.file), sourceOf(line), facts(costFacts(line)),
  list(sayMany(line.steps.length, "kernel"), costliestFirst(line.steps), stepLink),
];

const aboutLayer = layer => [
  html("h2", {}, layer.path || report.name),
  facts([...costFacts(layer), layer.backward_seconds > 0 && ["Backward", saySeconds(layer.backward_seconds)],
    layer.children.length > 0 && layer.own_seconds > 0 && ["Outside its layers", saySeconds(layer.own_seconds)]]),
  list("Layers within", costliestFirst(layer.children), child => [timeAside(child), link(child.name, () => choose({ layer: child }))]),
  list(sayMany(layer.steps.length, "kernel"), costliestFirst(layer.steps), stepLink),
];

const aboutDevices = () => [
  html("h3", {}, sayMany(report.devices.length, "device")),
  note("Each runs this program on its share of the arrays, so shapes and memory are those of one. Calls and work are those of all."),
  isTimed && list("Time on each", report.devices.map((times, number) => ({ ...times, number })), device =>
    `Device ${device.number}: ${saySeconds(device.compute_seconds)} computing, ${saySeconds(device.collective_seconds)} in collectives or waiting there`),
  list("Collectives", costliestFirst(steps.filter(step => step.collective)), stepLink),
];

const aboutPlacement = ({ device, device_ops: taken, cpu_ops: left, parts, refusals }) => [
  html("h3", {}, "What runs where"),
  note(`${sayMany(taken, "op")} on ${device}`, parts > 0 && `, in ${sayMany(parts, "part")}`, `; ${sayMany(left, "op")} on the CPU.`),
  list("Why on the CPU", refusals, ({ op, count, place, reason }) =>
    [html("span", { class: "aside" }, place), `${count} `, html("code", {}, op), `: ${reason}`]),
];

const aboutProgram = () => [
  html("h2", {}, "Where to start"),
  note("Pick a kernel to see its source, its ops, why fusion stopped there, and its code. ", report.why_untimed),
  report.placement && aboutPlacement(report.placement),
  report.devices.length > 1 && aboutDevices(),
  list(isTimed ? "Slowest kernels" : "Kernels with the most arithmetic", costliestFirst(kernels).slice(0, 8), stepLink),
  list(isTimed ? "Slowest lines" : "Lines with the most arithmetic", costliestFirst(lines).slice(0, 5), line => [timeAside(line), lineLink(line)]),
  list("In libraries", costliestFirst(libraryLines).slice(0, 5), line => [timeAside(line), lineLink(line)]),
];

function drawDetails() {
  const close = html("button", { style: "float: right", title: "Close (Escape)", "aria-label": "Close", onclick: () => choose({}) }, "×");
  const chosen = state.step ? aboutStep(state.step) : state.layer ? aboutLayer(state.layer) : state.line && aboutLine(state.line);
  show(byId("details"), chosen ? [close, chosen] : aboutProgram());
  byId("details").scrollTop = 0;
}
