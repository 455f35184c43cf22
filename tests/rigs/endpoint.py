"""Where a server is, and who is calling it."""

from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Endpoint:
    url: str
    access_key: str
    secret_key: str
    authority: Path | None = None
    """The certificate of the CA that signed the server's, for HTTPS."""

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def address(self) -> tuple[str, int]:
        host, port = self.host.rsplit(":", 1)
        return host, int(port)

    def with_key(self, access_key: str, secret_key: str) -> "Endpoint":
        return replace(self, access_key=access_key, secret_key=secret_key)
