import pytest
from lab import Lab


@pytest.fixture(scope="package")
def booted_lab(fabscope_path):
    if reason := Lab.why_not():
        pytest.skip(f"the RDMA lab cannot run here: {reason}")
    with Lab(fabscope_path) as lab:
        yield lab


@pytest.fixture
def lab(booted_lab):
    """Three healthy nodes with two rails of rxe."""
    booted_lab.reset()
    return booted_lab
