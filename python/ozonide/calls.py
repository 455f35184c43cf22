"""The calls under /_o3/test/, which only an ephemeral server answers."""

import base64
import json
import ssl
import urllib.request
from http.client import HTTPException
from typing import Any

from .errors import OzonideError

TIMEOUT_SECONDS = 300
"""A reset takes as long as its deletes and its seeds."""


class Calls:
    def __init__(self, endpoint: str, access_key: str, secret_key: str, ca_bundle: str | None) -> None:
        self._endpoint = endpoint
        key = base64.b64encode(f"{access_key}:{secret_key}".encode()).decode()
        self._headers = {"Authorization": f"Basic {key}", "Content-Type": "application/json"}
        # Unlike `urlopen`, this has no handler for the environment's proxies.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=ca_bundle)))

    def make(self, method: str, name: str, fields: dict[str, object] | None = None) -> Any:
        body = None if fields is None else json.dumps(fields).encode()
        request = urllib.request.Request(f"{self._endpoint}/_o3/test/{name}", body, self._headers, method=method)
        try:
            with self._opener.open(request, timeout=TIMEOUT_SECONDS) as reply:
                text = reply.read().decode()
        except (OSError, HTTPException) as error:
            raise OzonideError(f"the server at {self._endpoint} does not answer: {error}") from error
        if reply.status != 200:
            raise OzonideError(f"{method} {request.selector} got {reply.status}: {text}")
        return json.loads(text)
