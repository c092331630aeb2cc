"use strict";
// Unpacks the cells that cells.cpp encoded, and reduces them to the dots of a picture.

const page = JSON.parse(document.getElementById("data").textContent);
// The run whose maps are being drawn.
let data = page.runs[0];

async function unpack(base64, NumberArray) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) packed[index] = text.charCodeAt(index);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  const planes = new Uint8Array(await new Response(stream).arrayBuffer());
  const count = planes.length / NumberArray.BYTES_PER_ELEMENT;
  const numbers = new NumberArray(count);
  for (let byte = 0; byte < NumberArray.BYTES_PER_ELEMENT; byte++) {
    for (let index = 0; index < count; index++) numbers[index] |= planes[byte * count + index] << (8 * byte);
  }
  return numbers;
}

// One reading for each of some pairs of a rail. Rows and columns are positions in data.names.
class Layer {
  static load(rail, description) {
    if (!description) return null;
    description.loading ??= Promise.all(
      document.getElementById(description.element).textContent.split(" ")
        .map((part, index) => unpack(part, index === 0 ? Uint32Array : Uint16Array)),
    ).then(([positions, codes]) => new Layer(rail, description, positions, codes));
    return description.loading;
  }

  constructor(rail, { reference, step }, positions, codes) {
    Object.assign(this, { firstRow: rail.firstRow, reference, step, codes });
    const columns = (this.columns = positions.subarray(rail.rows));
    this.rowStarts = new Uint32Array(rail.rows + 1);
    for (let row = 0; row < rail.rows; row++) {
      const end = (this.rowStarts[row + 1] = this.rowStarts[row] + positions[row]);
      for (let cell = this.rowStarts[row] + 1; cell < end; cell++) columns[cell] += columns[cell - 1];
    }
  }

  // The index of a row's first cell at or after `column`.
  cellFrom(row, column) {
    let low = this.rowStarts[row - this.firstRow];
    let high = this.rowStarts[row - this.firstRow + 1];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.columns[middle] < column) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  codeAt(row, column) {
    const cell = this.cellFrom(row, column);
    return cell < this.rowStarts[row - this.firstRow + 1] && this.columns[cell] === column ? this.codes[cell] : null;
  }

  valueOf(code) {
    return this.reference * Math.exp((code - page.referenceCode) * this.step);
  }

  // For every code, how bad it is on the series' scale.
  badnessTable(series) {
    this.badness ??= Float32Array.from({ length: 65536 }, (_, code) => {
      if (code >= page.firstValueCode) return badnessOf(this.valueOf(code), series.scale);
      return data.outcomes[code]?.failed ? FAILED : SKIPPED;
    });
    return this.badness;
  }
}

// A value's badness is 0 at the best end of the scale, 1 at the worst, and goes on beyond both.
const FAILED = Infinity;
const SKIPPED = -(2 ** 100);
const UNMEASURED = -Infinity;

function badnessOf(value, scale) {
  if (!scale) return 0;
  return Math.max(-1e6, Math.min(1e30, (value - scale.best) / (scale.worst - scale.best)));
}

// Divides a view of the matrix evenly into dots, so that none is a sliver, and finds the worst cell of each. A
// failure comes first, then a value that is clearly off, then a gap in what should have been measured.
class Dots {
  constructor(view, mostAcross) {
    this.view = view;
    this.down = Math.min(view.rows, mostAcross);
    this.across = Math.min(view.columns, mostAcross);
    const count = this.down * this.across;
    this.badness = new Float32Array(count).fill(UNMEASURED);
    this.worstRow = new Int32Array(count).fill(-1);
    this.worstColumn = new Int32Array(count);
    this.cells = new Uint32Array(count);
    this.skipped = new Uint8Array(count);
  }

  // `wanted(row, column)`, if given, picks the cells that count.
  add(layer, series, wanted) {
    if (!layer) return this;
    const { view, badness, cells } = this;
    const acrossOf = Uint16Array.from({ length: view.columns }, (_, offset) => this.dotOf(view.row, view.column + offset));
    const { columns, codes } = layer;
    const table = layer.badnessTable(series);
    for (let row = view.row; row < view.row + view.rows; row++) {
      const firstDot = this.dotOf(row, view.column);
      const end = layer.cellFrom(row, view.column + view.columns);
      for (let cell = layer.cellFrom(row, view.column); cell < end; cell++) {
        if (wanted && !wanted(row, columns[cell])) continue;
        const dot = firstDot + acrossOf[columns[cell] - view.column];
        const bad = table[codes[cell]];
        cells[dot]++;
        if (bad === SKIPPED) this.skipped[dot] = 1;
        if (bad <= badness[dot]) continue;
        badness[dot] = bad;
        this.worstRow[dot] = row;
        this.worstColumn[dot] = columns[cell];
      }
    }
    return this;
  }

  // The cells of a dot, as a view.
  area(dot) {
    const { view } = this;
    const edge = (index, cells, dots) => Math.ceil((index * cells) / dots);
    const [down, across] = [Math.floor(dot / this.across), dot % this.across];
    const [top, left] = [edge(down, view.rows, this.down), edge(across, view.columns, this.across)];
    return {
      row: view.row + top,
      column: view.column + left,
      rows: edge(down + 1, view.rows, this.down) - top,
      columns: edge(across + 1, view.columns, this.across) - left,
    };
  }

  dotOf(row, column) {
    const { view } = this;
    return Math.floor(((row - view.row) * this.down) / view.rows) * this.across +
      Math.floor(((column - view.column) * this.across) / view.columns);
  }

  // A host is not measured against itself.
  hasGap(dot) {
    const { row, column, rows, columns } = this.area(dot);
    let expected = rows * columns;
    for (let source = row; source < row + rows && this.cells[dot] < expected; source++) {
      for (const own of data.portsOfHost.get(data.hosts[source])) expected -= own >= column && own < column + columns;
    }
    return this.cells[dot] < expected;
  }

  shown(dot, series, gapsMatter) {
    const { scale } = series;
    const clearlyOff = scale ? badnessOf(scale.usual * (series.latency ? 1.1 : 0.95), scale) : 1;
    if (this.badness[dot] > clearlyOff) return this.badness[dot];
    if (this.skipped[dot]) return SKIPPED;
    return gapsMatter && this.hasGap(dot) ? UNMEASURED : this.badness[dot];
  }
}

for (const run of page.runs) {
  run.portsOfHost = new Map();
  run.hosts.forEach((host, position) => {
    if (!run.portsOfHost.has(host)) run.portsOfHost.set(host, []);
    run.portsOfHost.get(host).push(position);
  });
}
