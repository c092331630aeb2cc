"""Programs that know nothing of the stand-in run on it, between two processes."""

import shutil

import pytest

# perftest listens on every address, so both ends run in a network namespace that has only loopback.
PAIR = """
ip link set lo up
STANDIN_HOST=server LD_PRELOAD=$LIBRARY "$@" >/dev/null &
until ss -Hltn | grep -q .; do kill -0 $! || exit; sleep 0.05; done
STANDIN_HOST=client LD_PRELOAD=$LIBRARY "$@" 127.0.0.1 && wait $!
"""
NAMESPACE = ["unshare", "--map-root-user", "--net"]

CASES = {
    "ib_write_bw": ("", "ib_write_bw"),
    "ib_send_lat": ("", "ib_send_lat -I 64"),
    "ib_read_bw": ("", "ib_read_bw"),
    "ib_atomic_lat": ("", "ib_atomic_lat"),
    "datagrams": ("", "ib_send_lat -c UD"),
    "partition and GRH": ("* pkey=0x8012 pkey_index=3 grh", "ib_write_bw --pkey_index 3 -x 0"),
}


@pytest.fixture
def perftest(run, standin):
    if not shutil.which("ib_write_bw"):
        pytest.skip("perftest is not installed")
    if run([*NAMESPACE, "true"]).returncode != 0:
        pytest.skip("this user cannot make a network namespace")

    def run_pair(quirks, command):
        environment = standin(quirks)
        environment["LIBRARY"] = environment.pop("LD_PRELOAD")
        words = [*command.split(), "-d", "standin1", "-F", "-n", "100"]
        return run([*NAMESPACE, "bash", "-c", PAIR, "pair", *words], env=environment, timeout=60)

    return run_pair


@pytest.mark.parametrize("case", CASES)
def test_perftest_finishes(perftest, case):
    result = perftest(*CASES[case])
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.splitlines()[-2].split()[1] == "100"


def test_perftest_fails_over_a_cut_cable(perftest):
    result = perftest("server cut", "ib_write_bw -u 8")
    assert result.returncode != 0
    assert "Failed status 12" in result.stderr
