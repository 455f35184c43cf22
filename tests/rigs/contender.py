"""One client of the fault harness, and the request that it sends for each operation."""

from .cluster import BUCKET, path_of
from .history import KEYS_IN_DIRECTORY, Operation
from .node import Node
from .signing import Head, sign
from .webhdfs import METHODS, PREFIX
from .wire import Connection, CutShort, Response

ROOT = f"/s3v/{BUCKET}"


def directory_of(group: int, key: int) -> str:
    return f"group-{group}/{key // KEYS_IN_DIRECTORY}"


def name_of(group: int, key: int) -> str:
    return f"{directory_of(group, key)}/{key % KEYS_IN_DIRECTORY}"


def within(snapshot: str) -> str:
    """What keys start with in a snapshot, or with no name in the live tree."""
    return snapshot and f".snapshot/{snapshot}/"


def request_for(node: Node, operation: Operation, snapshot: str) -> Head:
    """Through S3, where it has the operation. A read is of the snapshot, if one is named."""
    group, key, source = operation.group, operation.key, operation.source
    query, headers = {}, {"content-length": str(operation.size)}

    def filesystem(name: str, path: str, **parameters: str) -> Head:
        return sign(node.endpoint, METHODS[name], f"{PREFIX}{ROOT}/{path}", {"op": name, **parameters}, headers)

    match operation.kind:
        case "append":
            return filesystem("APPEND", name_of(group, key))
        case "rename-directory":
            destination = f"{ROOT}/{directory_of(group, key)}"
            return filesystem("RENAME", directory_of(group, source), destination=destination, renameoptions="NONE")
        case "delete-directory":
            return filesystem("DELETE", directory_of(group, key), recursive="true")
        case "snapshot":
            return filesystem("CREATESNAPSHOT", "", snapshotname=snapshot)
        case "list":
            prefix = f"{within(snapshot)}group-{group}/"
            return sign(node.endpoint, "GET", f"/{BUCKET}", {"list-type": 2, "prefix": prefix})
        case "rename":
            query["renameObject"] = ""
            headers["x-amz-rename-source"] = path_of(name_of(group, source))
    if operation.match:
        headers["if-match"] = f'"{operation.match}"'
    if operation.create:
        headers["if-none-match"] = "*"
    method = {"get": "GET", "delete": "DELETE"}.get(operation.kind, "PUT")
    return sign(node.endpoint, method, path_of(within(snapshot) + name_of(group, key)), query, headers)


class Contender:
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
