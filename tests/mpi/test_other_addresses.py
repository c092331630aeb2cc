"""Three hosts in network namespaces, whose preferred addresses reach nobody, measured over TCP."""

import json
import os

import pytest

# Runs in namespaces of its own, so all that it makes goes away with it. Frames for the preferred subnet
# go to a MAC address that no host has.
FABRIC = r"""
mount -t tmpfs none /run
ip link set lo up
ip link add admin up type bridge
ip addr add 10.78.0.254/24 dev admin
ip link add leaf up type bridge
for host in 1 2 3; do
  ip netns add host$host
  ip link add admin$host type veth peer name admin netns host$host
  ip link add port$host type veth peer name data netns host$host
  ip link set admin$host master admin up
  ip link set port$host master leaf up
  printf '%s\n' "link set lo up" "link set admin up" "link set data up" "addr add 10.78.0.$host/24 dev admin" \
    "addr add 10.78.1.$host/24 dev data" "addr add 10.78.2.$host/24 dev data" \
    "neigh add 10.78.1."{1,2,3}" lladdr 02:00:00:00:00:99 dev data" | ip -n host$host -batch -
done
export PMIX_MCA_ptl_tcp_if_include=admin PMIX_MCA_ptl_tcp_remote_connections=1 PMIX_MCA_ptl_base_if_include=admin
export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=admin OMPI_MCA_oob_tcp_if_include=admin
mpirun -n 3 bash -c 'host=$((OMPI_COMM_WORLD_RANK + 1)); FABSCOPE_HOST=cn$host exec ip netns exec host$host "$@"' - "$@"
"""


def test_a_later_address_is_used_and_named(run, fabscope_path, mpi_environment, output, rows, analysis):
    namespaces = ["unshare", "--net", "--mount"]
    if os.geteuid() != 0 or run([*namespaces, "true"]).returncode != 0:
        pytest.skip("making network namespaces needs root")

    def on_hosts(*words):
        command = [fabscope_path, *words, "--transport", "tcp", "-d", "data"]
        return run([*namespaces, "bash", "-ec", FABRIC, "-", *command], env=mpi_environment)

    result = on_hosts("sweep", "--no-retest", "-o", output)
    assert {row["status"] for row in rows()} == {"ok"}, result
    assert any("10.78.2.1" in note and "in place of 10.78.1.1" in note for note in analysis()["notes"])
    assert json.loads(on_hosts("doctor", "--json").stdout)["verdict"] == "pass"
    assert json.loads(on_hosts("doctor", "--json", "--subnet", "10.78.1.0/24").stdout)["verdict"] == "fail"
