"""An HTTP server on loopback that takes events, or fails to."""

import json
import ssl
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import Any
from urllib.parse import unquote_plus

from .server import Certificate
from .waiting import wait_until


class Webhook:
    """Answers with `status` and `headers`, once `awake` is set."""

    def __init__(self, tls: Certificate | None = None) -> None:
        self.status = 200
        self.headers: dict[str, str] = {}
        self.awake = Event()
        self.awake.set()
        self.requests: list[Any] = []
        """The headers of each request, whatever became of it."""
        self.records: list[Any] = []
        """Those that it has acknowledged."""
        webhook = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def do_POST(self) -> None:
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                webhook.requests.append(self.headers)
                webhook.awake.wait()
                status = webhook.status
                if status < 300:
                    webhook.records += body["Records"]
                self.send_response(status)
                for name, value in {"content-length": "0", **webhook.headers}.items():
                    self.send_header(name, value)
                self.end_headers()

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.chain, tls.key)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}/events"
        Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def keys(self) -> list[str]:
        return [unquote_plus(record["s3"]["object"]["key"]) for record in self.records]

    def wait_for(self, key: str) -> None:
        wait_until(lambda: key in self.keys, f"an event for {key} arrives", pause=0.02)

    def close(self) -> None:
        self.awake.set()
        self._server.shutdown()
        self._server.server_close()
