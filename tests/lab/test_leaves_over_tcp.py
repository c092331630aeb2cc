"""Twelve hosts in network namespaces, on three leaf bridges under one spine, measured over TCP."""

import json
import os

import pytest

HOSTS = [f"cn{number:02}" for number in range(1, 13)]
TOPOLOGY = "".join(f"SwitchName=leaf{leaf} Nodes=cn[{4 * leaf + 1:02}-{4 * leaf + 4:02}]\n" for leaf in range(3))
TOPOLOGY += "SwitchName=spine Switches=leaf[0-2]\n"

# Runs in namespaces of its own, so all that it makes goes away with it. The launcher stays on the switch's side.
FABRIC = r"""
shape() { tc qdisc replace dev "$1" root tbf rate "$2"mbit burst 32kb limit 4mb; }
mount -t tmpfs none /run
ip link set lo up
ip link add admin up type bridge
ip addr add 10.78.0.254/24 dev admin
ip link add spine up type bridge
for leaf in 0 1 2; do
  ip link add leaf$leaf up type bridge
  ip link add up$leaf type veth peer name down$leaf
  ip link set up$leaf master leaf$leaf up
  ip link set down$leaf master spine up
done
for rank in {0..11}; do
  ip netns add rank$rank
  ip link add admin$rank type veth peer name admin netns rank$rank
  ip link add port$rank type veth peer name data netns rank$rank
  ip link set admin$rank master admin up
  ip link set port$rank master leaf$((rank / 4)) up
  printf '%s\n' "link set lo up" "link set admin up" "link set data up" "addr add 10.78.0.$((rank + 1))/24 dev admin" \
    "addr add 10.78.1.$((rank + 1))/24 dev data" | ip -n rank$rank -batch -
  shape port$rank 100
done
eval "$FAULT"
export PMIX_MCA_ptl_tcp_if_include=admin PMIX_MCA_ptl_tcp_remote_connections=1 PMIX_MCA_ptl_base_if_include=admin
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=admin OMPI_MCA_oob_tcp_if_include=admin
mpirun -n 12 bash -c 'rank=$OMPI_COMM_WORLD_RANK
  FABSCOPE_HOST=$(printf cn%02d $((rank + 1))) exec ip netns exec rank$rank "$@"' - "$@"
"""


@pytest.fixture
def findings(run, fabscope, fabscope_path, mpi_environment, tmp_path):
    namespaces = ["unshare", "--net", "--mount"]
    if os.geteuid() != 0 or run([*namespaces, "true"]).returncode != 0:
        pytest.skip("making network namespaces needs root")
    topology, output = tmp_path / "topology.conf", tmp_path / "run.h5"
    topology.write_text(TOPOLOGY)

    def sweep(fault):
        words = [fabscope_path, "sweep", "--transport", "tcp", "-d", "data", "--topology", topology, "-o", output]
        result = run(
            [*namespaces, "bash", "-ec", FABRIC, "-", *words], env=mpi_environment | {"FAULT": fault}, timeout=240
        )
        assert result.returncode == 1, result.stdout + result.stderr
        return json.loads(fabscope("analyze", output, "--json", "--topology", topology).stdout)["findings"]

    return sweep


def test_a_shaped_host_link(findings):
    found = findings("shape port6 30")
    assert [(one["kind"], one["symptom"], one["direction"], one["subjects"]) for one in found] == [
        ("port", "slow", "rx", ["cn07/data:1"])
    ]


def test_a_shaped_uplink(findings):
    found = findings("shape up1 50; shape down1 50")
    assert [(one["kind"], one["symptom"], sorted(one["subjects"])) for one in found] == [
        ("group", "slow", [f"{host}/data:1" for host in HOSTS[4:8]])
    ]
