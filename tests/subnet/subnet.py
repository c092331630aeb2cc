"""A simulated InfiniBand subnet: ibsim, routed by the real OpenSM. README.md beside this file explains it."""

import os
import shutil
import subprocess
import time
from pathlib import Path

OPENSM = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fabscope" / "opensm"
# With the real devices hidden, nothing that runs in here can reach a real fabric.
ISOLATED = '[ ! -d /dev/infiniband ] || mount -t tmpfs none /dev/infiniband; exec "$@"'
WAIT_SECONDS = 120


def fat_tree(leaves=4, spines=2, hosts_per_leaf=3, rates=None):
    """A net file. Host cnN has the node name "cnN mlx5_0"; a leaf's ports go to its hosts, then to each spine.

    `rates` is like {("leaf1", 4): "2xHDR"}, by a leaf's port. Each switch's last port is free.
    """
    ports = {}

    def cable(leaf, port, other, other_port):
        rate = (rates or {}).get((leaf, port), "4xHDR")
        ports.setdefault(leaf, []).append((port, other, other_port, rate))
        ports.setdefault(other, []).append((other_port, leaf, port, rate))

    for leaf in range(leaves):
        for host in range(hosts_per_leaf):
            cable(f"leaf{leaf + 1}", host + 1, f"cn{leaf * hosts_per_leaf + host + 1} mlx5_0", 1)
        for spine in range(spines):
            cable(f"leaf{leaf + 1}", hosts_per_leaf + spine + 1, f"spine{spine + 1}", leaf + 1)
    text = ""
    # Programs attach to the first node.
    for name in sorted(ports, key=lambda name: not name.startswith("cn")):
        kind = "Ca 1" if name.startswith("cn") else f"Switch {len(ports[name]) + 1}"
        text += f'vendid=0x2c9\ndevid={"0x101b" if name.startswith("cn") else "0xd2f0"}\n{kind} "{name}"\n'
        for port, other, other_port, rate in ports[name]:
            own_lid = "lid 0 lmc 0 " if name.startswith("cn") else ""
            text += f'[{port}] "{other}"[{other_port}] # {own_lid}"{other}" lid 0 {rate}\n'
        text += "\n"
    return text


class Subnet:
    """`net_file` is any output of ibnetdiscover. Programs run in `folder`."""

    @staticmethod
    def why_not():
        for program in ("ibsim", "ibsim-run", "ibnetdiscover", "unshare", "nsenter"):
            if not shutil.which(program):
                return f"{program} is not installed"
        if not (OPENSM / "usr/sbin/opensm").is_file():
            return "tests/subnet/unpack-opensm has not been run"
        if subprocess.run(["unshare", "--net", "--mount", "true"], capture_output=True, check=False).returncode:
            return "it needs root, for namespaces"
        return None

    def __init__(self, net_file, folder, fabscope_path):
        self.folder = Path(folder)
        self.fabscope_path = fabscope_path
        self.log = self.folder / "ibsim.log"
        self.serial = 0
        simulator = ["ibsim", "-s", "-N", "16384", "-S", "1024", "-P", "131072", net_file]
        with self.log.open("w") as log:
            self.simulator = subprocess.Popen(
                ["unshare", "--net", "--mount", "sh", "-ec", ISOLATED, "sh", *simulator],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
            )

    def __enter__(self):
        try:
            self.await_log("simulator ready")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.simulator.kill()
        self.simulator.communicate()

    def await_log(self, text):
        deadline = time.monotonic() + WAIT_SECONDS
        while text not in (log := self.log.read_text(errors="replace")):
            if self.simulator.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"ibsim did not say {text!r}:\n{log[-2000:]}")
            time.sleep(0.01)

    def say(self, line):
        """Types at ibsim's console, and waits until it is done. The console echoes comments."""
        self.serial += 1
        self.simulator.stdin.write(f"{line}\n#done {self.serial}.\n")
        self.simulator.stdin.flush()
        self.await_log(f"#done {self.serial}.")

    def run(self, *command, host=None, env=None, timeout=WAIT_SECONDS):
        """Runs a program on the node `host`, by default the net file's first. Gives the CompletedProcess."""
        inside = ["nsenter", "--target", self.simulator.pid, "--net", "--mount", f"--wd={self.folder}", "ibsim-run"]
        environment = os.environ | ({"SIM_HOST": host} if host else {}) | (env or {})
        words = [str(word) for word in (*inside, *command)]
        return subprocess.run(words, env=environment, capture_output=True, text=True, timeout=timeout, check=False)

    def output(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def route(self, *options):
        """One sweep of OpenSM."""
        libraries = ":".join(str(path.parent) for path in OPENSM.glob("usr/lib/**/libopensm.so.*"))
        env = {"OSM_TMP_DIR": ".", "OSM_CACHE_DIR": ".", "LD_LIBRARY_PATH": libraries}
        self.output(OPENSM / "usr/sbin/opensm", "-F", "/dev/null", "-o", "-f", "osm.log", *options, env=env)

    def survey(self, *args, **options):
        """Gives the result file's path, whatever the verdict. `last_survey` is the CompletedProcess."""
        self.serial += 1
        path = self.folder / f"survey-{self.serial}.h5"
        self.last_survey = self.run(self.fabscope_path, "survey", "-o", path, *args, **options)
        assert self.last_survey.returncode in (0, 1, 3), self.last_survey.stdout + self.last_survey.stderr
        return path
