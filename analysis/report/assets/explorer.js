// The controls around the heat maps: runs, rails, zoom, search and the tooltip.

const element = (id) => document.getElementById(id);
const LEAST_VIEW_CELLS = 4;
const MARGIN_SHARE = 0.14;

const state = { rail: data.rails[0], view: null, focus: null, finding: null };
// Latency and bandwidth, side by side: { series, canvas, figure, plot }.
const panels = [];
// Named on the axes while nothing is picked, without those of whole groups and rails.
const findingsOfRun = () => page.findings.filter(({ run }) => page.runs[run] === data);
const portsAtFault = () => new Set(findingsOfRun().flatMap(({ endpoints, pairs }) => (pairs.length || endpoints.length > 16 ? [] : endpoints)));

function wholeView(rail) {
  return { row: rail.firstRow, rows: rail.rows, column: rail.firstColumn, columns: rail.columns };
}

async function loadMap(rail, series, run = data) {
  const { sweep, quiet } = rail.maps[run.series.indexOf(series)];
  return { series, sweep: await Layer.load(rail, sweep), quiet: await Layer.load(rail, quiet) };
}

// Runs one drawing at a time, and only the latest of those asked for meanwhile. data-drawn is for whoever
// prints or photographs the page by script.
let drawing = Promise.resolve();
let latestRequest = 0;
let overviewIsCurrent = false;

function redraw() {
  const request = ++latestRequest;
  document.body.dataset.drawn = "no";
  drawing = drawing.then(async () => {
    if (request === latestRequest) await drawPanels(() => request === latestRequest);
    if (request === latestRequest) document.body.dataset.drawn = "maps";
    if (!overviewIsCurrent) await drawOverview(() => request === latestRequest);
    if (request === latestRequest) await drawForPrinting();
    if (request === latestRequest) document.body.dataset.drawn = "all";
  }).catch((error) => {
    element("map-error").hidden = false;
    element("map-error").textContent = `This browser cannot draw the heat maps (${error.message}). ` +
      "They need Chrome 103, Firefox 113, Safari 16.4 or newer.";
  });
}

async function drawPanels(stillWanted) {
  const { rail, view, focus } = state;
  for (const panel of panels) {
    const map = await loadMap(rail, panel.series);
    if (!stillWanted()) return;
    const plot = new Plot(panel.canvas, MARGIN_SHARE, view);
    plot.draw(map, { focus, preferQuiet: element("quiet").checked });
    plot.drawLeafLines();
    plot.drawLabels(focus?.endpoints ?? portsAtFault());
    Object.assign(panel, { map, plot });
    captionPanel(panel, rail);
  }
  data.rails.forEach((each, index) => element("rails").children[index].setAttribute("aria-pressed", each === rail));
}

function captionPanel({ figure, canvas, series }, rail) {
  figure.querySelector("b").textContent = `Rail ${rail.rail} ${series.latency ? "latency" : "bandwidth"}`;
  canvas.setAttribute("aria-label", `Heat map of rail ${rail.rail}, ${series.title}`);
  const [best, worst] = figure.querySelectorAll(".scale span");
  best.textContent = series.scale ? `${figureText(series.scale.best, series)} or better` : "";
  worst.textContent = series.scale ? `${figureText(series.scale.worst, series)} or worse` : "no pair gave a figure";
}

async function drawOverview(stillWanted) {
  if (!stillWanted()) return;
  for (const [index, rail] of data.rails.entries()) {
    for (const [side, canvas] of element("rails").children[index].querySelectorAll("canvas").entries()) {
      const map = await loadMap(rail, panels[side].series);
      if (!stillWanted()) return;
      new Plot(canvas, 0, wholeView(rail)).draw(map, { preferQuiet: element("quiet").checked });
    }
  }
  overviewIsCurrent = true;
}

function redrawEverything() {
  overviewIsCurrent = false;
  redraw();
}

function showRail(rail) {
  Object.assign(state, { rail, view: wholeView(rail) });
  redraw();
}

// Scales the view by `factor`, and puts `place` where `anchor` was.
function moveView(factor, place, anchor = place, from = state.view) {
  const whole = wholeView(state.rail);
  state.view = {};
  for (const [first, count] of [["row", "rows"], ["column", "columns"]]) {
    const scaled = factor < 1 ? Math.floor(from[count] * factor) : Math.ceil(from[count] * factor);
    const size = (state.view[count] = Math.min(whole[count], Math.max(LEAST_VIEW_CELLS, scaled)));
    const start = Math.round(place[first] - ((anchor[first] - from[first]) * size) / from[count]);
    state.view[first] = Math.max(whole[first], Math.min(whole[first] + whole[count] - size, start));
  }
  redraw();
}

// Towards what is picked, if anything is.
function zoomBy(factor) {
  const { view, focus, rail } = state;
  const middle = { row: view.row + view.rows / 2, column: view.column + view.columns / 2 };
  moveView(factor, (factor < 1 && focus?.placeOn(rail)) || middle, middle);
}

const onRail = (rail, position) => position >= rail.firstRow && position < rail.firstRow + rail.rows;

// The cells of `pairs` if there are any, else the rows (tx), columns (rx) or both of `endpoints`.
function focusOn({ endpoints, pairs = [], direction }) {
  const picked = new Set(endpoints.length || pairs.length > 8 ? endpoints : pairs.flat());
  const keys = new Set(pairs.map(([row, column]) => row * data.names.length + column));
  const flags = new Uint8Array(data.names.length);
  for (const position of picked) flags[position] = 1;
  const places = pairs.length ? pairs : endpoints.map((position) => [position, position]);
  return {
    endpoints: picked,
    has: pairs.length
      ? (row, column) => keys.has(row * data.names.length + column)
      : (row, column) => (direction !== "rx" && flags[row]) || (direction !== "tx" && flags[column]),
    placeOn(rail) {
      const place = places.find(([row]) => onRail(rail, row));
      return place && { row: place[0] + 0.5, column: place[1] + 0.5 };
    },
  };
}

// The cells of all of a folded finding's members, which share a direction.
function focusOnAll(findings) {
  const focusOnThose = (those) => focusOn({
    endpoints: those.flatMap(({ endpoints }) => endpoints),
    pairs: those.flatMap(({ pairs }) => pairs),
    direction: findings[0].direction,
  });
  const listed = focusOnThose(findings.filter(({ pairs }) => pairs.length));
  const whole = focusOnThose(findings.filter(({ pairs }) => !pairs.length));
  return {
    endpoints: new Set([...listed.endpoints, ...whole.endpoints]),
    has: (row, column) => listed.has(row, column) || whole.has(row, column),
    placeOn: (rail) => listed.placeOn(rail) ?? whole.placeOn(rail),
  };
}

// `finding` is what must stay in view for the words to hold: { series, button }.
function select(focus, words, finding = null) {
  Object.assign(state, { focus, finding });
  element("back").hidden = !finding;
  const rails = focus ? data.rails.filter((rail) => focus.placeOn(rail)) : [];
  const where = rails.length > 1 ? ` (on rails ${rails.map(({ rail }) => rail).join(", ")})` : "";
  element("selection").textContent = words + where;
  showRail(rails.length === 0 || rails.includes(state.rail) ? state.rail : rails[0]);
}

function search() {
  const text = element("search").value.trim();
  if (!text) return select(null, "");
  const positions = [...data.names.keys()];
  const matching = (test) => positions.filter((at) => [data.hosts[at], data.names[at]].some((name) => test(name.toLowerCase())));
  const exact = matching((name) => name === text.toLowerCase());
  const named = (test) => data.switches.filter(([name]) => test(name.toLowerCase()));
  const [same, like] = [named((name) => name === text.toLowerCase()), named((name) => name.includes(text.toLowerCase()))];
  const endpoints = exact.length ? exact : matching((name) => name.includes(text.toLowerCase()));
  const switches = same.length ? same : endpoints.length ? [] : like;
  if (switches.length) {
    const below = new Set(switches.flatMap(([, first, count]) => positions.slice(first, first + count)));
    const names = [...new Set(switches.map(([name]) => name))];
    return select(focusOn({ endpoints: [...below] }), `Showing the ports under ${names.length > 3 ? `${names.length} switches` : names.join(", ")}`);
  }
  const hosts = [...new Set(endpoints.map((position) => data.hosts[position]))];
  if (hosts.length === 0) return select(null, `No host, port or switch matches "${text}".`);
  select(focusOn({ endpoints }), `Showing ${hosts.length > 3 ? `${hosts.length} hosts` : hosts.join(", ")}`);
}

function readingText(layer, series, row, column) {
  const code = layer?.codeAt(row, column) ?? null;
  if (code === null) return null;
  if (code < page.firstValueCode) return `${data.outcomes[code].status}: ${data.outcomes[code].words}`;
  // The figures of a large fabric are rounded to keep the page small.
  const rounding = layer.step > 0.005 ? ` ±${(50 * layer.step).toFixed(1)}%` : "";
  return figureText(layer.valueOf(code), series) + rounding;
}

function tooltipText({ row, column, among }) {
  const lines = [`${data.names[row]} → ${data.names[column]}`];
  for (const { map } of panels.filter((panel) => panel.map)) {
    lines.push(`${map.series.title}: ${readingText(map.sweep, map.series, row, column) ?? "not measured"}`);
    const quiet = readingText(map.quiet, map.series, row, column);
    if (quiet) lines.push(`\u2003retested alone: ${quiet}`);
    const back = readingText(map.sweep, map.series, column, row);
    if (back && !map.series.latency) lines.push(`\u2003the other way: ${back}`);
  }
  if (among > 1) lines.push(`The worst of ${among} pairs under this dot.`);
  return lines.join("\n");
}

function showTooltip(panel, event) {
  const tooltip = element("tooltip");
  const place = panel.plot?.placeOf(event);
  tooltip.hidden = !place;
  if (!place) return;
  tooltip.textContent = tooltipText(panel.plot.pairAt(place));
  tooltip.style.left = "0";
  const beside = (at, size, room) => `${Math.max(0, at + 16 + size > room ? at - 16 - size : at + 16)}px`;
  tooltip.style.top = beside(event.clientY, tooltip.offsetHeight, window.innerHeight);
  tooltip.style.left = beside(event.clientX, tooltip.offsetWidth, window.innerWidth);
}

function listenToPointer(panel) {
  const { canvas } = panel;
  let grip = null;
  const zoomAt = (event, factor) => {
    const place = panel.plot?.placeOf(event);
    if (!place) return;
    event.preventDefault();
    moveView(factor, place);
  };
  canvas.addEventListener("pointerdown", (event) => (grip = { plot: panel.plot, place: panel.plot?.placeOf(event) }));
  canvas.addEventListener("pointermove", (event) => {
    const now = event.buttons === 1 && grip?.place && grip.plot.placeOf(event);
    if (now) moveView(1, grip.place, now, grip.plot.view);
    showTooltip(panel, event);
  });
  canvas.addEventListener("pointerleave", () => {
    grip = null;
    element("tooltip").hidden = true;
  });
  canvas.addEventListener("dblclick", (event) => zoomAt(event, 0.25));
  canvas.addEventListener("wheel", (event) => event.ctrlKey && zoomAt(event, event.deltaY < 0 ? 0.8 : 1.25), { passive: false });
}

function addPanel(choices) {
  const figure = element("panel").content.firstElementChild.cloneNode(true);
  const panel = { figure, choices, canvas: figure.querySelector("canvas"), series: choices.find((series) => series.headline) };
  const menu = figure.querySelector("select");
  for (const series of choices) menu.add(new Option(series.title, "", false, series === panel.series));
  menu.disabled = choices.length === 1;
  menu.addEventListener("change", () => {
    if (state.finding?.series === panel.series) select(null, "");
    panel.series = choices[menu.selectedIndex];
    redrawEverything();
  });
  figure.querySelector(".ramp").style.background = `linear-gradient(90deg, ${RAMP.map((parts) => `rgb(${parts})`)})`;
  listenToPointer(panel);
  element("panels").append(figure);
  panels.push(panel);
}

function addRailButton(rail) {
  const button = Object.assign(document.createElement("button"), { type: "button", textContent: `Rail ${rail.rail}` });
  const touches = ({ endpoints, pairs }) => [...endpoints, ...pairs.map(([row]) => row)].some((at) => onRail(rail, at));
  const count = findingsOfRun().filter(touches).length;
  if (count) button.appendChild(document.createElement("em")).textContent = `${count} finding${count > 1 ? "s" : ""}`;
  const pictures = button.appendChild(document.createElement("span"));
  if (data.rails.length > 1) pictures.append(...panels.map(() => document.createElement("canvas")));
  button.addEventListener("click", () => {
    if (state.focus && !state.focus.placeOn(rail)) clearSelection();
    showRail(rail);
  });
  element("rails").append(button);
}

function clearSelection() {
  element("search").value = "";
  select(null, "");
}

function showRun(run) {
  data = run;
  Object.assign(state, { rail: data.rails[0], focus: null, finding: null });
  overviewIsCurrent = false;
  panels.length = 0;
  element("panels").replaceChildren();
  element("rails").replaceChildren();
  element("mapped-run").selectedIndex = page.runs.indexOf(run);
  for (const latency of [true, false]) {
    const choices = data.series.filter((series) => series.latency === latency);
    if (choices.length) addPanel(choices);
  }
  data.rails.forEach(addRailButton);
  element("rails").hidden = data.rails.length === 1;
  element("quiet-choice").hidden = !data.rails.some((rail) => rail.maps.some((map) => map.quiet));
}

function startMaps() {
  for (const run of page.runs) element("mapped-run").add(Object.assign(new Option(run.file), { disabled: !hasMaps(run) }));
  element("mapped-run").disabled = page.runs.length === 1;
  element("mapped-run").addEventListener("change", ({ target }) => {
    showRun(page.runs[target.selectedIndex]);
    clearSelection();
  });
  showRun(page.runs.find(hasMaps));
  element("quiet").addEventListener("change", redrawEverything);
  element("search").addEventListener("input", search);
  element("zoom-in").addEventListener("click", () => zoomBy(0.5));
  element("zoom-out").addEventListener("click", () => zoomBy(2));
  element("reset").addEventListener("click", clearSelection);
  window.addEventListener("resize", redraw);
  element("explorer").hidden = false;
  // The rail of the first finding that has cells.
  const first = findingsOfRun().flatMap(({ endpoints, pairs }) => pairs[0] ?? endpoints[0] ?? [])[0];
  showRail(data.rails.find((rail) => onRail(rail, first)) ?? data.rails[0]);
}

const hasMaps = (run) => run.series.length > 0 && run.rails.length > 0;
