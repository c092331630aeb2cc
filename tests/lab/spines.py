"""Two leaves under four spines: Linux routers in network namespaces, with a /31 on each cable and ECMP.

Leaf L (1 or 2) has its hosts in 10.8L.0.0/16. Its cable to spine S is 10.9L.S.0/31, and the leaf has the even address.
"""

import json
import os
import subprocess

LEAVES = (1, 2)
SPINES = (1, 2, 3, 4)
ROUTER = {
    "ipv4/ip_forward": 1,
    "ipv4/conf/all/rp_filter": 0,
    "ipv4/conf/default/rp_filter": 0,
    "ipv4/icmp_errors_use_inbound_ifaddr": 1,
    "ipv4/icmp_ratemask": 0,
    # Addresses, protocol and ports. The default puts all flows of a pair on one spine.
    "ipv4/fib_multipath_hash_policy": 3,
    "ipv4/fib_multipath_hash_fields": 0x37,
}


def leaf_address(leaf, spine):
    return f"10.9{leaf}.{spine}.0"


def spine_address(leaf, spine):
    return f"10.9{leaf}.{spine}.1"


class Spines:
    def __init__(self):
        self.namespaces = []

    def __enter__(self):
        try:
            for name in [f"leaf{leaf}" for leaf in LEAVES] + [f"spine{spine}" for spine in SPINES]:
                self.add_namespace(name)
                self.set(name, ROUTER)
            for leaf in LEAVES:
                self.cable_leaf(leaf)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for namespace in self.namespaces:
            subprocess.run(["ip", "netns", "del", namespace], check=False, timeout=30)

    @staticmethod
    def namespace(name):
        return f"fabscope-{name}-{os.getpid()}"

    def add_namespace(self, name):
        subprocess.run(["ip", "netns", "add", self.namespace(name)], check=True, timeout=30)
        self.namespaces.append(self.namespace(name))
        self.run(name, "ip link set lo up")

    def run(self, name, command):
        words = ["ip", "netns", "exec", self.namespace(name), "sh", "-ec", command]
        return subprocess.run(words, check=True, timeout=60, text=True, stdout=subprocess.PIPE).stdout

    def set(self, name, settings):
        self.run(name, "; ".join(f"echo {value} >/proc/sys/net/{key}" for key, value in settings.items()))

    def cable_leaf(self, leaf):
        for spine in SPINES:
            peer = f"peer name leaf{leaf} mtu 4200 netns {self.namespace(f'spine{spine}')}"
            self.run(
                f"leaf{leaf}",
                f"ip link add spine{spine} mtu 4200 up type veth {peer}; "
                f"ip addr add {leaf_address(leaf, spine)}/31 dev spine{spine}",
            )
            self.run(
                f"spine{spine}",
                f"ip link set leaf{leaf} up; ip addr add {spine_address(leaf, spine)}/31 dev leaf{leaf}; "
                f"ip route add 10.8{leaf}.0.0/16 via {leaf_address(leaf, spine)}",
            )
        hops = " ".join(f"nexthop via {spine_address(leaf, spine)}" for spine in SPINES)
        self.run(f"leaf{leaf}", f"ip route add 10.80.0.0/14 {hops}")

    def attach(self, leaf, port, host):
        """Makes a port that is in the leaf's namespace the gateway of a host, and returns the host's own commands."""
        self.run(f"leaf{leaf}", f"ip link set {port} up; ip addr add 10.8{leaf}.{host}.0/31 dev {port}")
        return (
            f"ip -4 addr flush dev eth1; ip link set eth1 up; ip addr add 10.8{leaf}.{host}.1/31 dev eth1; "
            f"ip route add 10.80.0.0/12 via 10.8{leaf}.{host}.0"
        )

    def on_cable(self, leaf, spine, qdisc):
        """Gives both ends of a cable a queueing discipline."""
        self.run(f"leaf{leaf}", f"tc qdisc replace dev spine{spine} root {qdisc}")
        self.run(f"spine{spine}", f"tc qdisc replace dev leaf{leaf} root {qdisc}")

    def black_hole(self, leaf, spine):
        """The cable stays up and routed, and carries nothing."""
        for name, port in ((f"leaf{leaf}", f"spine{spine}"), (f"spine{spine}", f"leaf{leaf}")):
            # Without ARP the routers cannot notice, and stop using it.
            self.run(name, f"ip link set {port} arp off; tc qdisc replace dev {port} root pfifo limit 0")

    def sent_bytes(self, spine):
        """What the spine has sent to each leaf."""
        links = json.loads(self.run(f"spine{spine}", "ip -json -stats link"))
        return [link["stats64"]["tx"]["bytes"] for link in links if link["ifname"].startswith("leaf")]
