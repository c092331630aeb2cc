"""What `survey` tells a user who cannot survey, through the real libibumad on a made-up /sys and /dev."""

import shutil

import pytest
from subnet import Subnet

PORT = {
    "lid_mask_count": "0",
    "sm_lid": "0x1",
    "sm_sl": "0",
    "lid": "0x2",
    "state": "4: ACTIVE",
    "phys_state": "5: LinkUp",
    "rate": "400 Gb/sec (4X NDR)",
    "cap_mask": "0xa751e848",
    "gids/0": "fe80:0000:0000:0000:0000:0000:0000:0001",
    "pkeys/0": "0xffff",
}
AS_NOBODY = """
mount --bind class /sys/class
mount --bind dev /dev
exec setpriv --reuid 65534 --regid 65534 --clear-groups ./fabscope survey --check
"""


@pytest.mark.parametrize(
    ("link_layer", "has_device_file", "advice"),
    [
        ("InfiniBand", True, "as root on a host of this fabric: fabscope survey -o"),
        ("InfiniBand", False, "modprobe ib_umad"),
        ("Ethernet", True, "mlx5_0:1 is Ethernet"),
        (None, False, "no InfiniBand port"),
    ],
)
def test_it_says_who_must_do_what(run, fabscope_path, tmp_path, link_layer, has_device_file, advice):
    if reason := Subnet.why_not():
        pytest.skip(reason)
    files = {"class/infiniband_mad/abi_version": "5", "dev/null": ""}
    if link_layer:
        guid = "0000:0000:0000:0001"
        device = {"node_type": "1: CA", "node_guid": guid, "sys_image_guid": guid, "ports/1/link_layer": link_layer}
        device |= {f"ports/1/{name}": text for name, text in PORT.items()}
        files |= {f"class/infiniband/mlx5_0/{name}": text for name, text in device.items()}
        files |= {"class/infiniband_mad/umad0/ibdev": "mlx5_0", "class/infiniband_mad/umad0/port": "1"}
    if has_device_file:
        files["dev/infiniband/umad0"] = ""
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    shutil.copy(fabscope_path, tmp_path / "fabscope")
    run(["chmod", "-R", "a+rX,go-w", tmp_path])
    done = run(["unshare", "--net", "--mount", "sh", "-ec", AS_NOBODY], cwd=tmp_path)
    assert (done.returncode, advice in done.stderr) == (2, True), done.stderr
