// The report, what is chosen in it, and the parts that every view is built of. Text from the program reaches the
// page only as text nodes and attribute values, and never as markup.
const byId = id => document.getElementById(id);
const report = JSON.parse(byId("report").textContent);
const { steps, lines, library_lines: libraryLines, layers, memory, machine } = report;
const isTimed = report.runs > 0;
const TABLE_ROWS = 100;

// `matches` is null while nothing is searched for, and otherwise a set of steps.
const state = { step: null, line: null, layer: null, matches: null, query: "" };

steps.forEach((step, index) => Object.assign(step, { index, readers: [] }));
for (const step of steps) {
  step.inputs = step.inputs.map(index => steps[index]);
  step.inputs.forEach(input => input.readers.push(step));
  step.lines = [];
  step.layers = [];
}
for (const line of lines) line.place = `${line.file.split("/").pop()}:${line.line}`;
for (const line of libraryLines) line.place = `${line.file.split(/\/(?:site|dist)-packages\//).pop()}:${line.line}`;
for (const line of [...lines, ...libraryLines]) {
  line.steps = line.steps.map(index => steps[index]);
  line.steps.forEach(step => step.lines.push(line));
}
// The first layer is the whole program. A step lists only its innermost layers.
for (const layer of layers) {
  Object.assign(layer, { parent: layers[layer.parent], children: [], steps: layer.steps.map(index => steps[index]) });
  layer.parent?.children.push(layer);
  if (layer.parent) layer.steps.forEach(step => (step.layers = [...step.layers.filter(outer => outer !== layer.parent), layer]));
}
for (const collective of report.collectives) steps[collective.step].collective = collective;

const sum = values => values.reduce((a, b) => a + b, 0);
const largest = values => values.reduce((a, b) => Math.max(a, b), 0);
const kernels = steps.filter(step => step.nests.length);
const slowestSeconds = largest(kernels.map(step => step.seconds ?? 0));

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function show(parent, ...children) {
  parent.replaceChildren();
  fill(parent, {}, children);
}

const sayNumber = x => x.toFixed(x < 9.995 ? 2 : x < 99.95 ? 1 : 0);
const sayMany = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const sayPercent = share => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;
const shorten = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function sayScaled(value, base, units) {
  let unit = 0;
  for (; value >= base && unit + 1 < units.length; unit++) value /= base;
  return `${unit ? sayNumber(value) : Math.round(value)} ${units[unit]}`;
}
const sayBytes = bytes => sayScaled(bytes, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
const sayFlops = flops => sayScaled(flops, 1000, ["FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"]);
const saySeconds = seconds => sayScaled(1e9 * seconds, 1000, ["ns", "µs", "ms", "s"]);

const nameOf = step => `#${step.id} ${step.title}`;
const placeOf = item => lines[item.line]?.place ?? "";
const colourOf = step => `var(--${step.kind === "library" ? "library" : step.nests.length ? "fusion" : "other"})`;
const shareOf = item => Math.min(item.seconds / report.steady_seconds, 1);

// Of a step or a line, over a whole run. A step's own figures are for one call.
const workOf = (item, what) => item[what] * (item.calls ?? 1);
const rateOf = (item, what) => (item.seconds > 0 ? workOf(item, what) / item.seconds : 0);
const limitOf = what => machine[`${what}_per_second`];
const hasLimits = limitOf("flops") > 0; // A card's are not measured.

const link = (text, onclick) => html("button", { class: "link", onclick }, text);
const note = (...text) => html("p", { class: "note" }, text);
const swatch = colour => html("span", { class: "swatch", style: `background: ${colour}` });
const legend = (...items) =>
  html("div", { class: "legend" }, items.map(([colour, text]) => html("span", {}, colour && swatch(colour), text)));
const meter = (share, kind = "") =>
  html("span", { class: `meter ${kind}`, title: sayPercent(share) },
    html("i", { style: `width: ${100 * Math.min(share, 1)}%` }));

// A column has a name, a `cell`, a `key` to sort by, and perhaps a `kind`. Numbers sort from the largest.
// With no first sort, the rows keep their order.
function table(columns, firstSort, choose, isChosen = () => false) {
  const element = html("div", {});
  let rows = [], sortedBy = columns.find(column => column.name === firstSort), reversed = false, shown = TABLE_ROWS;
  let drawn = [];
  const isDescending = () => (sortedBy.kind === "number") !== reversed;

  function sortBy(column) {
    reversed = column === sortedBy && !reversed;
    sortedBy = column;
    draw();
  }
  function heading(column) {
    if (!sortedBy) return html("th", { class: column.kind ?? "" }, column.name);
    const arrow = column !== sortedBy ? "" : isDescending() ? " ↓" : " ↑";
    return html("th", { class: column.kind ?? "" }, link(column.name + arrow, () => sortBy(column)));
  }
  function tableRow(row) {
    const onkeydown = event => { if (event.key === "Enter") choose(row); };
    return html("tr", { tabindex: 0, onclick: () => choose(row), onkeydown },
      columns.map(column => html("td", { class: column.kind ?? "" }, column.cell(row))));
  }
  function mark() {
    drawn.forEach((tr, i) => tr.classList.toggle("chosen", isChosen(rows[i])));
  }
  function draw() {
    if (sortedBy) {
      const { key } = sortedBy, sign = isDescending() ? -1 : 1;
      rows.sort((a, b) => sign * ((key(a) > key(b)) - (key(a) < key(b))));
    }
    drawn = rows.slice(0, shown).map(tableRow);
    const more = () => { shown *= 4; draw(); };
    show(element,
      html("table", {}, html("thead", {}, html("tr", {}, columns.map(heading))), html("tbody", {}, drawn)),
      !rows.length && note("Nothing to show."),
      rows.length > shown && html("button", { class: "more", onclick: more }, `Show more of ${sayMany(rows.length, "row")}`));
    mark();
  }
  return { element, mark, setRows(next) { rows = [...next]; draw(); } };
}
