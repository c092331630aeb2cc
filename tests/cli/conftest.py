import pytest
from cases import Cases


@pytest.fixture
def cases(fabscope, tmp_path):
    return Cases(fabscope, tmp_path)
