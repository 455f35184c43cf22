"""Clients that contend for a few keys through every node, verify each byte they read, and record a history."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, cycle
from threading import Event, Lock

from .contender import ROOT, Contender, name_of, request_for, within
from .content import KIB, MIB, etag, noise
from .history import KEYS_IN_DIRECTORY, KEYS_IN_GROUP, Operation
from .node import Node
from .webhdfs import Files, Refused
from .wire import Response

CLIENTS_PER_NODE = 3
TIMEOUT_SECONDS = 5
OPEN_GROUPS = 2
# The checker's work can double with each change of unknown outcome, so a group takes only a few.
MAX_UNKNOWN, MAX_OPERATIONS = 4, 200
MIN_SIZE = 16
SIZES = {(MIN_SIZE, 4 * KIB): 50, (4 * KIB + 1, 200 * KIB): 44, (2 * MIB + 1, 5 * MIB): 6}
MIX = {"get": 30, "list": 8, "put": 20, "swap": 12, "create": 10, "delete": 8, "rename": 8, "rename-create": 4}
MIX |= {"append": 12, "rename-directory": 10, "delete-directory": 5, "snapshot": 1}
OUTCOMES = {(200, None): "done", (204, None): "done", (404, "NoSuchKey"): "missing"}
OUTCOMES |= {(412, "PreconditionFailed"): "refused", (503, "ServiceUnavailable"): "unknown"}
OUTCOMES |= {(404, "NotFound"): "missing", (403, "AlreadyExists"): "refused", (503, "Unavailable"): "unknown"}


@dataclass
class Group:
    number: int
    operations: int = 0
    unknown: int = 0
    likely: dict[int, str] = field(default_factory=dict)
    """Each key's last known value, so that If-Match often holds."""


@dataclass
class Snapshot:
    name: str
    group: Group
    taking: Operation
    seen: dict[tuple[str, int], list[str]] = field(default_factory=dict)
    """What the first read of each kind and key found in it."""


class Workload:
    def __init__(self, nodes: Sequence[Node], seed: int, per_second: float) -> None:
        self._nodes, self._seed = list(nodes), seed
        self._pause = CLIENTS_PER_NODE * len(nodes) / per_second
        self._lock, self._serials = Lock(), count()
        self._groups = [Group(number) for number in range(OPEN_GROUPS)]
        self._open = list(self._groups)
        self._recipes: dict[str, tuple[int, int]] = {}
        self._values: dict[bytes, str] = {}
        """By the first bytes of their bodies, so that an appended object can be taken apart."""
        self._snapshots: list[Snapshot] = []
        self.history: list[Operation] = []
        self.tally: Counter[tuple[str, str]] = Counter()
        self.verified_bytes = 0
        self.wrongs: list[str] = []
        """Wrong bytes, and replies that no fault excuses."""

    @contextmanager
    def running(self) -> Iterator[None]:
        stop, clients = Event(), list(enumerate(self._nodes * CLIENTS_PER_NODE))
        with ThreadPoolExecutor(len(clients)) as pool:
            work = [pool.submit(self._work, number, node, stop) for number, node in clients]
            try:
                yield
            finally:
                stop.set()
        for task in work:
            task.result()

    def play(self, *steps: tuple[str, int]) -> list[Operation]:
        """Performs operations, each a kind and a key, in turn through the nodes, on a group of their own."""
        group, chance, first = Group(len(self._groups)), random.Random(self._seed), len(self.history)
        self._groups.append(group)
        for (kind, key), node in zip(steps, cycle(self._nodes)):
            with closing(Contender(0, node, timeout=60)) as client:
                self._perform(client, group, self._invent(kind, group, key, 0, chance))
        return self.history[first:]

    def read_everything_back(self) -> None:
        """Adds reads of every key through every node, which the checker holds against the acknowledged writes."""
        for number, node in enumerate(self._nodes):
            with closing(Contender(number, node, timeout=60)) as client:
                readers = [partial(self._perform, client, group) for group in self._groups]
                for reader in readers + [partial(self._read_snapshot, client, it) for it in self._snapshots]:
                    for read in [Operation("list"), *(Operation("get", key) for key in range(KEYS_IN_GROUP))]:
                        reader(read)
                        assert read.outcome != "unknown", f"{read} failed in a healthy cluster"

    def delete_snapshots(self) -> None:
        with closing(Files(self._nodes[0].endpoint, ROOT)) as files:
            for snapshot in files("LISTSNAPSHOTS")["Snapshots"]:
                files("DELETESNAPSHOT", snapshotname=snapshot["name"])

    def summary(self) -> str:
        outcomes = ["done", "missing", "refused", "unknown", "not sent"]
        rows = [["", *outcomes]]
        for label in sorted({label for label, _ in self.tally}):
            rows.append([label, *(str(self.tally[label, outcome]) for outcome in outcomes)])
        table = [row[0].ljust(22) + "".join(cell.rjust(10) for cell in row[1:]) for row in rows]
        totals = f"{len(self.history)} operations in the history, on {len(self._groups)} groups of keys"
        return "\n".join([*table, f"{totals}; {self.verified_bytes // MIB} MiB read and verified"])

    def _work(self, number: int, node: Node, stop: Event) -> None:
        chance, failing = random.Random(f"{self._seed} {number}"), False
        with closing(Contender(number, node, TIMEOUT_SECONDS)) as client:
            while not stop.is_set():
                # Operations start on a shared beat, so that they overlap even at a low rate.
                stop.wait(self._pause - time.monotonic() % self._pause)
                # Where requests fail, most are reads: they would show a stale node, and cost the checker nothing.
                kind = "get" if failing and chance.random() < 0.9 else chance.choices(list(MIX), list(MIX.values()))[0]
                group = self._choose_group(chance, revisit=kind == "get" and chance.random() < 0.1)
                key, source = chance.sample(range(KEYS_IN_GROUP), 2)
                operation = self._invent(kind, group, key, source, chance)
                self._perform(client, group, operation)
                failing = operation.outcome == "unknown"

    def _choose_group(self, chance: random.Random, revisit: bool) -> Group:
        with self._lock:
            for place, group in enumerate(self._open):
                if group.operations >= MAX_OPERATIONS or group.unknown >= MAX_UNKNOWN:
                    self._groups.append(Group(len(self._groups)))
                    self._open[place] = self._groups[-1]
            groups = self._groups if revisit else self._open
            return groups[int(chance.random() * len(groups))]

    def _invent(self, kind: str, group: Group, key: int, source: int, chance: random.Random) -> Operation:
        if kind == "rename-directory":
            return Operation(kind, key, (key + KEYS_IN_DIRECTORY) % KEYS_IN_GROUP)
        if kind.startswith("rename"):
            return Operation("rename", key, source, create=kind == "rename-create")
        if kind not in ("put", "swap", "create", "append"):
            return Operation(kind, key)
        size = chance.randint(*chance.choices(list(SIZES), list(SIZES.values()))[0])
        recipe = size, next(self._serials)
        body = noise(*recipe)
        value = etag(body).strip('"')
        self._recipes[value], self._values[body[:MIN_SIZE]] = recipe, value
        if kind == "append":
            return Operation(kind, key, value=value, size=size)
        match = group.likely.get(key, "0" * 32) if kind == "swap" else ""
        return Operation("put", key, value=value, size=size, match=match, create=kind == "create")

    def _perform(self, client: Contender, group: Group, operation: Operation) -> None:
        name = f"taken-{next(self._serials)}" if operation.kind == "snapshot" else ""
        was_sent = self._send(client, group, operation, name)
        if name and operation.outcome == "done":
            snapshot = Snapshot(name, group, operation)
            self._snapshots.append(snapshot)
            self._read_snapshot(client, snapshot, Operation("list"))
        with self._lock:
            self.tally[operation.label, operation.outcome if was_sent else "not sent"] += 1
            if not was_sent or name or (operation.outcome == "unknown" and operation.is_read):
                return
            self.history.append(operation)
            group.operations += 1
            group.unknown += operation.outcome == "unknown"
            if operation.outcome == "done" and operation.kind in ("put", "get"):
                group.likely[operation.key] = (operation.value or operation.seen[0]).partition("+")[0]

    def _read_snapshot(self, client: Contender, snapshot: Snapshot, read: Operation) -> None:
        """To the checker, this is a read of the live tree while the snapshot was being taken."""
        self._send(client, snapshot.group, read, snapshot.name)
        if read.outcome == "unknown":
            return
        if (read.kind, read.key) not in snapshot.seen:
            snapshot.seen[read.kind, read.key] = read.seen
            self.history.append(replace(read, began=snapshot.taking.began, ended=snapshot.taking.ended))
        elif snapshot.seen[read.kind, read.key] != read.seen:
            self.wrongs.append(f"the snapshot {snapshot.name} has changed: {read}")

    def _send(self, client: Contender, group: Group, operation: Operation, snapshot: str) -> bool:
        operation.group, operation.client, operation.node = group.number, client.number, client.node.name
        if not client.connect():
            return False
        head = request_for(client.node, operation, snapshot)
        body = noise(*self._recipes[operation.value]) if operation.value else b""
        operation.began = time.monotonic_ns()
        reply, whole = client.exchange(head, body)
        operation.ended = time.monotonic_ns()
        if reply and operation.kind == "get" and reply.status == 200:
            self._interpret_bytes(operation, reply, whole)
        elif reply and whole:
            self._interpret(operation, reply, snapshot)
        return True

    def _interpret(self, operation: Operation, reply: Response, snapshot: str) -> None:
        is_json = reply.headers.get("content-type") == "application/json"
        error = (reply.status, Refused(reply).code) if is_json and reply.status >= 400 else reply.error
        if error not in OUTCOMES:
            self.wrongs.append(f"{reply}: {operation}")
            return
        operation.outcome = "missing" if reply.body == b'{"boolean":false}' else OUTCOMES[error]
        if operation.kind == "list" and operation.outcome == "done":
            columns = (reply.texts(f"Contents/{name}") for name in ("Key", "ETag", "Size"))
            listed = {
                key.removeprefix(within(snapshot)): f"{size} bytes" if "-" in tag else tag.strip('"')
                for key, tag, size in zip(*columns, strict=True)
            }
            # Deleting the group's last directory leaves this.
            listed.pop(f"group-{operation.group}/", None)
            operation.seen = [listed.pop(name_of(operation.group, key), "") for key in range(KEYS_IN_GROUP)]
            self.wrongs.extend(f"{key} was never written: {operation}" for key in listed)

    def _interpret_bytes(self, operation: Operation, reply: Response, whole: bool) -> None:
        """Even a reply that is cut short must have the right bytes as far as it goes, and its ETag may name a value."""
        tag, rest, values = reply.headers["etag"].strip('"'), reply.body, list[str]()
        was_appended = "-" in tag
        while len(rest) >= MIN_SIZE or (whole and rest):
            values.append(self._values.get(rest[:MIN_SIZE], ""))
            body = noise(*self._recipes[values[-1]]) if values[-1] else b""
            if not body or rest[: len(body)] != body[: None if whole else len(rest)]:
                values.append("")
                break
            rest = rest[len(body) :]
        if was_appended:
            fits_etag = len(values) > 1 or not whole
        else:
            fits_etag = values == [tag] if whole or values else tag in self._recipes
        if "" in values or not fits_etag:
            self.wrongs.append(f"wrong bytes: {operation}")
        if whole or not was_appended:
            operation.outcome, operation.seen = "done", ["+".join(values) if was_appended else tag]
        with self._lock:
            self.verified_bytes += len(reply.body)
            self.tally["get, cut short", "done"] += not whole
