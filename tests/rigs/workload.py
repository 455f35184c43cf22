"""Clients that contend for a few keys through every node, verify each byte they read, and record a history."""

import random
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from itertools import count
from threading import Event, Lock

from .cluster import BUCKET, path_of
from .content import KIB, MIB, etag, noise
from .history import KEYS_IN_GROUP, Operation
from .node import Node
from .signing import Head, sign
from .wire import Connection, CutShort, Response

CLIENTS_PER_NODE = 3
TIMEOUT_SECONDS = 5
OPEN_GROUPS = 2
# The checker's work can double with each change of unknown outcome, so a group takes only a few.
MAX_UNKNOWN, MAX_OPERATIONS = 4, 200
SIZES = {(16, 4 * KIB): 50, (4 * KIB + 1, 200 * KIB): 44, (2 * MIB + 1, 5 * MIB): 6}
MIX = {"get": 30, "list": 8, "put": 20, "swap": 12, "create": 10, "delete": 8, "rename": 8, "rename-create": 4}
OUTCOMES = {(200, None): "done", (204, None): "done", (404, "NoSuchKey"): "missing"}
OUTCOMES |= {(412, "PreconditionFailed"): "refused", (503, "ServiceUnavailable"): "unknown"}


@dataclass
class Group:
    number: int
    operations: int = 0
    unknown: int = 0
    likely: dict[int, str] = field(default_factory=dict)
    """Each key's last known value, so that If-Match often holds."""


class Workload:
    def __init__(self, nodes: Sequence[Node], seed: int, per_second: float) -> None:
        self._nodes, self._seed = list(nodes), seed
        self._pause = CLIENTS_PER_NODE * len(nodes) / per_second
        self._lock, self._serials = Lock(), count()
        self._groups = [Group(number) for number in range(OPEN_GROUPS)]
        self._open = list(self._groups)
        self._recipes: dict[str, tuple[int, int]] = {}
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

    def read_everything_back(self) -> None:
        """Adds reads of every key through every node, which the checker holds against the acknowledged writes."""
        for number, node in enumerate(self._nodes):
            with closing(_Client(number, node, timeout=60)) as client:
                for group in self._groups:
                    for read in [Operation("list"), *(Operation("get", key) for key in range(KEYS_IN_GROUP))]:
                        self._perform(client, group, read, b"")
                        assert read.outcome != "unknown", f"{read} failed in a healthy cluster"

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
        with closing(_Client(number, node, TIMEOUT_SECONDS)) as client:
            while not stop.is_set():
                # Operations start on a shared beat, so that they overlap even at a low rate.
                stop.wait(self._pause - time.monotonic() % self._pause)
                # Where requests fail, most are reads: they would show a stale node, and cost the checker nothing.
                kind = "get" if failing and chance.random() < 0.9 else chance.choices(list(MIX), list(MIX.values()))[0]
                group = self._choose_group(chance, revisit=kind == "get" and chance.random() < 0.1)
                operation, body = self._invent(kind, group, chance)
                self._perform(client, group, operation, body)
                failing = operation.outcome == "unknown"

    def _choose_group(self, chance: random.Random, revisit: bool) -> Group:
        with self._lock:
            for place, group in enumerate(self._open):
                if group.operations >= MAX_OPERATIONS or group.unknown >= MAX_UNKNOWN:
                    self._groups.append(Group(len(self._groups)))
                    self._open[place] = self._groups[-1]
            groups = self._groups if revisit else self._open
            return groups[int(chance.random() * len(groups))]

    def _invent(self, kind: str, group: Group, chance: random.Random) -> tuple[Operation, bytes]:
        key, source = chance.sample(range(KEYS_IN_GROUP), 2)
        if kind.startswith("rename"):
            return Operation("rename", key, source, create=kind == "rename-create"), b""
        if kind in ("get", "list", "delete"):
            return Operation(kind, key), b""
        recipe = chance.randint(*chance.choices(list(SIZES), list(SIZES.values()))[0]), next(self._serials)
        body = noise(*recipe)
        value = etag(body).strip('"')
        self._recipes[value] = recipe
        match = group.likely.get(key, "0" * 32) if kind == "swap" else ""
        return Operation("put", key, value=value, match=match, create=kind == "create"), body

    def _perform(self, client: "_Client", group: Group, operation: Operation, body: bytes) -> None:
        operation.group, operation.client, operation.node = group.number, client.number, client.node.name
        if not client.connect():
            with self._lock:
                self.tally[operation.label, "not sent"] += 1
            return
        head = _request(client.node, operation, body)
        operation.began = time.monotonic_ns()
        reply, whole = client.exchange(head, body)
        operation.ended = time.monotonic_ns()
        if reply:
            self._interpret(operation, reply, whole)
        with self._lock:
            self.tally[operation.label, operation.outcome] += 1
            if operation.outcome == "unknown" and operation.is_read:
                return
            self.history.append(operation)
            group.operations += 1
            group.unknown += operation.outcome == "unknown"
            if operation.outcome == "done" and operation.kind in ("put", "get"):
                group.likely[operation.key] = operation.value or operation.seen[0]

    def _interpret(self, operation: Operation, reply: Response, whole: bool) -> None:
        if operation.kind == "get" and reply.status == 200:
            # Even a reply that is cut short has named a value, and must have the right bytes as far as it goes.
            operation.outcome, operation.seen = "done", [reply.headers["etag"].strip('"')]
            recipe = self._recipes.get(operation.seen[0])
            if not recipe or reply.body != noise(*recipe)[: None if whole else len(reply.body)]:
                self.wrongs.append(f"wrong bytes: {operation}")
            with self._lock:
                self.verified_bytes += len(reply.body)
                self.tally["get, cut short", "done"] += not whole
        elif whole and reply.error not in OUTCOMES:
            self.wrongs.append(f"{reply}: {operation}")
        elif whole:
            operation.outcome = OUTCOMES[reply.error]
            if operation.kind == "list" and operation.outcome == "done":
                listed = dict(zip(reply.texts("Contents/Key"), reply.texts("Contents/ETag"), strict=True))
                operation.seen = [listed.pop(_key(operation.group, key), "").strip('"') for key in range(KEYS_IN_GROUP)]
                self.wrongs.extend(f"{key} was never written: {operation}" for key in listed)


def _key(group: int, key: int) -> str:
    """Each in a directory of its own, so that directories come and go too."""
    return f"group-{group}/{key}/object"


def _request(node: Node, operation: Operation, body: bytes) -> Head:
    if operation.kind == "list":
        return sign(node.endpoint, "GET", f"/{BUCKET}", {"list-type": 2, "prefix": f"group-{operation.group}/"})
    query, headers = {}, {"content-length": str(len(body))}
    if operation.match:
        headers["if-match"] = f'"{operation.match}"'
    if operation.create:
        headers["if-none-match"] = "*"
    if operation.kind == "rename":
        query["renameObject"] = ""
        headers["x-amz-rename-source"] = path_of(_key(operation.group, operation.source))
    method = {"get": "GET", "delete": "DELETE"}.get(operation.kind, "PUT")
    return sign(node.endpoint, method, path_of(_key(operation.group, operation.key)), query, headers)


class _Client:
    """Tells a request that was never sent from one that was not answered, and keeps a reply that was cut short."""

    def __init__(self, number: int, node: Node, timeout: float) -> None:
        self.number, self.node, self._timeout = number, node, timeout
        self._connection: Connection | None = None

    def connect(self) -> bool:
        if self._connection and self._connection.has_news():
            self.close()
        try:
            self._connection = self._connection or Connection(self.node.endpoint, self._timeout)
        except OSError:
            return False
        return True

    def exchange(self, head: Head, body: bytes) -> tuple[Response | None, bool]:
        """The reply if its head came, and whether all of it did."""
        assert self._connection
        reply, whole = None, False
        try:
            self._connection.send(bytes(head), body)
            reply = self._connection.read_head()
            reply.body = self._connection.read(0 if reply.status == 204 else int(reply.headers["content-length"]))
            whole = True
        except OSError as error:
            if reply and isinstance(error, CutShort):
                reply.body = error.received
        if not (reply and whole) or reply.headers.get("connection") == "close":
            self.close()
        return reply, whole

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
