"""What fabscope declares of the vendors' libraries, against their own headers."""

import os
import shutil
from pathlib import Path

import pytest

ROOTS = [os.environ.get("GPU_HEADERS"), "/usr/local/cuda", "/opt/rocm", "/usr"]
HEADERS = {"CUDA": "cuda.h", "HIP": "hip/hip_runtime_api.h", "HSA": "hsa/hsa_ext_amd.h"}


def folder_with(header):
    for root in filter(None, ROOTS):
        for folder in Path(root, "include"), *Path(root).glob("targets/*/include"):
            if (folder / header).is_file():
                return folder
    return pytest.skip(f"{header} is not installed; tests/gpu/fetch-headers gets it")


@pytest.mark.parametrize(
    ("vendor", "right", "wrong"),
    [
        ("CUDA", "cuMemAlloc_v2, unsigned long long*", "cuMemAlloc_v2, unsigned*"),
        ("HIP", "hipSetDevice, int", "hipSetDevice, long"),
        ("HSA", "int*, std::uint64_t*", "int*, std::uint32_t*"),
    ],
)
def test_the_declarations_are_the_vendors(run, repository, tmp_path, vendor, right, wrong):
    calls = Path(shutil.copy(repository / "src/gpu/vendor_calls.hpp", tmp_path))
    command = ["c++", "-std=c++20", "-fsyntax-only", "-w", f"-DWITH_{vendor}", "-D__HIP_PLATFORM_AMD__"]
    command += ["-I", tmp_path, "-I", folder_with(HEADERS[vendor]), repository / "tests/gpu/declarations.cpp"]
    compiled = run(command)
    assert compiled.returncode == 0, compiled.stderr
    calls.write_text(calls.read_text().replace(right, wrong))
    assert "static assertion failed" in run(command).stderr
