"""Drives the emulated cluster of rdma-lab: commands on its nodes and its switch, and MPI jobs across it."""

import csv
import io
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from verdicts import Verdict

SCRIPT = Path(__file__).resolve().parent / "rdma-lab"
JOB_SECONDS = 180

# MPI stays on the management network. Naming each component spares the emulated nodes loading all the others.
MCA = {
    "pml": "ob1",
    "btl": "self,vader,tcp",
    "osc": "pt2pt",
    "coll": "basic,libnbc,self",
    "plm": "rsh",
    "btl_tcp_if_include": "eth0",
    "oob_tcp_if_include": "eth0",
    "mpi_yield_when_idle": "1",
    "orte_execute_quiet": "1",
}


@dataclass
class Run:
    """A finished job and its result file."""

    status: int
    stdout: str
    stderr: str
    path: Path
    program: Path

    def __repr__(self):
        return f"status {self.status}\n{self.stdout}\n{self.stderr}"

    def fabscope(self, *args):
        return subprocess.run([self.program, *args], capture_output=True, text=True, timeout=60, check=False)

    def offline(self, command, *args):
        return self.fabscope(command, self.path, *args).stdout

    def rows(self, phase="sweep", test=None):
        rows = csv.DictReader(io.StringIO(self.offline("export")))
        return [row for row in rows if row["phase"] == phase and test in (None, row["test"])]

    def measured_pairs(self, phase="sweep"):
        return {(row["src"], row["dst"]) for row in self.rows(phase, "write_bw") if row["status"] == "ok"}

    def analysis(self):
        return json.loads(self.offline("analyze", "--json"))

    def verdict(self):
        return Verdict(self.fabscope, self.path)


class Lab:
    def __init__(self, program, nodes=3, rails=2):
        self.program = Path(program)
        self.nodes = range(1, nodes + 1)
        self.rails = range(rails)
        self.environment = os.environ | {"FABSCOPE_LAB": f"fabscope-lab-{os.getpid()}-{nodes}"}
        self.folder = None
        self.runs = 0

    @staticmethod
    def why_not():
        """Why the lab cannot run here, or None."""
        result = subprocess.run([SCRIPT, "prepare"], capture_output=True, text=True, timeout=1200, check=False)
        return (result.stderr.strip() or "rdma-lab prepare failed") if result.returncode else None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="fabscope-lab-"))
        self.folder.chmod(0o777)
        try:
            shutil.copy(self.program, self.folder / "fabscope")
            self.script("up", len(self.nodes), len(self.rails), "rxe", self.folder, timeout=300)
            self.everywhere(self.install_command())
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.script("down")
        shutil.rmtree(self.folder, ignore_errors=True)

    def install_command(self):
        # A node's own memory is much faster than the shared folder.
        return f"cp {shlex.quote(str(self.folder))}/fabscope /run/fabscope"

    def start(self, *words):
        return subprocess.Popen(
            [SCRIPT, *map(str, words)],
            env=self.environment,
            cwd=self.folder,
            text=True,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def print_consoles(self):
        """A node whose kernel has frozen says why only there, and the logs go with the lab."""
        for log in sorted(Path("/run", self.environment["FABSCOPE_LAB"]).glob("node*.log")):
            print(f"== {log.name}", *log.read_text(errors="replace").splitlines()[-60:], sep="\n")

    def finish(self, process, timeout=120):
        try:
            return process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            process.kill()
            self.print_consoles()
            raise

    def checked(self, process, timeout=120):
        stdout, stderr = self.finish(process, timeout)
        if process.returncode:
            raise RuntimeError(f"{process.args} ended with {process.returncode}\n{stdout}{stderr}")
        return stdout

    def script(self, *words, timeout=120):
        return self.checked(self.start(*words), timeout)

    def on(self, node, command):
        return self.script("on", node, command)

    def everywhere(self, command):
        """Runs the command on all nodes at once, with $N as the node's number."""
        for process in [self.start("on", node, f"set -e; N={node}; {command}") for node in self.nodes]:
            self.checked(process)

    def wire(self, command):
        return self.script("wire", "sh", "-ec", command)

    def shape(self, node, rail, mbits):
        """Holds the link into a port to a rate."""
        self.wire(f"tc qdisc replace dev n{node}e{rail + 1} root tbf rate {mbits}mbit burst 32kb limit 16mb")

    def drop(self, *matches):
        """Has the switch drop the RoCE packets that any of these nftables expressions matches."""
        rules = "".join(f"udp dport 4791 {match} drop; " for match in matches)
        table = f"table bridge faults {{ chain lossy {{ type filter hook forward priority 0; {rules}}}; }}"
        self.wire(f"echo {shlex.quote(table)} | nft -f -")

    def black_out(self, ports, seconds):
        """Nothing passes these (node, rail) for a while, though their links stay up."""
        cut = [f"ip link set n{node}e{rail + 1} nomaster" for node, rail in ports]
        mend = [f"ip link set n{node}e{rail + 1} master br{rail + 1}" for node, rail in ports]
        self.wire("; ".join([*cut, f"sleep {seconds}", *mend]))

    def power_on(self, node):
        self.script("power_on", node, timeout=300)
        self.on(node, self.install_command())

    def reset(self, driver="rxe"):
        """Brings every cable, address and device back to how it booted."""
        ports = [(f"n{node}e{rail + 1}", f"br{rail + 1}") for node in self.nodes for rail in self.rails]
        self.wire(
            "nft flush ruleset; "
            + "; ".join(
                f"tc qdisc del dev {port} root 2>/dev/null || :; ip addr flush dev {port}; "
                f"ip link set {port} master {bridge} mtu 4200 up"
                for port, bridge in ports
            )
        )
        steps = []
        for rail in self.rails:
            name = f"eth{rail + 1}"
            steps += [f"addr flush dev {name}", f"link set {name} up", f"neigh flush dev {name}"]
            steps += [f"addr add 10.77.{rail + 1}.$N/24 dev {name}"]
        batch = " ".join(f'"{step}"' for step in steps)
        self.everywhere(
            'for device in /sys/class/infiniband/*; do rdma link del "${device##*/}"; done; '
            'for vlan in /sys/class/net/*.*; do [ ! -e "$vlan" ] || ip link del "${vlan##*/}"; done; '
            f"printf '%s\\n' {batch} | ip -batch -; "
            + "; ".join(f"rdma link add {driver}{rail} type {driver} netdev eth{rail + 1}" for rail in self.rails)
        )

    def mpirun(self, ranks_per_node=1, wrapper="", ordinary_user=False):
        """The launcher's words. `wrapper` is shell code that each rank runs first, with the command in "$@"."""
        hosts = ",".join(f"node{node}:{ranks_per_node}" for node in self.nodes)
        words = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", "-H", hosts]
        if ordinary_user:
            words[:2] = ["setpriv", "--reuid=1000", "--regid=1000", "--clear-groups", "env", "HOME=/home", "mpirun"]
        words += ["-x", "HWLOC_PLUGINS_PATH=/none"]
        for name, value in MCA.items():
            words += ["--mca", name, value]
        if wrapper:
            words += ["bash", "-c", f'{wrapper}; exec "$@"', "-"]
        return "HWLOC_PLUGINS_PATH=/none " + shlex.join(words)

    @staticmethod
    def exports():
        """The launcher's settings as variables, for scripts that start it themselves."""
        return " ".join(["HWLOC_PLUGINS_PATH=/none", *(f"OMPI_MCA_{name}={value}" for name, value in MCA.items())])

    def begin(self, command, *args, **launch):
        return self.start("on", 1, f"{self.mpirun(**launch)} /run/fabscope {command} {shlex.join(map(str, args))}")

    def new_path(self):
        self.runs += 1
        return self.folder / f"run{self.runs}.h5"

    def end(self, process, path, timeout=JOB_SECONDS):
        stdout, stderr = self.finish(process, timeout)
        print(stdout, stderr, sep="\n")  # pytest cuts an assertion's message short, and shows this whole
        return Run(process.returncode, stdout, stderr, path, self.program)

    def sweep(self, *args, path=None, timeout=JOB_SECONDS, **launch):
        path = path or self.new_path()
        return self.end(self.begin("sweep", "-o", path, *args, **launch), path, timeout)

    def sweep_until_measuring(self, *args, **launch):
        """Starts a sweep and returns its process and path once a first row is stored."""
        path = self.new_path()
        process = self.begin("sweep", "-o", path, *args, **launch)
        deadline = time.monotonic() + 120
        while not Run(0, "", "", path, self.program).rows():
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"the sweep stored no row: {self.end(process, path, 5)}")
            time.sleep(0.2)
        return process, path

    def run_perftests(self, program, pairs, *args):
        """Runs one of perftest's programs on all (server, client, rail) at once; returns the clients' outputs."""

        def words(rail):
            return f"timeout 120 {program} -d rxe{rail} -x 1 -p {18515 + rail} -F {shlex.join(map(str, args))}"

        def serve(rail):
            listens = f'[[ $(</proc/net/tcp) == *":{18515 + rail:04X} 00000000:0000 0A"* ]]'
            return f"{words(rail)} >&2 & until {listens} || ! kill -0 $!; do sleep 0.05; done; echo; wait $!"

        servers = [self.start("on", server, serve(rail)) for server, _, rail in pairs]
        clients = []
        for serving, (server, client, rail) in zip(servers, pairs, strict=True):
            serving.stdout.readline()
            clients.append(self.start("on", client, f"{words(rail)} node{server}"))
        return [self.checked(process) for process in clients + servers][: len(clients)]

    def perftest(self, program, server, client, rail, *args):
        """The numbers of perftest's result line."""
        (output,) = self.run_perftests(program, [(server, client, rail)], *args)
        return [float(word) for word in output.strip().splitlines()[-2].split()]

    def perftest_mbits(self, server, client, rail, messages):
        _, _, _, mebibytes, _ = self.perftest("ib_write_bw", server, client, rail, "-n", messages)
        return mebibytes * 2**20 * 8e-6
