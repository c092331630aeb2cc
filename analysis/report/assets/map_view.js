// Draws one heat map.

// One hue from pale to dark, with failures in orange: told apart by lightness, and under every kind of colour
// blindness.
const RAMP = [[214, 231, 246], [163, 201, 231], [96, 158, 208], [37, 100, 171], [8, 33, 79]];
const pageStyle = getComputedStyle(document.documentElement);
const FAILED_COLOUR = pageStyle.getPropertyValue("--failed").trim();
const SKIPPED_COLOUR = pageStyle.getPropertyValue("--skipped").trim();
const SHADES = Array.from({ length: 129 }, (_, shade) => {
  const along = (shade / 128) * (RAMP.length - 1);
  const low = Math.min(Math.floor(along), RAMP.length - 2);
  return `rgb(${RAMP[low].map((part, index) => Math.round(part + (RAMP[low + 1][index] - part) * (along - low)))})`;
});
// A single bad cell must be large enough to see.
const LEAST_DOT_PIXELS = 3;
const LABEL_PIXELS = 13;

function colourOf(badness) {
  if (badness === FAILED) return FAILED_COLOUR;
  if (badness === SKIPPED) return SKIPPED_COLOUR;
  return SHADES[Math.round(Math.max(0, Math.min(1, badness)) * (SHADES.length - 1))];
}

function figureText(value, series) {
  const units = series.latency ? [[1e6, "s"], [1e3, "ms"], [1, "µs"]] : [[1, "Gb/s"], [1e-3, "Mb/s"], [1e-6, "kb/s"]];
  const [size, unit] = units.find(([least]) => value >= least) ?? units.at(-1);
  return `${(value / size).toFixed(value / size < 10 ? 2 : value / size < 100 ? 1 : 0)} ${unit}`;
}

function hatching(context) {
  const tile = Object.assign(document.createElement("canvas"), { width: 4, height: 4 });
  const pen = tile.getContext("2d");
  pen.fillStyle = "#fff";
  pen.fillRect(0, 0, 4, 4);
  pen.fillStyle = "#b5b5b5";
  for (let step = 0; step < 4; step++) pen.fillRect(step, 3 - step, 1, 1);
  return context.createPattern(tile, "repeat");
}

// The square of a canvas that holds the cells of `view`, in device pixels.
class Plot {
  constructor(canvas, marginShare, view) {
    this.ratio = Math.max(window.devicePixelRatio, 1);
    canvas.width = canvas.height = Math.round((canvas.clientWidth || 500) * this.ratio);
    this.context = canvas.getContext("2d");
    this.margin = Math.round(canvas.width * marginShare);
    this.size = canvas.width - this.margin;
    this.view = view;
  }

  x(column) {
    return this.margin + Math.round(((column - this.view.column) / this.view.columns) * this.size);
  }

  y(row) {
    return this.margin + Math.round(((row - this.view.row) / this.view.rows) * this.size);
  }

  // `map` has a rail's layers of one series. `focus`, if given, picks cells, and the others fade.
  draw(map, { focus, preferQuiet }) {
    const { context, margin, size } = this;
    const dotsOf = (wanted) => {
      const dots = new Dots(this.view, Math.floor(size / this.ratio / LEAST_DOT_PIXELS));
      if (!preferQuiet || !map.quiet) return dots.add(map.sweep, map.series, wanted);
      const notRetested = (row, column) => map.quiet.codeAt(row, column) === null && (!wanted || wanted(row, column));
      return dots.add(map.quiet, map.series, wanted).add(map.sweep, map.series, notRetested);
    };
    context.fillStyle = hatching(context);
    context.fillRect(margin, margin, size, size);
    this.dots = dotsOf(null);
    this.paint(this.dots, map.series, data.everyPair);
    this.focusDots = focus && dotsOf(focus.has);
    if (!focus) return;
    context.fillStyle = "rgba(255, 255, 255, 0.8)";
    context.fillRect(margin, margin, size, size);
    this.paint(this.focusDots, map.series, false);
    this.ringFewCells();
  }

  paint(dots, series, gapsMatter) {
    const { context } = this;
    for (let dot = 0; dot < dots.badness.length; dot++) {
      const badness = dots.cells[dot] === 0 ? UNMEASURED : dots.shown(dot, series, gapsMatter);
      if (badness === UNMEASURED) continue;
      const [left, top, width, height] = this.rectangle(dots.area(dot));
      context.fillStyle = colourOf(badness);
      context.fillRect(left, top, width, height);
      if (badness === FAILED && Math.min(width, height) >= 10 * this.ratio) this.cross(left, top, width, height);
    }
  }

  rectangle({ row, column, rows, columns }) {
    const [left, top] = [this.x(column), this.y(row)];
    return [left, top, this.x(column + columns) - left, this.y(row + rows) - top];
  }

  stroke(colour, trace) {
    Object.assign(this.context, { strokeStyle: colour, lineWidth: this.ratio });
    this.context.beginPath();
    trace((x0, y0, x1, y1) => {
      this.context.moveTo(x0, y0);
      this.context.lineTo(x1, y1);
    });
    this.context.stroke();
  }

  // For a page that is printed in grey.
  cross(left, top, width, height) {
    const [x, y, arm] = [left + width / 2, top + height / 2, Math.min(width, height, 30 * this.ratio) / 4];
    this.stroke("#fff", (line) => [-arm, arm].forEach((tilt) => line(x - arm, y - tilt, x + arm, y + tilt)));
  }

  ringFewCells() {
    const picked = [...this.focusDots.cells.keys()].filter((dot) => this.focusDots.cells[dot] > 0);
    for (const dot of picked.length <= 64 ? picked : []) {
      const [left, top, width, height] = this.rectangle(this.focusDots.area(dot));
      const gap = width < 8 * this.ratio ? 4 * this.ratio : 0;
      this.stroke("#1b2430", () => this.context.rect(left - gap, top - gap, width + 2 * gap, height + 2 * gap));
    }
  }

  drawLeafLines() {
    const { view, margin, size } = this;
    const inside = (first, count) => data.leafStarts.filter((start) => start > first && start < first + count);
    const [rows, columns] = [inside(view.row, view.rows), inside(view.column, view.columns)];
    // Between dots only, and where they are large: a line must not cover a cell.
    if (size / Math.max(view.rows, view.columns) < 6 * this.ratio) return;
    this.stroke("#fff", (line) => {
      for (const row of rows) line(margin, this.y(row) + 0.5, margin + size, this.y(row) + 0.5);
      for (const column of columns) line(this.x(column) + 0.5, margin, this.x(column) + 0.5, margin + size);
    });
  }

  // Hosts differ at the end of their names, before any domain, so a long name loses its domain and then its start.
  shortened(name) {
    const fits = (text) => this.context.measureText(text).width <= this.margin - 5 * this.ratio;
    if (fits(name)) return name;
    let rest = name.replace(/\.[a-z][^/]*/i, "");
    if (fits(rest)) return rest;
    while (rest.length > 1 && !fits(`…${rest}`)) rest = rest.slice(1);
    return `…${rest}`;
  }

  // Names the picked endpoints first, then as many others as fit.
  drawLabels(picked) {
    const { context, view, margin, ratio } = this;
    const axes = [[view.row, view.rows, (at) => this.y(at)], [view.column, view.columns, (at) => this.x(at)]];
    axes.forEach(([first, count, pixel], across) => {
      const taken = [];
      const stride = 2 ** Math.max(0, Math.ceil(Math.log2((count * LABEL_PIXELS * ratio) / this.size)));
      const all = Array.from({ length: count }, (_, index) => first + index);
      const chosen = [...picked].filter((position) => position >= first && position < first + count);
      const hostsDiffer = new Set(all.map((position) => data.hosts[position])).size === count;
      for (const position of [...chosen, ...all.filter((_, index) => index % stride === 0)]) {
        const middle = Math.min(pixel(position + 0.5), context.canvas.width - (LABEL_PIXELS / 2) * ratio);
        if (taken.some((other) => Math.abs(other - middle) < (LABEL_PIXELS - 2) * ratio)) continue;
        taken.push(middle);
        context.save();
        context.font = `${picked.has(position) ? "bold " : ""}${10.5 * ratio}px sans-serif`;
        context.fillStyle = picked.has(position) ? "#b23a08" : "#566272";
        Object.assign(context, { textBaseline: "middle", textAlign: across ? "left" : "right" });
        context.translate(...(across ? [middle, margin - 4 * ratio] : [margin - 4 * ratio, middle]));
        context.rotate(across ? -Math.PI / 2 : 0);
        context.fillText(this.shortened((hostsDiffer ? data.hosts : data.names)[position]), 0, 0);
        context.restore();
      }
    });
  }

  // The place under the pointer, in cells and their fractions; null outside the plot.
  placeOf(event) {
    const box = this.context.canvas.getBoundingClientRect();
    const share = (offset) => ((offset * this.context.canvas.width) / box.width - this.margin) / this.size;
    const [down, across] = [share(event.clientY - box.top), share(event.clientX - box.left)];
    if (!(down >= 0 && down < 1 && across >= 0 && across < 1)) return null;
    return { row: this.view.row + down * this.view.rows, column: this.view.column + across * this.view.columns };
  }

  // The pair that the dot at a place stands for.
  pairAt(place) {
    const { dots } = this;
    const dot = dots.dotOf(Math.floor(place.row), Math.floor(place.column));
    const source = this.focusDots?.cells[dot] ? this.focusDots : dots;
    if (source.worstRow[dot] < 0) return { row: Math.floor(place.row), column: Math.floor(place.column), among: 0 };
    return { row: source.worstRow[dot], column: source.worstColumn[dot], among: source.cells[dot] };
  }
}
