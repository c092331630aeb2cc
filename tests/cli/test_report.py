"""`fabscope report`, as a reader sees it in headless Chromium."""

import csv
import hashlib
import io
import json
import os
import re
import shutil
from contextlib import contextmanager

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
LETTER_PIXELS = 688, 950  # what fits within the margins of both A4 and Letter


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
    browser.resize(1280, 800)
    assert browser.errors() == []


@contextmanager
def printing(page):
    page.resize(*LETTER_PIXELS)
    page.call("Emulation.setEmulatedMedia", media="print")
    yield
    page.call("Emulation.setEmulatedMedia", media="")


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


@pytest.fixture(scope="module")
def large(fabscope, tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / "large.h5"
    shape = "--hosts", 128, "--adapters", 4, "--oversubscription", 2, "--disclose", "routes"
    faults = (
        f"port-slow@{SLOW}",
        f"port-dead@{DEAD}",
        "cable-slow@leaf-r2-05:18",
        "host-slow@cn0100",
        "port-errors@cn0033/mlx5_3:1",
    )
    fabscope("simulate", *shape, *(word for fault in faults for word in ("--fault", fault)), "-o", path)
    return path


def click_finding(page, words):
    page.click(".finding button", next(at for at, text in enumerate(page.texts(".finding h3")) if words in text))


def test_the_first_page_can_be_signed(fabscope, show, runs, repository, tmp_path):
    inputs = runs / "broken.h5", "--spec", repository / "jobs/ndr.toml", "--topology", tmp_path / "fabric.topo"
    fabscope("simulate", *SHAPE, "--save-topology", tmp_path / "fabric.topo", "-o", tmp_path / "other.h5")
    findings = json.loads(fabscope("analyze", *inputs, "--json").stdout)["findings"]
    (tmp_path / "waivers").write_text("".join(f"{finding['id']} <b>Spare on order\n" for finding in findings))
    page = show(*inputs, "--waivers", tmp_path / "waivers", status=0)
    (first,) = page.texts("#certificate")
    with h5py.File(runs / "broken.h5") as run:
        started = run.attrs["started_utc"].decode()
    checksum = hashlib.sha256((runs / "broken.h5").read_bytes()).hexdigest()
    for part in (
        "cn[0001-0032]",
        "NDR InfiniBand",
        "350 Gb/s",
        started,
        "fabscope 0.",
        checksum,
        "Not covered",
        "Signature",
    ):
        assert part in first
    assert [text.partition(": ")[2] for text in page.texts("#certificate .waiver")] == ["<b>Spare on order"] * 2
    assert page.value("(box => box.scrollWidth <= box.clientWidth)(document.querySelector('#criteria .scroll'))")
    with printing(page):
        assert page.value("document.getElementById('certificate').getBoundingClientRect().bottom") < LETTER_PIXELS[1]


def test_a_dead_ports_cells_agree_with_the_export(fabscope, show, large):
    page = show(large, status=1)
    click_finding(page, DEAD)
    rows = [row for row in csv.DictReader(io.StringIO(fabscope("export", large).stdout)) if row["test"] == "write_bw"]
    failed = {(row["src"], row["dst"]) for row in rows if row["status"] not in ("ok", "skipped")}
    shown = page.value("""data.names.flatMap((src, row) => data.names.flatMap((dst, column) =>
        onRail(state.rail, row) &&
        data.outcomes[panels[1].map.sweep.codeAt(row, column)]?.failed ? [[src, dst]] : []))""")
    assert set(map(tuple, shown)) == failed
    (evidence,) = [text for text in page.texts("#repairs .finding") if DEAD in text]
    assert int(re.search(r"(\d+) (of \d+ )?pairs", evidence)[1]) == len(failed), evidence


def test_a_finding_is_shown_only_over_the_map_that_shows_it(fabscope, show, runs, tmp_path):
    fault = "--fault", f"port-slow@{SLOW}=70%,test=read_bw"
    fabscope("simulate", *SHAPE, "--test", "write_bw,read_bw", "--size", "4K,64K", *fault, "-o", tmp_path / "reads.h5")
    page = show(runs / "healthy.h5", tmp_path / "reads.h5", status=1)
    choose_first_series = """(menu => (menu.selectedIndex = 0, menu.dispatchEvent(new Event('change'))))
        (document.querySelector('figure select'))"""
    for leave in lambda: page.click("#rails button", 1), lambda: page.value(choose_first_series):
        click_finding(page, SLOW)
        assert page.texts("#mapped-run option:checked, figure option:checked") == ["reads.h5", "read_bw at 64 KiB"]
        assert pixels(page, DARKEST_COLOUR, index=0) > 0
        leave()
        page.settle()
        assert page.texts("#selection") == [""]


def test_switches_go_by_their_names(show, large):
    page = show(large, status=1)
    assert any("leaf-r2-05 port 18" in text and "spine-r2-" in text for text in page.texts(".finding h3"))
    assert {"leaf-r2-05", "spine-r2-[00-07]"} <= set(page.texts("#tree b"))
    page.click("#search")
    page.type("leaf-r2-05")
    assert page.texts("#selection") == ["Showing the ports under leaf-r2-05"]
    assert page.value("[...state.focus.endpoints].map((at) => data.names[at])") == [
        f"cn{n:04}/mlx5_2:1" for n in range(81, 97)
    ]


def test_a_small_window_shows_the_whole_list_and_has_a_way_back(show, browser, large):
    browser.resize(1366, 660)
    page = show(large, status=1)
    list_is_in_view = (
        "(box => box.top >= 0 && box.bottom < 660)(document.querySelector('#repairs ol').getBoundingClientRect())"
    )
    assert len(page.texts(".finding h3")) == 5 and page.value(list_is_in_view)
    for go_back in (
        lambda: page.call("Input.dispatchKeyEvent", type="keyDown", key="Escape"),
        lambda: page.click("#back"),
    ):
        click_finding(page, SLOW)
        assert not page.value(list_is_in_view)
        go_back()
        page.settle()
        assert page.value(list_is_in_view) and page.texts("#selection") == [""]


def test_a_narrow_window_and_long_names_stay_readable(show, browser, runs, tmp_path):
    path = shutil.copy(runs / "broken.h5", tmp_path)
    with h5py.File(path, "r+") as run:
        hosts = [f"west-hall-compute-{host}.cluster.example.org" for host in run["endpoints/host"].asstr()]
        del run["endpoints/host"]
        run["endpoints/host"] = hosts
    browser.resize(600, 800)
    page = show(path, status=1)
    assert page.value("document.documentElement.scrollWidth") <= 600
    assert (
        min(page.value("[...document.querySelectorAll('#inventory td .names')].map((cell) => cell.clientWidth)")) > 150
    )
    labels = page.value("data.hosts.slice(0, 32).map((name) => panels[0].plot.shortened(name))")
    assert [label[-6:] for label in labels] == [f"cn{n:04}" for n in range(1, 33)] and max(map(len, labels)) < 16


def test_on_paper_each_finding_has_its_adapters_and_its_own_map(show, large):
    page = show(large, status=1)
    with printing(page):
        articles = page.value("[...document.querySelectorAll('#printed-findings article')].map((one) => one.innerText)")
        assert page.value("document.querySelector('#printed-findings canvas').clientWidth") > 250
    with h5py.File(large) as run:
        guid, address = run["endpoints/guid"][17], run["endpoints/pci_address"].asstr()[17]
    (dead,) = [text for text in articles if DEAD in text]
    assert f"0x{guid:016x}" in dead and address in dead and "rail 1," in dead
    assert any("leaf-r2-05" in text and "rail 2," in text for text in articles)


def test_size_curves_have_points_figures_and_no_hidden_rail(fabscope, show, tmp_path):
    fabscope(
        "simulate", "--hosts", 4, "--adapters", 2, "--test", "write_bw", "--size", "1K:64K", "-o", tmp_path / "sizes.h5"
    )
    page = show(tmp_path / "sizes.h5", status=0)
    hovers = page.texts("#curves circle title")
    assert len(hovers) == 14 and hovers[-1].startswith("rail 1 at 64 KiB: ")
    assert page.texts("#curves .figures tbody tr:last-child td")[-1] == hovers[-1].partition(": ")[2]
    assert (
        len(set(page.value("[...document.querySelectorAll('#curves circle')].map((ring) => ring.r.baseVal.value)")))
        == 2
    )


def test_after_a_passing_retest_only_current_readings_count(fabscope, show, runs, tmp_path):
    assert fabscope("simulate", *SHAPE, "--retest", runs / "broken.h5", "-o", tmp_path / "again.h5").returncode == 0
    page = show(tmp_path / "again.h5", status=0)
    worst = [float(text.split()[0]) for text in page.texts("#distributions td:last-child") if "Gb/s" in text]
    assert min(worst) > 0.35 * 394
    assert "closing reading" not in page.texts("#notes")[0]
