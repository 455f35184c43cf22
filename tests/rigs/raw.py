"""A signed S3 client that sends exactly what it is told, once."""

from collections.abc import Sequence
from typing import Any

from .endpoint import Endpoint
from .signing import Fields, Head, sign
from .wire import Connection, Response


class RawClient:
    """Keeps one connection, so it belongs to one thread."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._connection: Connection | None = None

    def sign(
        self, method: str, path: str, query: Fields | None = None, headers: Fields | None = None, **how: Any
    ) -> Head:
        return sign(self.endpoint, method, path, query, headers, **how)

    def request(
        self,
        method: str,
        path: str,
        query: Fields | None = None,
        headers: Fields | None = None,
        body: bytes = b"",
        **how: Any,
    ) -> Response:
        return self.send(self.sign(method, path, query, headers, **how), body)

    def get(self, path: str, query: Fields | None = None, headers: Fields | None = None) -> Response:
        return self.request("GET", path, query, headers)

    def put(self, path: str, body: bytes = b"", headers: Fields | None = None) -> Response:
        return self.request("PUT", path, None, headers, body)

    def delete(self, path: str) -> Response:
        return self.request("DELETE", path)

    def send(self, head: Head, body: bytes = b"") -> Response:
        if body or head.method in ("PUT", "POST"):
            head.headers.setdefault("content-length", str(len(body)))
        if self._connection and self._connection.has_news():
            self.close()
        self._connection = self._connection or Connection(self.endpoint)
        try:
            self._connection.send(bytes(head), body)
            response = self._connection.read_response(head.method)
        except OSError:
            self.close()
            raise
        if response.headers.get("connection") == "close":
            self.close()
        return response

    def begin(self, head: Head, *body: bytes) -> Connection:
        """Sends the start of a request on a connection of its own, and leaves the rest to the caller."""
        connection = Connection(self.endpoint)
        connection.send(bytes(head), *body)
        return connection

    def begin_put(self, path: str, length: int, headers: Fields | None = None) -> Connection:
        """Returns once the server is handling the request, and has asked for the body."""
        announced = {"content-length": length, "expect": "100-continue", **(headers or {})}
        connection = self.begin(self.sign("PUT", path, None, announced))
        assert connection.read_head().status == 100
        return connection

    def create_upload(self, path: str) -> str:
        return self.request("POST", path, {"uploads": ""}).ok().texts("UploadId")[0]

    def upload_part(self, path: str, upload: str, number: int, body: bytes) -> Response:
        return self.request("PUT", path, {"uploadId": upload, "partNumber": number}, body=body)

    def complete_upload(self, path: str, upload: str, etags: Sequence[str]) -> Response:
        parts = "".join(
            f"<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>" for number, etag in enumerate(etags, 1)
        )
        body = f"<CompleteMultipartUpload>{parts}</CompleteMultipartUpload>"
        return self.request("POST", path, {"uploadId": upload}, body=body.encode())

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None
