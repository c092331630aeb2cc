"""The build's rules for modules, tried on a small tree that uses the project's own CMake files."""

import pytest

TOP = """cmake_minimum_required(VERSION 3.20)
project(sample LANGUAGES CXX)
include({cmake}/modules.cmake)
include({cmake}/layout.cmake)
foreach(folder src/core src/plan src/sweep analysis/verdict)
  add_subdirectory(${{folder}})
endforeach()
fabscope_enforce_layout()
"""
LINKS = {
    "src/core": "",
    "src/plan": "PUBLIC fabscope_core",
    "src/sweep": "PRIVATE fabscope_plan",
    "analysis/verdict": "PUBLIC fabscope_sweep",
}


@pytest.fixture
def build(run, repository, tmp_path):
    """build(links, includes) changes the tree, and gives the result of the step that failed, or of the last."""

    def attempt(links=(), includes=()):
        files = {"CMakeLists.txt": TOP.format(cmake=repository / "src" / "cmake")}
        for folder, libraries in (LINKS | dict(links)).items():
            name = folder.split("/")[1]
            files[f"{folder}/CMakeLists.txt"] = f"fabscope_module({name} {libraries})\n"
            files[f"{folder}/{name}.cpp"] = files[f"{folder}/own.hpp"] = files[f"include/fabscope/{name}/api.hpp"] = ""
        files |= {path: f"#include {header}\n" for path, header in dict(includes).items()}
        for path, text in files.items():
            file = tmp_path / path
            file.parent.mkdir(parents=True, exist_ok=True)
            if not file.exists() or file.read_text() != text:
                file.write_text(text)
        configured = run(["cmake", "-G", "Ninja", "-S", tmp_path, "-B", tmp_path / "build"])
        return configured if configured.returncode else run(["cmake", "--build", tmp_path / "build"])

    return attempt


def test_declared_includes_build(build):
    includes = {
        "src/sweep/sweep.cpp": '"fabscope/core/api.hpp"',
        "include/fabscope/plan/api.hpp": '"fabscope/core/api.hpp"',
        "analysis/verdict/verdict.cpp": '"fabscope/sweep/api.hpp"',
    }
    result = build(includes=includes)
    assert result.returncode == 0, result


@pytest.mark.parametrize(
    ("path", "header"),
    [
        ("src/core/core.cpp", '"fabscope/plan/api.hpp"'),
        ("src/sweep/own.hpp", "<fabscope/verdict/api.hpp>"),
        ("analysis/verdict/verdict.cpp", '"fabscope/plan/api.hpp"'),
        ("include/fabscope/sweep/api.hpp", '"fabscope/plan/api.hpp"'),
        ("src/sweep/sweep.cpp", '"../plan/own.hpp"'),
    ],
    ids=["undeclared", "in a private header", "another's private dependency", "in a public header", "by a path"],
)
def test_an_undeclared_include_is_refused_in_a_tree_that_built(build, path, header):
    assert build().returncode == 0
    result = build(includes={path: header})
    assert result.returncode != 0
    assert f"{path}: {header[1:-1]}" in result.stdout


@pytest.mark.parametrize(
    ("links", "named"),
    [
        ({"src/sweep": "PRIVATE fabscope_verdict", "analysis/verdict": ""}, ["src/sweep", "analysis/verdict"]),
        ({"src/core": "PRIVATE fabscope_sweep"}, ["src/core"]),
    ],
    ids=["src on analysis", "a cycle"],
)
def test_a_backward_dependency_is_refused(build, links, named):
    result = build(links)
    assert result.returncode != 0
    assert all(folder in result.stderr for folder in named), result
