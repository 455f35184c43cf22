"""WebHDFS on one open connection, so that no time goes to starting a process."""

import json
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlencode

from processes import RunError


class WebHdfs:
    """Paths are below `root`."""

    def __init__(self, address: str, token: str, root: str) -> None:
        self._connection, self._token, self._root = HTTPConnection(address), token, root

    def close(self) -> None:
        """The next call opens another connection, as it must once the server has closed an idle one."""
        self._connection.close()

    def call(self, method: str, operation: str, path: str, body: bytes | None = None, **parameters: str) -> Any:
        query = urlencode({"op": operation, "delegation": self._token, **parameters})
        self._connection.request(method, f"/webhdfs/v1{self._root}/{path}?{query}", body)
        reply = self._connection.getresponse()
        text = reply.read()
        if reply.status >= 300 or text == b'{"boolean":false}':
            raise RunError(f"{operation} of {path} answered {reply.status} {text!r}")
        return json.loads(text or "null")

    def write(self, path: str, body: bytes) -> None:
        self.call("PUT", "CREATE", path, body, overwrite="true", data="true")

    def rename(self, path: str, to: str) -> None:
        self.call("PUT", "RENAME", path, destination=f"{self._root}/{to}")

    def delete(self, path: str) -> None:
        self.call("DELETE", "DELETE", path, recursive="true")

    def names(self, path: str) -> list[str]:
        """The first page of them."""
        page = self.call("GET", "LISTSTATUS_BATCH", path)["DirectoryListing"]["partialListing"]
        return [status["pathSuffix"] for status in page["FileStatuses"]["FileStatus"]]
