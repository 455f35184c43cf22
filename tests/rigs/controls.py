"""The calls that only an ephemeral server has."""

import json
from base64 import b64encode
from typing import Any

from .access import unsigned
from .endpoint import Endpoint
from .wire import Response


class Controls:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    def call(self, method: str, name: str, body: bytes = b"") -> Response:
        pair = b64encode(f"{self.endpoint.access_key}:{self.endpoint.secret_key}".encode()).decode()
        return unsigned(self.endpoint, method, f"/_o3/test/{name}", body, {"authorization": f"Basic {pair}"})

    def reset(self) -> None:
        self.call("POST", "reset").ok()

    def add(self, fault: str, **terms: object) -> Any:
        return json.loads(self.call("POST", "faults", json.dumps({"fault": fault, **terms}).encode()).ok().body)

    def faults(self) -> Any:
        return json.loads(self.call("GET", "faults").ok().body)["faults"]

    def hits(self) -> list[int]:
        return [rule["hits"] for rule in self.faults()]

    def clear(self) -> None:
        self.call("DELETE", "faults").ok()
