"""The filesystem API on a bare socket, signed or as a stock client sends it."""

import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlencode

from .endpoint import Endpoint
from .raw import RawClient
from .signing import Fields, Head
from .wire import Response

PREFIX = "/webhdfs/v1"
METHODS = dict.fromkeys(["DELETE", "DELETESNAPSHOT"], "DELETE")
METHODS |= dict.fromkeys(["APPEND", "TRUNCATE", "CONCAT", "WRITE", "ABANDON", "RECOVERLEASE"], "POST")
METHODS |= dict.fromkeys(["MKDIRS", "CREATE", "OPENWRITER", "RENAME", "SETXATTR", "REMOVEXATTR"], "PUT")
METHODS |= dict.fromkeys(["SETPERMISSION", "SETOWNER", "SETTIMES", "SETREPLICATION", "SETSNAPSHOTSCHEDULE"], "PUT")
METHODS |= dict.fromkeys(["ALLOWSNAPSHOT", "CREATESNAPSHOT", "RENAMESNAPSHOT", "RESTORESNAPSHOT"], "PUT")


class Refused(Exception):
    def __init__(self, response: Response) -> None:
        super().__init__(response)
        self.status = response.status
        self.remote = json.loads(response.body)["RemoteException"]
        self.code: str = self.remote["code"]


@contextmanager
def refused(code: str, status: int | None = None, exception: str | None = None) -> Iterator[None]:
    try:
        yield
    except Refused as error:
        found = error.code, error.status, error.remote["exception"]
        assert found == (code, status or found[1], exception or found[2]), f"wanted {code}, got {error}"
    else:
        raise AssertionError(f"wanted {code}, but the request succeeded")


def request_id(age_seconds: float = 0) -> str:
    return f"{int((time.time() - age_seconds) * 1000)}-{secrets.token_hex(8)}"


class Files:
    """Paths are relative to `root`, unless they start with a slash. It belongs to one thread.

    With a `token` it does not sign, and with the empty one it is anonymous. In a parameter's name, `_` is a dot.
    """

    def __init__(self, endpoint: Endpoint, root: str = "", token: str | None = None) -> None:
        self.endpoint, self.root, self.token = endpoint, root, token
        self.raw = RawClient(endpoint)

    def close(self) -> None:
        self.raw.close()

    def path(self, path: str = "") -> str:
        return path if path.startswith("/") else f"{self.root}/{path}".removesuffix("/")

    def head(self, operation: str, path: str = "", headers: Fields | None = None, **parameters: Any) -> Head:
        query = {"op": operation} | {name.replace("_", "."): str(value) for name, value in parameters.items()}
        head = self.raw.sign(METHODS.get(operation, "GET"), PREFIX + self.path(path), query, headers)
        if self.token is not None:
            query |= {"delegation": self.token} if self.token else {}
            head.target = f"{PREFIX}{quote(self.path(path))}?{urlencode(query)}"
            head.headers = {"host": self.endpoint.host} | {name: str(text) for name, text in (headers or {}).items()}
        return head

    def send(self, head: Head, body: bytes = b"") -> Response:
        response = self.raw.send(head, body)
        if response.status >= 400:
            raise Refused(response)
        return response

    def request(self, operation: str, path: str = "", body: bytes = b"", **parameters: Any) -> Response:
        return self.send(self.head(operation, path, **parameters), body)

    def __call__(self, operation: str, path: str = "", body: bytes = b"", **parameters: Any) -> Any:
        """The reply's JSON, if it has any."""
        return json.loads(self.request(operation, path, body, **parameters).body or "null")

    def create(self, path: str, body: bytes = b"", **parameters: Any) -> Any:
        return self("CREATE", path, body, **parameters)["FileStatus"]

    def read(self, path: str, **parameters: Any) -> bytes:
        return self.request("OPEN", path, **parameters).body

    def status(self, path: str = "") -> Any:
        return self("GETFILESTATUS", path)["FileStatus"]

    def statuses(self, path: str = "", **parameters: Any) -> Any:
        return self("LISTSTATUS", path, **parameters)["FileStatuses"]["FileStatus"]

    def names(self, path: str = "", **parameters: Any) -> list[str]:
        return names_of(self.statuses(path, **parameters))

    def pages(self, operation: str, path: str = "", **parameters: Any) -> Iterator[Any]:
        while True:
            listing = self(operation, path, **parameters)["DirectoryListing"]
            yield listing["partialListing"]["FileStatuses"]["FileStatus"]
            if not listing["remainingEntries"]:
                return
            parameters["cursor"] = listing["cursor"]

    def tree(self, path: str = "") -> list[str]:
        return [name for page in self.pages("LISTTREE", path) for name in names_of(page)]

    def rename(self, path: str, to: str, **parameters: Any) -> Any:
        reply = self("RENAME", path, destination=self.path(to), **parameters)
        return reply and reply["boolean"]

    def delete(self, path: str = "", **parameters: Any) -> Any:
        return self("DELETE", path, **parameters)["boolean"]

    def concat(self, path: str, *sources: str, **parameters: Any) -> None:
        self("CONCAT", path, sources=",".join(map(self.path, sources)), **parameters)

    def open_writer(self, path: str, **parameters: Any) -> "Writer":
        return Writer(self, path, self("OPENWRITER", path, **parameters)["Writer"])


def names_of(statuses: Any) -> list[str]:
    """A directory's has a slash at its end."""
    return [status["pathSuffix"] + "/" * (status["type"] == "DIRECTORY") for status in statuses]


class Writer:
    def __init__(self, files: Files, path: str, opened: Any) -> None:
        self.files, self.path, self.opened = files, path, opened
        self.id = opened["id"]
        self.length = opened["FileStatus"]["length"]

    def write_at(self, offset: int, body: bytes = b"", **parameters: Any) -> Any:
        return self.files("WRITE", self.path, body, writer=self.id, offset=offset, **parameters)

    def write(self, body: bytes = b"", **parameters: Any) -> Any:
        reply = self.write_at(self.length, body, **parameters)
        self.length = reply["length"]
        return reply

    def close(self, body: bytes = b"", **parameters: Any) -> Any:
        return self.write(body, close=True, **parameters)["FileStatus"]

    def abandon(self) -> None:
        self.files("ABANDON", self.path, writer=self.id)
