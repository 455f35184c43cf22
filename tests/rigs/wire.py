"""HTTP/1.1 on a bare socket, for requests that no library would send and replies that it would hide."""

import select
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass
from xml.etree import ElementTree

from .endpoint import Endpoint


class CutShort(ConnectionError):
    """The connection ended in the middle of a reply."""

    def __init__(self, received: bytes = b"") -> None:
        super().__init__(f"the connection ended after {len(received)} bytes")
        self.received = received


@dataclass(repr=False)
class Response:
    status: int
    fields: list[tuple[str, str]]
    """The headers as they were spelt."""
    body: bytes = b""

    def __repr__(self) -> str:
        return f"<{self.status} {self.body[:500]!r}>"

    @property
    def headers(self) -> dict[str, str]:
        return {name.lower(): value for name, value in self.fields}

    @property
    def xml(self) -> ElementTree.Element:
        """The body, with namespaces taken off its tags."""
        root = ElementTree.fromstring(self.body)
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root

    def texts(self, path: str) -> list[str]:
        return [element.text or "" for element in self.xml.iterfind(path)]

    @property
    def error(self) -> tuple[int, str | None]:
        return self.status, self.xml.findtext("Code") if self.status >= 400 and self.body else None

    def ok(self) -> "Response":
        assert 200 <= self.status < 300, self
        return self


class Connection:
    def __init__(self, endpoint: Endpoint, timeout: float = 120) -> None:
        self.socket = socket.create_connection(endpoint.address, timeout)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if endpoint.authority:
            context = ssl.create_default_context(cafile=endpoint.authority)
            self.socket = context.wrap_socket(self.socket, server_hostname=endpoint.address[0])
        self._reader = self.socket.makefile("rb")

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._reader.close()
        self.socket.close()

    def send(self, *pieces: bytes) -> None:
        """A server may refuse a request and hang up before it has all been sent; its reply is still to be read."""
        with suppress(BrokenPipeError, ConnectionResetError):
            for piece in pieces:
                self.socket.sendall(piece)

    def finish_sending(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)

    def has_news(self) -> bool:
        """Whether the server has sent something, or hung up."""
        return bool(select.select([self.socket], [], [], 0)[0])

    def read(self, size: int) -> bytes:
        pieces = []
        with suppress(ConnectionResetError):
            while size and (piece := self._reader.read1(min(size, 1 << 20))):
                pieces.append(piece)
                size -= len(piece)
        if size:
            raise CutShort(b"".join(pieces))
        return b"".join(pieces)

    def read_until_closed(self) -> bytes:
        with suppress(ConnectionResetError):
            return self._reader.read()
        return b""

    def read_head(self) -> Response:
        status = int(self._read_line().split()[1])
        fields = [line.split(":", 1) for line in iter(self._read_line, "")]
        return Response(status, [(name, value.strip()) for name, value in fields])

    def read_response(self, method: str = "GET") -> Response:
        response = self.read_head()
        if method == "HEAD" or response.status in (100, 204, 304):
            return response
        if response.headers.get("transfer-encoding") != "chunked":
            response.body = self.read(int(response.headers["content-length"]))
            return response
        while True:
            size = int(self._read_line(), 16)
            response.body += self.read(size + 2)[:size]
            if size == 0:
                return response

    def _read_line(self) -> str:
        line = self._reader.readline()
        if not line.endswith(b"\r\n"):
            raise CutShort()
        return line[:-2].decode(errors="replace")
