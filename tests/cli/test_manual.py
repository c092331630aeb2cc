"""Every page is linked, every link leads somewhere, and the commands work as shown."""

import os
import re
import shutil

import pytest
from host_trees import GEN5, Tree
from manual import ROOT, commands_of, shown, taken_by_tests

PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
FOR_USERS = sorted(set(PAGES) - {"docs/accuracy.md", "docs/performance.md", "docs/architecture.md"})
SAMPLES = ROOT / "tests/samples"
# These need only the program and some files, so they run here. Another test must take any other with `shown`.
NEEDS_NO_CLUSTER = re.compile(
    r"cp |fabscope (analyze|diff|export|import|query|report|simulate|topology|trend|doctor --sysfs-root) "
)


def anchors_of(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_page_is_linked_and_every_link_leads_somewhere():
    assert all(f"({page})" in (ROOT / "README.md").read_text() for page in PAGES[1:])
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", (ROOT / page).read_text()):
            path = ((ROOT / page).parent / target) if target else ROOT / page
            assert path.exists() and (not anchor or anchor in anchors_of(path)), (page, target, anchor)


@pytest.mark.parametrize("page", FOR_USERS)
def test_every_command_is_run_by_some_test(page):
    fences = re.findall(r"^( *(?:```|~~~).*)", (ROOT / page).read_text(), re.MULTILINE)
    # test_python_package.py runs the Python.
    assert set(fences[::2]) <= {"```sh", "```python", "```text", "```csv", "```toml"}, "only ```sh is for commands"
    elsewhere = taken_by_tests() | {"tests/run.sh"}
    assert [one for one in commands_of(page) if not NEEDS_NO_CLUSTER.match(one) and one not in elsewhere] == []


@pytest.fixture(scope="module")
def files(fabscope, tmp_path_factory):
    """The files that the manual takes for granted."""
    folder = tmp_path_factory.mktemp("files")
    (folder / "jobs").symlink_to(ROOT / "jobs")
    for name in "pairs.txt", "triangle.csv", "osu.log":
        shutil.copy(SAMPLES / "import" / name, folder)
    for name in "first", "second", "accepted":
        (folder / name).mkdir()
    runs = ["run", "old", "more", "week1", "week2", "week3", "week4"]
    for name in *runs, "first/all-pairs", "second/all-pairs", "accepted/all-pairs":
        options = "--hosts", 4, "--save-topology", "ibnetdiscover.txt", "--force", "-o", f"{name}.h5"
        fabscope("simulate", *options, cwd=folder).check_returncode()
    for name in "before", "after":
        fabscope("import", "ibnetdiscover.txt", "-o", f"{name}.h5", cwd=folder).check_returncode()
    shutil.copy(SAMPLES / "waivers/waivers.csv", folder / "waivers.txt")
    shutil.copy(SAMPLES / "iblinkinfo/default.txt", folder / "iblinkinfo.txt")
    shutil.copy(SAMPLES / "ibqueryerrors/errors.txt", folder / "ibqueryerrors.txt")
    shutil.copy(SAMPLES / "name_map/site.map", folder / "names.map")
    shutil.copytree(SAMPLES / "db_csv", folder / "ibdiagnet2")
    return folder


@pytest.fixture
def desk(files, tmp_path):
    return shutil.copytree(files, tmp_path / "desk", symlinks=True)


@pytest.fixture
def type_in(run, fabscope_path, desk):
    def check(command):
        path = {"PATH": f"{fabscope_path.parent}:{os.environ['PATH']}"}
        done = run(["bash", "-e", "-o", "pipefail", "-c", command], env=path, cwd=desk)
        if " --fault " in command:
            assert (done.returncode, "Verdict: fail" in done.stdout) == (1, True), (command, done.stdout, done.stderr)
        else:
            assert done.returncode == 0, (command, done.stdout, done.stderr)
        assert all((desk / name).stat().st_size for name in re.findall(r" (?:-o|>|--junit) (\S+\.\w+)(?: |$)", command))

    return check


def capture_a_host(type_in, desk):
    tree = Tree(desk / "sys")
    tree.device("ib0", tree.card(GEN5)[0], 400)
    type_in(shown("docs/machines.md", "doctor --capture") + " --sysfs-root sys")


def collect_lldp(type_in, desk):
    """Each host's lldpctl prints a sample."""
    (desk / "ssh").write_text(f'#!/bin/sh\n[ "$*" = "$1 sudo lldpctl -f json" ] && cat {SAMPLES}/lldp/$1.json\n')
    (desk / "ssh").chmod(0o755)
    type_in(shown("docs/inputs.md", "lldpctl", {"ssh ": "./ssh "}))


BEFORE_THE_PAGE = {
    "docs/machines.md": capture_a_host,
    "docs/inputs.md": collect_lldp,
    "docs/topology.md": lambda _, desk: (desk / "run.h5").unlink(),
}


@pytest.mark.parametrize("page", [page for page in FOR_USERS if any(map(NEEDS_NO_CLUSTER.match, commands_of(page)))])
def test_the_commands_work_as_shown(type_in, desk, page):
    if page in BEFORE_THE_PAGE:
        BEFORE_THE_PAGE[page](type_in, desk)
    for command in filter(NEEDS_NO_CLUSTER.match, commands_of(page)):
        type_in(command)
