"""A Ray cluster on this machine, in namespaces from which nothing outside can be reached.

Ray probes outside addresses on its own. Each node has a network namespace, with only a veth link to
the other, and a folder for temporary files. They share a namespace of processes, which takes them
all with it when it ends.
"""

import contextlib
import secrets
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

HOSTS = ("10.99.0.1", "10.99.0.2")
ADDRESS = f"{HOSTS[0]}:6379"
_SECOND_NETWORK = "/run/netns/second"

_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
_WIRING = f"""
mount -t tmpfs none /run
ip netns add second
ip link add first type veth peer name second netns second
ip address add {HOSTS[0]}/30 dev first
ip -netns second address add {HOSTS[1]}/30 dev second
for link in lo first; do ip link set $link up; done
for link in lo second; do ip -netns second link set $link up; done
echo ready
read -r || true
"""


@dataclass(frozen=True)
class Cluster:
    holder: int  # the process that is in the head node's namespaces
    folder: Path
    environment: Mapping[str, str]

    def command(self, *words: str | Path, node: int = 0) -> list[str]:
        """The command line that runs `words` on a node."""
        enter = ["nsenter", f"--target={self.holder}", "--user", "--preserve-credentials"]
        enter += ["--net", "--mount", f"--pid=/proc/{self.holder}/ns/pid_for_children"]
        enter += [f"--wd={Path.cwd()}", *(["nsenter", f"--net={_SECOND_NETWORK}"] * node)]
        settings = {
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_TOKEN_PATH": self.folder / "token",
            "HF_HUB_OFFLINE": "1",
            "TMPDIR": self.folder / str(node),
            **self.environment,
        }
        return [*enter, "env", *(f"{k}={x}" for k, x in settings.items()), *map(str, words)]


def _start_node(cluster: Cluster, node: int, cpus: int) -> None:
    (cluster.folder / str(node)).mkdir()
    head = ["--head", "--include-dashboard=false", "--disable-usage-stats"]
    ray_start = cluster.command(
        *(sys.executable, "-m", "ray.scripts.scripts", "start", f"--num-cpus={cpus}"),
        *(f"--node-ip-address={HOSTS[node]}", "--object-store-memory=500000000"),
        *(head if node == 0 else [f"--address={ADDRESS}"]),
        node=node,
    )
    subprocess.run(ray_start, check=True, stdout=subprocess.DEVNULL)


@contextlib.contextmanager
def start(cpus: Sequence[int], environment: Mapping[str, str]) -> Iterator[Cluster]:
    """Starts a node for each of one or two numbers of CPUs. Models must be downloaded before."""
    line = [*_UNSHARE, "bash", "-ec", _WIRING]
    with (
        TemporaryDirectory() as folder,  # a short path, since Ray's sockets are in it
        subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
    ):
        if holder.stdout is None or holder.stdout.readline() != b"ready\n":
            raise RuntimeError("the namespaces could not be made")
        cluster = Cluster(holder.pid, Path(folder), environment)
        (cluster.folder / "token").write_text(secrets.token_hex())
        for node, count in enumerate(cpus):
            _start_node(cluster, node, count)
        yield cluster
