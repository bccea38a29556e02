// Lays the steps out in rows, each below its inputs, in time linear in their number. A training step has hundreds of
// edges from its forward half to its backward half, which would bury everything else; so a large graph routes only
// the near ones.
const BOX = { width: 176, copyWidth: 76, height: 52, pitch: 78, gap: 14, margin: 48 };
const WIDEST_ROW = 6, SMALL_GRAPH = 30, NEAR_ROWS = 5, SWEEPS = 7;

function assignRows() {
  const rows = steps.map(() => 0), rowsOf = list => list.map(step => rows[step.index]);
  // A loop's steps stay together, below everything that any of them reads from outside.
  const loopOf = step => (step.within === null ? null : loopOf(steps[step.within]) ?? steps[step.within]);
  const entrances = new Map();
  for (const step of steps.filter(loopOf)) {
    if (!entrances.has(loopOf(step))) entrances.set(loopOf(step), new Set());
    step.inputs.filter(input => loopOf(input) !== loopOf(step)).forEach(input => entrances.get(loopOf(step)).add(input));
  }
  const below = step => largest(rowsOf([...step.inputs, ...(entrances.get(loopOf(step)) ?? [])]).map(row => row + 1));
  for (const step of steps) rows[step.index] = below(step);
  // A step that could be anywhere goes down to its readers, if that shortens as many edges as it stretches.
  for (const step of [...steps].reverse())
    if (step.readers.length && step.inputs.length <= step.readers.length)
      rows[step.index] = rowsOf(step.readers).reduce((a, b) => Math.min(a, b)) - 1;
  const counts = [];
  for (const step of steps) {
    let row = Math.max(rows[step.index], below(step));
    while (counts[row] === WIDEST_ROW) row++;
    counts[row] = (counts[row] ?? 0) + 1;
    rows[step.index] = row;
  }
  return rows;
}

// Puts each point as near to its wish as its neighbours allow. Those that collide move together, as one block.
function spread(row) {
  row.sort((a, b) => a.wish - b.wish);
  const blocks = [];
  let offset = 0;
  for (const point of row) {
    point.offset = offset + point.width / 2;
    offset += point.width + BOX.gap;
    let block = { count: 1, total: point.wish - point.offset };
    while (blocks.length && blocks.at(-1).total / blocks.at(-1).count > block.total / block.count) {
      const before = blocks.pop();
      block = { count: before.count + block.count, total: before.total + block.total };
    }
    blocks.push(block);
  }
  let next = 0;
  for (const { count, total } of blocks)
    for (const end = next + count; next < end; next++) row[next].x = row[next].offset + total / count;
}

// A point is a step's box, or a place where an edge passes through a row.
function layOut() {
  const rows = [];
  function addPoint(row, step) {
    const width = !step ? 0 : step.kind === "copy" ? BOX.copyWidth : BOX.width;
    const point = { step, row, width, x: 0, y: BOX.margin + row * BOX.pitch, above: [], below: [] };
    while (rows.length <= row) rows.push([]);
    rows[row].push(point);
    return point;
  }
  const boxes = assignRows().map((row, index) => addPoint(row, steps[index]));
  const isFar = (from, to) => steps.length > SMALL_GRAPH && boxes[to.index].row - boxes[from.index].row > NEAR_ROWS;

  for (const from of steps) {
    const line = [boxes[from.index]]; // All the edges from a step share their way down.
    for (const to of from.readers.filter(reader => !isFar(from, reader))) {
      const end = boxes[to.index], join = (upper, lower, reader) => {
        upper.below.push(lower);
        lower.above.push(upper);
        (lower.edges ??= []).push({ upper, from, readers: reader ? [reader] : (lower.readers = []) });
      };
      while (line.at(-1).row < end.row - 1) {
        line.push(addPoint(line.at(-1).row + 1));
        join(line.at(-2), line.at(-1));
      }
      const passed = line.slice(0, end.row - line[0].row);
      passed.slice(1).forEach(point => point.readers.push(to));
      join(passed.at(-1), end, to);
    }
  }

  // Each sweep draws a row toward the one before it, and a little toward the middle, or a long graph would wander.
  for (let sweep = 0; sweep < SWEEPS; sweep++)
    for (const row of sweep % 2 ? [...rows].reverse() : rows) {
      for (const point of row) {
        const both = [...point.above, ...point.below];
        const near = sweep === SWEEPS - 1 ? both : sweep % 2 ? point.below : point.above;
        point.wish = near.length ? (0.93 * sum(near.map(other => other.x))) / near.length : point.x;
      }
      spread(row);
    }
  const points = rows.flat(), left = largest(points.map(point => point.width / 2 - point.x));
  for (const point of points) point.x += left + BOX.margin;
  const width = largest(points.map(point => point.x + point.width / 2)) + BOX.margin;
  return { rows, boxes, isFar, width, height: rows.length * BOX.pitch + 2 * BOX.margin };
}
