"""`fabscope report`, as a reader sees it in headless Chromium."""

import csv
import io
import json
import os
import re
import shutil

import h5py
import pytest
from browser import Browser

DEAD = "cn0005/mlx5_1:1"
SLOW = "cn0020/mlx5_0:1"
SHAPE = ["--hosts", 32, "--adapters", 2, "--hosts-per-leaf", 8]
MAPS = "#panels canvas"
MARGIN_SHARE = 0.14
FAILED_COLOUR = [213, 80, 10]
DARKEST_COLOUR = [8, 33, 79]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    if not program:
        pytest.skip("chromium is not installed")
    opened = Browser(program, tmp_path_factory.mktemp("profile"))
    yield opened
    opened.close()


@pytest.fixture(scope="module")
def runs(fabscope, tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    faults = ["--fault", f"port-dead@{DEAD}", "--fault", f"port-slow-rx@{SLOW}=70%"]
    assert fabscope("simulate", *SHAPE, "-o", folder / "healthy.h5").returncode == 0
    assert fabscope("simulate", *SHAPE, *faults, "-o", folder / "broken.h5").returncode == 1
    return folder


@pytest.fixture
def show(fabscope, browser, tmp_path):
    def report(*arguments, status):
        path = tmp_path / "report.html"
        result = fabscope("report", *arguments, "-o", path)
        assert result.returncode == status, result.stderr
        browser.open(path)
        assert [url for url in browser.requests() if not url.startswith("blob:")] == [path.as_uri()]
        return browser

    yield report
    assert browser.errors() == []


def point(page, panel, row, column, across):
    """Where a cell of the whole map is in the window."""
    box = page.box(MAPS, panel)
    offset = [box["width"] * (MARGIN_SHARE + (1 - MARGIN_SHARE) * (at + 0.5) / across) for at in (column, row)]
    return box["x"] + offset[0], box["y"] + offset[1]


def hover(page, x, y):
    page.mouse("mouseMoved", x, y)
    return page.texts("#tooltip")[0]


def pixels(page, colour, selector=MAPS, index=1):
    return page.value(f"""(() => {{
        const canvas = document.querySelectorAll("{selector}")[{index}];
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const parts = copy.getImageData(0, 0, canvas.width, canvas.height).data;
        const [red, green, blue] = {colour};
        let count = 0;
        for (let at = 0; at < parts.length; at += 4) {{
            count += parts[at] === red && parts[at + 1] === green && parts[at + 2] === blue;
        }}
        return count;
    }})()""")


def test_the_first_screen_has_the_verdict_and_exactly_the_faults(show, runs):
    page = show(runs / "broken.h5", status=1)
    assert page.texts("#verdict") == ["fail"]
    assert sorted(page.texts(".finding h3")) == [f"port {DEAD}: dead", f"port {SLOW}: slow (rx)"]
    assert page.value("document.getElementById('repairs').getBoundingClientRect().bottom") < 800
    assert "modelled" in page.texts(".banner")[0]
    assert "32 hosts × 2 rails" in page.texts(".facts")[0]
    assert "--hosts 32" in page.texts("#settings pre")[0]
    assert page.texts("#tree .leaf .names")[:2] == ["cn[0001-0008]", "cn[0009-0016]"]
    assert page.texts("#load tbody tr")
    assert page.texts("#distributions .box")
    assert len(re.findall(rb"/Type\s*/Page\b", page.pdf())) in range(2, 8)


def test_a_healthy_fabric_shows_no_alarm(show, runs):
    page = show(runs / "healthy.h5", status=0)
    assert page.texts("#verdict") == ["pass"]
    assert page.texts(".finding, td mark") == []
    assert "100% of pairs" in page.texts(".facts")[0]
    assert pixels(page, FAILED_COLOUR) == pixels(page, DARKEST_COLOUR, index=0) == 0


def test_hovering_gives_the_pairs_figures_from_the_file(fabscope, show, runs):
    page = show(runs / "broken.h5", status=1)
    page.click("#rails button", 0)
    text = hover(page, *point(page, 1, 2, 19, 32))
    assert text.startswith(f"cn0003/mlx5_0:1 → {SLOW}")
    rows = csv.DictReader(io.StringIO(fabscope("export", runs / "broken.h5").stdout))
    pair = {
        row["test"]: row for row in rows if (row["src"], row["dst"], row["phase"]) == ("cn0003/mlx5_0:1", SLOW, "sweep")
    }
    shown = dict(re.findall(r"^(\w+) at .*: ([\d.]+) ", text, re.MULTILINE))
    assert float(shown["write_bw"]) == pytest.approx(float(pair["write_bw"]["bandwidth_gbps"]), rel=0.006)
    assert float(shown["send_lat"]) == pytest.approx(float(pair["send_lat"]["latency_us"]), rel=0.006)
    assert "not measured" in hover(page, *point(page, 1, 2, 2, 32))


def test_findings_search_zoom_and_dragging_lead_to_the_cells(show, runs):
    page = show(runs / "broken.h5", status=1)
    headlines = page.texts(".finding h3")
    page.click(".finding button", headlines.index(f"port {DEAD}: dead"))
    assert page.texts("figcaption b") == ["Rail 1 latency", "Rail 1 bandwidth"]
    assert pixels(page, FAILED_COLOUR) > 0

    page.click(".finding button", headlines.index(f"port {SLOW}: slow (rx)"))
    assert page.texts("figcaption b")[1] == "Rail 0 bandwidth"
    whole_column = pixels(page, DARKEST_COLOUR)
    page.click("#search")
    page.type("CN0003")
    assert page.texts("#selection")[0].startswith("Showing cn0003")
    assert 0 < pixels(page, DARKEST_COLOUR) < whole_column / 4
    page.type("x")
    assert "No host" in page.texts("#selection")[0]

    page.click("#reset")
    page.click_at(*point(page, 1, 0, 0, 32), count=2)
    assert hover(page, *point(page, 1, 7, 6, 8)).startswith("cn0008/mlx5_0:1 → cn0007/mlx5_0:1")
    page.mouse("mousePressed", *point(page, 1, 7, 6, 8), button="left", clickCount=1)
    page.mouse("mouseMoved", *point(page, 1, 3, 6, 8), button="left", buttons=1)
    page.mouse("mouseReleased", *point(page, 1, 3, 6, 8), button="left", clickCount=1)
    page.settle()
    assert hover(page, *point(page, 1, 7, 6, 8)).startswith("cn0012/mlx5_0:1 → cn0007/mlx5_0:1")


def test_equal_findings_fold_and_show_the_cells_of_all(fabscope, show, tmp_path):
    faults = [word for host in (3, 4, 5) for word in ("--fault", f"port-slow-rx@cn000{host}/mlx5_0:1=70%")]
    fabscope("simulate", "--hosts", 32, "--hosts-per-leaf", 32, *faults, "-o", tmp_path / "three.h5")
    page = show(tmp_path / "three.h5", status=1)
    assert page.texts(".finding h3") == ["port cn[0003-0005]/mlx5_0:1: slow (rx)"]
    slow_columns = pixels(page, DARKEST_COLOUR)
    page.click(".finding button")
    assert pixels(page, DARKEST_COLOUR) == slow_columns > 0
    assert page.value("[2, 3, 4, 5].map((column) => Boolean(state.focus.has(9, column)))") == [True, True, True, False]


def test_the_criteria_are_on_the_first_screen(fabscope, show, runs):
    criteria = json.loads(fabscope("analyze", runs / "broken.h5", "--json").stdout)["criteria"]
    page = show(runs / "broken.h5", status=1)
    assert page.texts("#criteria td:first-child") == [criterion["name"] for criterion in criteria]
    assert page.texts("#criteria .result") == [criterion["result"] for criterion in criteria]
    assert page.value("document.querySelector('.judgement').getBoundingClientRect().bottom") < 800


def test_scaling_down_hides_neither_one_failed_nor_one_slow_cell(fabscope, show, tmp_path):
    hosts = 701  # more than a map has pixels; the last row must not be left a sliver
    odd = {(700, 701): ",timeout", (555, 556): "20,ok"}
    lines = [
        f"n{src}/a:1,n{dst % hosts}/a:1,{odd.get((src, dst), '100,ok')}\nn{src}/b:1,n{dst % hosts}/b:1,100,ok"
        for src in range(hosts)
        for dst in range(src + 1, src + 5)
    ]
    (tmp_path / "wide.csv").write_text("src,dst,bandwidth_gbps,status\n" + "\n".join(lines))
    assert fabscope("import", tmp_path / "wide.csv", "-o", tmp_path / "wide.h5").returncode == 0
    page = show(tmp_path / "wide.h5", status=fabscope("analyze", tmp_path / "wide.h5").returncode)
    for picture in (MAPS, "#rails canvas"):
        assert pixels(page, FAILED_COLOUR, picture, 0) >= 4
        assert pixels(page, DARKEST_COLOUR, picture, 0) >= 4
    assert pixels(page, FAILED_COLOUR, "#rails canvas", 1) == pixels(page, DARKEST_COLOUR, "#rails canvas", 1) == 0


def test_names_stay_text(show, runs, tmp_path):
    name = "</script><img src=x>{{data}}&amp;<!--\"'"
    path = shutil.copy(runs / "broken.h5", tmp_path / "<i>.h5")
    with h5py.File(path, "r+") as run:
        for column, old in (("host", "cn0005"), ("device", "mlx5_1")):
            texts = [name if text == old else text for text in run["endpoints"][column].asstr()]
            del run["endpoints"][column]
            run["endpoints"][column] = texts
        run.attrs["command_line"] = name
    page = show(path, status=1)
    assert f"port {name}/{name}:1: dead" in page.texts(".finding h3")
    assert page.texts("#settings pre")[0] == name
    page.click("#rails button", 1)
    assert f"/{name}:1" in hover(page, *point(page, 0, 1, 2, 32))
    assert page.texts("img, i") == []


def test_a_baseline_shows_what_was_repaired(show, runs):
    page = show(runs / "healthy.h5", "--baseline", runs / "broken.h5", status=0)
    assert "2 repaired, 0 new" in page.texts(".measured")[0]
    assert f"port {DEAD}: dead" in page.texts("#baseline td")


def test_several_runs_get_one_verdict_with_curves_counters_and_odd_ports(fabscope, show, runs, tmp_path):
    faults = ["--fault", "port-narrow-pcie@cn0002/mlx5_0:1", "--fault", "port-errors@cn0003/mlx5_0:1"]
    fabscope("simulate", "--hosts", 6, "--size", "2:1M", *faults, "-o", tmp_path / "sizes.h5")
    page = show(tmp_path / "sizes.h5", runs / "broken.h5", status=1)
    assert all(port in " ".join(page.texts(".finding h3")) for port in (DEAD, SLOW, "cn0002", "cn0003"))
    assert len(page.texts("#curves polyline")) == 2
    assert "cn0003/mlx5_0:1" in page.texts("#counters td")
    assert len(page.texts("#inventory td mark")) == 1
    assert len(page.texts("figure option")) == 40


def test_a_run_without_measurements_is_no_pass(show, repository, tmp_path):
    page = show(shutil.copy(repository / "tests/data/format-1/unfinished.h5", tmp_path), status=1)
    assert "journal" in page.texts(".banner")[0]


def test_a_result_file_is_never_overwritten(fabscope, runs, tmp_path):
    before = (runs / "broken.h5").read_bytes()
    for output in (runs / "broken.h5", tmp_path / "no" / "report.html", tmp_path):
        result = fabscope("report", runs / "healthy.h5", "-o", output)
        assert result.returncode == 2
        assert str(output) in result.stderr
    assert (runs / "broken.h5").read_bytes() == before
