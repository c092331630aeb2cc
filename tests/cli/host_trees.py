"""Made-up sysfs trees with the structure of real machines. A PCIe link is (GT/s, lanes)."""

import os
import shutil

GEN3, GEN4, GEN5, GEN6 = (8, 16), (16, 16), (32, 16), (64, 16)
RATES = {40: "4X FDR10", 100: "4X EDR", 200: "4X HDR", 400: "4X NDR", 800: "4X XDR"}


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name.strip("_")).write_text(f"{text}\n")


def link(path, target):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(os.path.relpath(target, path.parent))


def train(function, trained):
    """Sets the link above a function, at both of its ends."""
    for end in function, function.parent:
        write(end, current_link_speed=f"{trained[0]:.1f} GT/s PCIe", current_link_width=trained[1])


class Tree:
    def __init__(self, root):
        self.root = root
        self.buses = 0
        self.devices = 0

    def function(self, parent, address, best, kind="0x020700", vendor="0x15b3"):
        folder = parent / address
        write(folder, class_=kind, vendor=vendor, uevent=f"DRIVER=driver\nPCI_SLOT_NAME={address}")
        write(folder, max_link_speed=f"{best[0]}.0 GT/s PCIe", max_link_width=best[1])
        link(self.root / "bus/pci/devices" / address, folder)
        return folder

    def card(self, best, slot=None, under=None, functions=1, kind="0x020700", slot_vendor="0x8086"):
        """The functions of a card in a root port, or in a port of the switch `under`."""
        self.buses += 2
        slot = slot or best
        parent = under or self.root / f"devices/pci0000:{self.buses:02x}"
        bridge = self.function(parent, f"0000:{self.buses:02x}:02.0", slot, "0x060400", slot_vendor)
        made = [self.function(bridge, f"0000:{self.buses + 1:02x}:00.{n}", best, kind) for n in range(functions)]
        for function in made:
            train(function, (min(best[0], slot[0]), min(best[1], slot[1])))
        return made

    def switch(self, best, under=None):
        return self.card(best, under=under, kind="0x060400")[0]

    def gpu(self, best, under=None):
        (function,) = self.card(best, under=under, kind="0x030200")
        write(function, vendor="0x10de", uevent=f"DRIVER=nvidia\nPCI_SLOT_NAME={function.name}")
        return function

    def virtual_function(self, physical, number=2):
        function = self.function(physical.parent, f"{physical.name[:-1]}{number}", (0, 0))
        link(function / "physfn", physical)
        return function

    def device(self, name, function, gbps, board="FABRIC", interface=None, up=True, opens=True, gids=True, image=None):
        """An RDMA device: RoCE if it has an interface, else InfiniBand. Returns the folder of its port."""
        self.devices += 1
        folder = self.root / "class/infiniband" / name
        guid = f"b83f:d203:00c4:{self.devices:04x}"
        write(folder, board_id=board, fw_ver="1.2", node_type="1: CA", node_guid=guid)
        write(folder, sys_image_guid=image or f"b83f:d203:00c5:00{function.name[5:7]}")
        link(folder / "device", function)
        write(function / "infiniband" / name)
        if opens:
            write(self.root / f"class/infiniband_verbs/uverbs{self.devices}", ibdev=name)
        port = folder / "ports/1"
        write(port, state="4: ACTIVE" if up else "1: DOWN", phys_state="5: LinkUp" if up else "3: Disabled")
        write(port, link_layer="Ethernet" if interface else "InfiniBand", rate=f"{gbps} Gb/sec ({RATES.get(gbps)})")
        write(port / "gids")
        if not interface:
            write(port, lid=hex(self.devices + 700), sm_lid="0x1")
            write(port / "pkeys", _0="0xffff", _1="0x8abc")
            write(port / "gids", _0=f"fe80:0000:0000:0000:{guid}")
            return port
        write(function, class_="0x020000")
        self.interface(interface, gbps, up)
        if gids and up:
            write(port / "gids", _3=f"0000:0000:0000:0000:0000:ffff:0a4d:{self.devices:02x}07")
            write(port / "gid_attrs/types", _3="RoCE v2")
            write(port / "gid_attrs/ndevs", _3=interface)
        return port

    def interface(self, name, gbps, up=True):
        folder = self.root / "class/net" / name
        write(folder, speed=gbps * 1000 if up else -1, mtu=9000, operstate="up" if up else "down")
        write(folder, address="b8:3f:d2:c4:00:01")
        return folder

    def bond(self, number, member_gbps):
        """Its device's name does not give it away."""
        functions = self.card(GEN5, functions=2)
        self.device(f"roce{number}", functions[0], 2 * member_gbps, interface=f"lag{number}")
        members = [f"eth{number}a", f"eth{number}b"]
        write(self.root / f"class/net/lag{number}/bonding", slaves=" ".join(members))
        for member, function in zip(members, functions):
            link(self.interface(member, member_gbps) / "device", function)
            write(function, class_="0x020000")

    def nvswitch_bridge(self):
        for number, function in enumerate(self.card(GEN4, functions=4)):
            self.device(f"board{number}", function, 100, "BRIDGE")

    def pci(self, device):
        return (self.root / "class/infiniband" / device / "device").resolve()


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


# Each of these builds a sound host, and returns the devices of its rails.


def shared_switches(tree):
    for pair in range(2):
        switch = tree.switch(GEN4)
        for number in 2 * pair, 2 * pair + 1:
            tree.device(f"ib{number}", tree.card(GEN4, under=switch)[0], 200)
    return names("ib", 4)


def dual_port_card(tree):
    for number, function in enumerate(tree.card(GEN4, functions=2)):
        tree.device(f"ib{number}", function, 200)
    return names("ib", 2)


def gen6_under_gen5(tree):
    tree.nvswitch_bridge()
    for number in range(2):
        switch = tree.switch(GEN6, under=tree.switch(GEN5))
        function = tree.card(GEN6, under=switch)[0]
        tree.gpu(GEN6, under=switch)
        tree.device(f"ib{number}", function, 800)
        tree.device(f"smi{number}", function, 800, opens=False)
    return names("ib", 2)


def gen6_in_gen5_slot(tree):
    tree.device("ib0", tree.card(GEN6, slot=GEN5)[0], 800)
    return ["ib0"]


def one_narrow_slot(tree):
    tree.device("ib0", tree.card(GEN5)[0], 400)
    tree.device("ib1", tree.card(GEN5, slot=(32, 8))[0], 400)
    return names("ib", 2)


def split_card(tree):
    for number, best in enumerate([GEN3, GEN4]):
        tree.device(f"ib{number}", tree.card(best, slot=GEN3)[0], 200, image="0002:c903:0000:0001")
    return names("ib", 2)


def virtual_machine(tree):
    """Its root ports claim less than the adapters behind them carry."""
    for number in range(4):
        (function,) = tree.card(GEN4, slot_vendor="0x1b36")
        write(function.parent, max_link_speed="2.5 GT/s PCIe", max_link_width=1)
        tree.device(f"ib{number}", function, 200)
    return names("ib", 4)


def bonds_and_storage(tree):
    for number in range(4):
        tree.bond(number, 200)
    tree.device("storage", tree.card((16, 8))[0], 25, "STORAGE", "stor0")
    return names("roce", 4)


def bond_and_nvswitch(tree):
    tree.nvswitch_bridge()
    tree.bond(0, 100)
    return ["roce0"]


def bond_and_spare(tree):
    tree.bond(0, 25)
    write(tree.root / "class/net/lag0", fabscope_management=1)
    for number, function in enumerate(tree.card((8, 8), functions=2)):
        tree.device(f"spare{number}", function, 25, "SPARE", f"unused{number}", up=False)
    return ["roce0"]


def storage_fabric(tree):
    for number in range(5):
        tree.device(f"ib{number}", tree.card(GEN5)[0], 400, "FABRIC" if number < 3 else "STORAGE")
    return names("ib", 5)


def switchdev(tree):
    for number in range(2):
        (physical,) = tree.card(GEN5)
        port = tree.device(f"pf{number}", physical, 400, interface=f"p{number}", gids=False)
        shutil.copytree(port, port.with_name("2"))
        for name, function in (f"vf{number}", 2), (f"vfmore{number}", 3):
            tree.device(name, tree.virtual_function(physical, function), 400, interface=f"net-{name}")
    return names("vf", 2)


def pod(tree):
    for number in range(2):
        (physical,) = tree.card(GEN5)
        tree.device(f"pf{number}", physical, 400, opens=False)
        tree.device(f"other{number}", tree.virtual_function(physical, 2), 400, opens=False)
        tree.device(f"vf{number}", tree.virtual_function(physical, 3), 400)
    return names("vf", 2)


SOUND_HOSTS = [
    shared_switches,
    dual_port_card,
    gen6_under_gen5,
    gen6_in_gen5_slot,
    one_narrow_slot,
    split_card,
    virtual_machine,
    bonds_and_storage,
    bond_and_nvswitch,
    bond_and_spare,
    storage_fabric,
    switchdev,
    pod,
]
