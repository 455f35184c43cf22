"""Several nodes on loopback, and what an operator sees of them."""

import json
from collections.abc import Mapping
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

from .content import KIB, MIB, noise
from .endpoint import Endpoint
from .folders import container_bytes
from .network import Network, Port, Relay
from .node import Flags, Node
from .programs import O3, Cli, run
from .raw import RawClient
from .waiting import wait_until

BUCKET = "data"
SIZES = [100, 4 * KIB, 4 * KIB + 1, 200 * KIB, 2 * MIB + 100 * KIB]


def path_of(key: str, bucket: str = BUCKET) -> str:
    return f"/{bucket}/{key}"


def flags_for(scheme: str) -> list[str]:
    """`4+2` is a code, `3` is copies, and `none` the default."""
    return ["--copies" if scheme.isdigit() else "--ec", scheme]


def in_blocks(objects: Mapping[str, bytes]) -> list[bytes]:
    """The bodies that are too large to live in the namespace."""
    return [body for body in objects.values() if len(body) > 4 * KIB]


class Cluster:
    """`flags` go to every node. With `cuttable`, nodes call each other through `network`."""

    def __init__(self, home: Path, cleanup: ExitStack, flags: Flags, cuttable: bool) -> None:
        self._home, self._cleanup, self._flags, self._cuttable = home, cleanup, flags, cuttable
        self.nodes: list[Node] = []
        self.network = Network(lambda: {node.name: node.pid for node in self.nodes if node.running})
        self.objects: dict[str, bytes] = {}
        """By path, all that `fill` has stored."""

    def new_port(self) -> Port:
        return self._cleanup.enter_context(closing(Port()))

    def new_node(self, disks: int = 1, **flags: Any) -> Node:
        """Not yet started. It will join those made before it."""
        home = self._home / f"node-{len(self.nodes) + 1}"
        home.mkdir(parents=True)
        node = Node(home, self.new_port(), self.new_port(), disks)
        if self._cuttable:
            relay = self._cleanup.enter_context(closing(self.network.relay(node.name, node.cluster_port)))
            node.flags["advertise"] = relay.address
        self._cleanup.callback(node.close)
        node.flags |= {"join": [other.address for other in self.nodes]} | self._flags | flags
        self.nodes.append(node)
        return node

    def form(self, count: int = 0, disks: int = 1) -> "Cluster":
        """Makes more nodes, founds the cluster on the first of all, starts them, and makes the bucket."""
        for _ in range(count):
            self.new_node(disks)
        self.nodes[0].offline("init")
        self.start(*self.nodes)
        self.wait_until_healthy()
        self.gateways[0].request("PUT", f"/{BUCKET}").ok()
        return self

    def stand_alone(self, disks: int) -> "Cluster":
        """Starts one server with no cluster port, and makes the bucket."""
        self.new_node(disks, cluster_listen=None).start().request("PUT", f"/{BUCKET}").ok()
        self.wait_until_healthy()
        return self

    def convert(self, scheme: str, bucket: str = BUCKET) -> "Cluster":
        """Returns once all of the bucket's data has followed."""
        assert not self.cli.json("bucket", "update", f"/s3v/{bucket}", *flags_for(scheme), "--wait")["converting"]
        self.wait_until_healthy()
        return self

    def container_bytes(self) -> int:
        return sum(node.disk_bytes("containers") for node in self.nodes)

    def start(self, *nodes: Node) -> None:
        for node in nodes:
            node.launch()
        for node in nodes:
            node.wait_until_serving()

    def others(self, *nodes: Node) -> list[Node]:
        return [node for node in self.nodes if node not in nodes]

    def wipe(self, node: Node) -> None:
        """Its next start joins afresh."""
        node.wipe()
        node.flags["join"] = [other.address for other in self.others(node)]

    @property
    def gateways(self) -> list[Node]:
        return [node for node in self.nodes if node.is_gateway and node.running and not node.is_paused]

    def balancer(self) -> Endpoint:
        relay = self._cleanup.enter_context(closing(Relay([node.s3_port for node in self.gateways])))
        return replace(self.nodes[0].endpoint, url=f"http://{relay.address}")

    @property
    def cli(self) -> Cli:
        return self.gateways[0].cli

    def status(self) -> Any:
        return self.cli.json("admin", "status")

    def wait_until_healthy(self) -> Any:
        return self.cli.json("admin", "status", "--wait-healthy", "--timeout", "100s")

    def row(self, node: Node) -> Any:
        """What the status says of the newest member at this node's address."""
        return max((row for row in self.status()["nodes"] if row["address"] == node.address), key=lambda row: row["id"])

    def wait_until_down(self, node: Node) -> None:
        wait_until(lambda: self.find_leader() and not self.row(node)["up"], f"{node} is seen to be down")

    def _nodes_in(self, rows: list[Any]) -> list[Node]:
        return [node for node in self.nodes if any(row["address"] == node.address for row in rows)]

    def find_leader(self) -> Node | None:
        """None if the first gateway cannot say just now."""
        done = run(O3, "admin", "status", "--json", env=self.cli.env, check=False)
        if done.returncode != 0:
            return None
        status = json.loads(done.stdout)
        return self._nodes_in([row for row in status["nodes"] if row["id"] == status["leader"]])[0]

    def leader(self) -> Node:
        leader = self.find_leader()
        assert leader
        return leader

    def follower(self) -> Node:
        leader = self.leader()
        return next(node for node in self.voters() if node != leader)

    def voters(self) -> list[Node]:
        return self._nodes_in([row for row in self.status()["nodes"] if row["voter"]])

    def holders(self, objects: Mapping[str, bytes] | None = None) -> list[list[Node]]:
        """For each of these objects that is in blocks, by default of all, the running nodes whose disks have it."""
        bodies = in_blocks(objects or self.objects)
        while True:
            files = [node.files("containers") for node in self.nodes]
            held = {node: set(node.holding(bodies)) for node in self.nodes if node.running}
            # A copy that moved meanwhile may have been missed at both ends.
            if files == [node.files("containers") for node in self.nodes]:
                return [[node for node in held if body in held[node]] for body in bodies]

    def copies(self, objects: Mapping[str, bytes] | None = None) -> set[int]:
        return {len(nodes) for nodes in self.holders(objects)}

    def fsck(self) -> Any:
        done = run(O3, "admin", "fsck", "--json", env=self.cli.env, check=False)
        assert done.stdout, done.stderr
        report = json.loads(done.stdout)
        assert (done.returncode == 0) == report["clean"]
        return report

    def clean_fsck(self) -> Any:
        report = self.fsck()
        assert report["clean"], json.dumps(report)
        return report

    def fill(self, prefix: str, *through: Node, bucket: str = BUCKET) -> dict[str, bytes]:
        """Stores an object of each size through each of these nodes, by default all, and returns them by path."""
        stored = {}
        for node in through or self.gateways:
            for size in SIZES:
                path = path_of(f"{prefix}/{node}/{size}", bucket)
                stored[path] = noise(size, path)
                node.request("PUT", path, stored[path]).ok()
        self.objects |= stored
        return stored

    def verify(self, *through: Node) -> None:
        """Reads all `objects` through each of these nodes, by default all."""
        assert self.objects
        for node in through or self.gateways:
            with closing(RawClient(node.endpoint)) as client:
                wrong = [path for path, body in self.objects.items() if client.get(path).ok().body != body]
            assert not wrong, f"through {node}"

    def verify_at_full_strength(self, copies: int = 3) -> None:
        """Waits for repairs, then checks the cluster's claim of health against its disks."""
        self.wait_until_healthy()
        assert min(self.copies()) >= copies
        self.verify_when_healthy()

    def verify_when_healthy(self) -> None:
        self.wait_until_healthy()
        self.clean_fsck()
        self.verify()

    def empty_and_check_for_leaks(self) -> None:
        bucket = self.gateways[0].bucket(BUCKET)
        for key, node in zip(bucket.keys(), cycle(self.gateways)):
            node.request("DELETE", path_of(key)).ok()
        left: dict[str, int] = {}

        def nothing_is_left() -> bool:
            report = self.clean_fsck()
            left.update({name: report[name] for name in ("objects", "bytes", "dead_contents", "garbage_bytes")})
            # A filesystem may keep a block or two for the extents of a file that has had many.
            for disk in (disk for node in self.nodes for disk in node.disks):
                left[str(disk.relative_to(self._home))] = container_bytes(disk) // (64 * KIB) * 64 * KIB
            return not any(left.values())

        try:
            wait_until(nothing_is_left, "all space has returned", seconds=120, pause=1)
        finally:
            print(f"left after deleting everything: {left}")
