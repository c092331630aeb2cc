from contextlib import ExitStack
from pathlib import Path

import pytest
from subnet import Subnet, fat_tree


@pytest.fixture
def start_subnet(fabscope_path, tmp_path_factory):
    """start_subnet(net, routed=True) gives a Subnet. `net` is a net file's Path, or its text."""
    if reason := Subnet.why_not():
        pytest.skip(f"no subnet can be simulated here: {reason}")
    with ExitStack() as running:

        def start(net, routed=True):
            folder = tmp_path_factory.mktemp("subnet")
            if not isinstance(net, Path):
                (folder / "net.txt").write_text(net)
                net = folder / "net.txt"
            subnet = running.enter_context(Subnet(net, folder, fabscope_path))
            if routed:
                subnet.route()
            return subnet

        yield start


@pytest.fixture
def subnet(start_subnet):
    """A sound fat_tree(): leaf1 to leaf4, with hosts on ports 1 to 3, and spine1 and spine2 on ports 4 and 5."""
    return start_subnet(fat_tree())
