"""The dashboard, the alert rules and the manual, against what a server really serves."""

import re

import pytest

from rigs import sdk
from rigs.monitoring import Metrics
from rigs.programs import REPOSITORY, Cli


@pytest.mark.parametrize("name", ["grafana-dashboard.json", "prometheus-alerts.yml", "../docs/reference/metrics.md"])
def test_every_metric_that_is_named_is_served(new_server, certificate, name):
    server = new_server("--bucket", "data", "--audit-log", "audit.log", tls=certificate).start()
    Cli(server.endpoint)("bucket", "update", "/s3v/data", "--space-quota", "1GiB")
    with sdk.fails(404):
        server.bucket("data").get("missing")
    metrics = Metrics.of(server.endpoint)
    served = {name for name, _, _ in metrics.samples} | set(re.findall(r"# TYPE (\w+) histogram", metrics.text))
    text = (REPOSITORY / "conf" / name).read_text()
    named = set(re.findall(r"\b(?:o3|process)_\w+", text))
    assert named
    assert named <= served
    labels = {label for _, labels, _ in metrics.samples for label in labels} | {"job", "instance"}
    used = re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", text) + re.findall(r'(\w+)[=!]~?\\?"', text)
    used += [label for group in re.findall(r"by \((.*?)\)", text) for label in group.split(", ")]
    assert set(used) <= labels
    if name.endswith(".md"):
        assert {re.sub(r"_seconds_(sum|count|bucket)$", "_seconds", name) for name in served} <= named
