// From the repair list to the maps and back, and each finding's own map on paper.

const MOST_PRINTED_MAPS = 12;
const PRINTED_MARGIN_SHARE = 0.2;

// The members of a folded finding that the first one's run has cells for.
function findingsOf(holder) {
  const all = holder.dataset.findings.split(" ").map((index) => page.findings[index]);
  const hasCells = ({ everything, endpoints, pairs }) => everything || endpoints.length || pairs.length;
  return all.filter((finding) => finding.run === all[0].run && hasMaps(page.runs[finding.run]) && hasCells(finding));
}

function seriesOf({ run, test, bytes, gpu }) {
  const like = page.runs[run].series.filter((series) => series.gpu === gpu && (!test || series.test === test));
  return like.find((series) => series.bytes === bytes) ?? like.findLast((series) => series.headline);
}

function showFindings(findings, button) {
  const [first] = findings;
  if (data !== page.runs[first.run]) showRun(page.runs[first.run]);
  const series = seriesOf(first);
  const panel = panels.find(({ choices }) => choices.includes(series));
  if (panel && panel.series !== series) {
    panel.series = series;
    panel.figure.querySelector("select").selectedIndex = panel.choices.indexOf(series);
    overviewIsCurrent = false;
  }
  element("search").value = "";
  const sampled = findings.some((finding) => finding.sampled) ? "a sample of " : "";
  const words = `Showing ${sampled}the cells of ${button.textContent}${first.measured ? "" : ". It was not found in their readings"}`;
  select(first.everything ? null : focusOnAll(findings), words, { series, button });
  element("selection").scrollIntoView();
}

function backToTheList() {
  const button = state.finding?.button;
  clearSelection();
  if (!button) return;
  window.scrollTo(0, 0);
  button.focus();
}

// A browser does not wait for a script before it prints, so these are drawn beforehand, once.
async function drawForPrinting() {
  for (const article of [...document.querySelectorAll("#printed-findings article:not([data-mapped])")]) {
    article.dataset.mapped = "";
    const findings = findingsOf(article);
    const series = findings[0]?.measured && seriesOf(findings[0]);
    if (!series || document.querySelectorAll("#printed-findings canvas").length === MOST_PRINTED_MAPS) continue;
    const run = page.runs[findings[0].run];
    const position = findings[0].pairs[0]?.[0] ?? findings[0].endpoints[0];
    const rail = run.rails.find((each) => onRail(each, position)) ?? run.rails[0];
    const map = await loadMap(rail, series, run);
    const figure = article.appendChild(document.createElement("figure"));
    figure.appendChild(document.createElement("figcaption")).textContent = `${run.file}, rail ${rail.rail}, ${series.title}`;
    const shown = data;
    data = run;
    const focus = findings[0].everything ? null : focusOnAll(findings);
    const plot = new Plot(figure.appendChild(document.createElement("canvas")), PRINTED_MARGIN_SHARE, wholeView(rail));
    plot.draw(map, { focus });
    plot.drawLabels(focus?.endpoints ?? new Set());
    data = shown;
  }
}

// As many findings are unfolded as leave the whole list in the window.
function unfoldWhatFits() {
  for (const details of document.querySelectorAll("#repairs .finding > details:not([open])")) {
    details.open = true;
    if (element("repairs").querySelector("ol").getBoundingClientRect().bottom + window.scrollY < window.innerHeight) continue;
    details.open = false;
    return;
  }
}

function startPage() {
  const anyMaps = page.runs.some(hasMaps);
  element("maps").hidden = !anyMaps;
  for (const section of document.querySelectorAll("section:not([hidden])")) {
    const link = Object.assign(document.createElement("a"), { href: `#${section.id}` });
    element("contents").appendChild(link).textContent = section.querySelector("h2").textContent;
  }
  for (const button of document.querySelectorAll("#repairs .finding button")) {
    button.disabled = findingsOf(button).length === 0;
    button.addEventListener("click", () => showFindings(findingsOf(button), button));
  }
  window.addEventListener("beforeprint", () => {
    for (const details of document.querySelectorAll("details.printed")) details.open = true;
  });
  unfoldWhatFits();
  if (!anyMaps) return void (document.body.dataset.drawn = "all");
  element("back").addEventListener("click", backToTheList);
  window.addEventListener("keydown", ({ key }) => key === "Escape" && backToTheList());
  startMaps();
}

startPage();
