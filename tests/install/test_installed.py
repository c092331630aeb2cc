"""What `cmake --install` and CPack give, used from outside the checkout."""

import shutil

import pytest
from manual import shown


@pytest.fixture(scope="module")
def build(fabscope_path):
    return fabscope_path.parent


@pytest.fixture(scope="module")
def prefix(run, build, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "build").symlink_to(build)
    run(["bash", "-c", shown("docs/installing.md", "cmake --install")], env={"HOME": home}, cwd=home).check_returncode()
    return home / "fabscope"


@pytest.fixture(scope="module")
def packages(run, build, tmp_path_factory):
    """CPack writes where it is started, so it is started beside a copy of the build's settings."""
    folder = tmp_path_factory.mktemp("packages") / "build"
    folder.mkdir()
    shutil.copy(build / "CPackConfig.cmake", folder)
    command = shown("docs/installing.md", "cpack") + ("" if shutil.which("dpkg-shlibdeps") else " -G TGZ")
    packed = run(["bash", "-c", command], cwd=folder.parent, timeout=600)
    assert packed.returncode == 0, packed.stdout + packed.stderr
    return folder


@pytest.mark.serial
def test_the_manuals_build_commands_build_and_install(run, build, tmp_path):
    """On the build that is there, so they compile nothing. other-builds.sh runs them from the source."""
    (tmp_path / "build").symlink_to(build)
    for command in shown("docs/installing.md", "cmake --build build"), shown("docs/installing.md", "--target install"):
        done = run(["bash", "-c", command], env={"DESTDIR": tmp_path / "root"}, cwd=tmp_path, timeout=600)
        assert done.returncode == 0, done.stdout + done.stderr
    (program,) = (tmp_path / "root").rglob("bin/fabscope")
    assert run([program, "simulate", "-o", tmp_path / "run.h5"]).returncode == 0


def test_command_reference_is_current(repository, build):
    committed = (repository / "docs" / "commands.md").read_text()
    advice = "run: cmake --build build --target commands_page"
    assert committed == (build / "manual" / "commands.md").read_text(), advice


def test_manual_page_has_no_warnings(run, prefix):
    page = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/fabscope.1"])
    assert page.stderr == ""
    assert "--no-retest" in page.stdout


@pytest.mark.parametrize(
    ("line", "offered"),
    [("an", ["analyze"]), ("sweep --dry", ["--dry-run"]), ("sweep --rails ", ["same", "cross"]), ("analyze ru", [])],
)
def test_completion(run, prefix, line, offered):
    words = ["fabscope", *line.split(" ")]
    script = """source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _fabscope "$1" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    completion = prefix / "share/bash-completion/completions/fabscope"
    assert run(["bash", "-c", script, completion, *words]).stdout.split() == offered


def test_installed_job_finds_the_installed_program(run, prefix, tmp_path):
    # `false` in the place of ssh: the script gets as far as the screen only if it has found the program.
    options = ["--hosts", "a,b", "--ssh", "false", "--management", "lo"]
    result = run([prefix / "share/fabscope/jobs/screen.sh", *options], env={"FABSCOPE": ""}, cwd=tmp_path)
    assert "leaving out a: unreachable" in result.stderr


def test_nothing_for_tests_is_installed(prefix):
    assert [path.name for path in (prefix / "bin").iterdir()] == ["fabscope"]
    assert not list(prefix.rglob("*.so"))


@pytest.mark.serial
@pytest.mark.parametrize("generator", ["DEB", "TGZ"])
def test_packaged_program_runs_a_sweep(run, packages, mpi_environment, tmp_path, generator):
    if generator == "DEB" and not shutil.which("dpkg-shlibdeps"):
        pytest.skip("this system does not make Debian packages")
    unpacked = tmp_path / "unpacked"
    if generator == "DEB":
        (package,) = packages.glob("fabscope_*.deb")
        assert "libibverbs1" in run(["dpkg-deb", "--field", package, "Depends"]).stdout
        run(["dpkg-deb", "--extract", package, unpacked]).check_returncode()
    else:
        shutil.unpack_archive(next(packages.glob("fabscope-*-linux-*.tar.gz")), unpacked)
    (program,) = unpacked.glob("*/bin/fabscope")
    sweep = run(["mpirun", "-n", "2", program, "sweep", "--transport", "tcp"], env=mpi_environment, cwd=tmp_path)
    assert sweep.returncode == 0, sweep.stdout + sweep.stderr
    assert len(list(tmp_path.glob("*.h5"))) == 1
