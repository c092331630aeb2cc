"""Every page is linked, every link leads somewhere, and the commands work as shown."""

import re
import shutil

import pytest
from host_trees import GEN5, Tree
from manual import ROOT, commands_of

PAGES = ["README.md", "CHANGELOG.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
FOR_DEVELOPERS = {"docs/accuracy.md", "docs/performance.md", "docs/architecture.md"}
# What needs more than this machine's program, by the test that runs it or the same steps.
RUN_ELSEWHERE = {
    r"sbatch|scontrol|sh \S+drain|sed .*drain|fabscope doctor --spec": "tests/slurm/test_slurm_manual.py",
    r"jobs/(acceptance|mpirun).sh": "tests/jobs/test_jobs_without_slurm.py",
    r"mpirun": "tests/mpi/test_manual_sweeps.py",
    r"sudo fabscope survey": "tests/subnet",
    r"fabscope doctor --capture": "tests/cli/test_cases_hosts.py",
    r"mkdir lldp": "tests/samples/lldp",
    r"cmake|cd build|src/packaging|tar -xf|jobs/quickstart|tests/run": "tests/install",
}


def anchors_of(path):
    titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_page_is_linked_and_every_link_leads_somewhere():
    assert all(f"({page})" in (ROOT / "README.md").read_text() for page in PAGES[1:])
    for page in PAGES:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", (ROOT / page).read_text()):
            path = ((ROOT / page).parent / target) if target else ROOT / page
            assert path.exists() and (not anchor or anchor in anchors_of(path)), (page, target, anchor)


@pytest.fixture(scope="module")
def desk(fabscope, tmp_path_factory):
    """The files that the manual takes for granted."""
    folder = tmp_path_factory.mktemp("desk")
    samples = ROOT / "tests/samples"
    for name in "jobs", "tests":
        (folder / name).symlink_to(ROOT / name)
    for name in "first", "second", "accepted":
        (folder / name).mkdir()
    runs = [
        "run",
        "old",
        "more",
        "week1",
        "week2",
        "week3",
        "week4",
        "first/all-pairs",
        "second/all-pairs",
        "accepted/all-pairs",
    ]
    for name in runs:
        fabscope(
            "simulate", "--hosts", 4, "--save-topology", "ibnetdiscover.txt", "--force", "-o", f"{name}.h5", cwd=folder
        )
    for name in "before", "after":
        fabscope("import", "ibnetdiscover.txt", "-o", f"{name}.h5", cwd=folder)
    shutil.copy(samples / "waivers/waivers.csv", folder / "waivers.txt")
    tree = Tree(folder / "my-host")
    tree.device("ib0", tree.card(GEN5)[0], 400)
    return folder


@pytest.mark.parametrize("page", sorted(set(PAGES) - FOR_DEVELOPERS))
def test_the_commands_work_as_shown(run, fabscope_path, desk, tmp_path, page):
    folder = shutil.copytree(desk, tmp_path / "desk", symlinks=True)
    if page == "docs/topology.md":
        (folder / "run.h5").unlink()
    if page == "docs/inputs.md":
        samples = ROOT / "tests/samples"
        shutil.copy(samples / "iblinkinfo/default.txt", folder / "iblinkinfo.txt")
        shutil.copy(samples / "ibqueryerrors/errors.txt", folder / "ibqueryerrors.txt")
        shutil.copy(samples / "name_map/site.map", folder / "names.map")
        shutil.copytree(samples / "db_csv", folder / "ibdiagnet2")
        shutil.copytree(samples / "lldp", folder / "lldp")
    for command in commands_of(page):
        if any(re.match(pattern, command) for pattern in RUN_ELSEWHERE):
            continue
        done = run(["bash", "-o", "pipefail", "-c", f"PATH={fabscope_path.parent}:$PATH; {command}"], cwd=folder)
        assert done.returncode in (0, 1, 3), (command, done.stderr)
