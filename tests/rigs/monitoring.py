"""Reads a server's metrics and its audit log."""

import json
import re
from pathlib import Path
from typing import Any

from .access import unsigned
from .endpoint import Endpoint
from .raw import RawClient
from .waiting import wait_until
from .wire import Response

METRICS = "/_o3/metrics"
SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')


class Metrics:
    def __init__(self, response: Response) -> None:
        self.text = response.ok().body.decode()
        self.samples: list[tuple[str, dict[str, str], float]] = []
        for line in self.text.splitlines():
            if not line.startswith("#"):
                sample = SAMPLE.fullmatch(line)
                assert sample, line
                self.samples.append((sample[1], dict(LABEL.findall(sample[2] or "")), float(sample[3])))

    @classmethod
    def of(cls, endpoint: Endpoint) -> "Metrics":
        client = RawClient(endpoint)
        with client.begin(client.sign("GET", METRICS)) as connection:
            return cls(connection.read_response())

    def values(self, name: str, **labels: object) -> list[float]:
        wanted = {(label, str(value)) for label, value in labels.items()}
        return [value for found, own, value in self.samples if found == name and wanted <= own.items()]

    def sum(self, name: str, **labels: object) -> float:
        """There has to be such a series."""
        values = self.values(name, **labels)
        assert values, f"no {name} with {labels}"
        return sum(values)


def scrape_with(endpoint: Endpoint, token: str) -> Response:
    return unsigned(endpoint, "GET", METRICS, headers={"authorization": f"Bearer {token}"})


class AuditLog:
    def __init__(self, path: Path) -> None:
        self.path = path

    def lines(self) -> list[Any]:
        """The whole ones."""
        data = self.path.read_bytes() if self.path.exists() else b""
        return [json.loads(line) for line in data[: data.rfind(b"\n") + 1].decode().splitlines()]

    def find(self, **fields: object) -> Any:
        """Waits for a line with these fields, of which there has to be just one."""

        def found() -> list[Any]:
            return [line for line in self.lines() if all(line.get(name) == fields[name] for name in fields)]

        wait_until(found, f"the audit log has {fields}", seconds=30, pause=0.02)
        [line] = found()
        return line

    def of(self, response: Response) -> Any:
        return self.find(request=response.headers["x-amz-request-id"])
