"""Every alert has a runbook, and every runbook has a test."""

import re
from pathlib import Path

import pytest
import yaml

from rigs.programs import REPOSITORY
from rigs.runbook import BEFORE, OVER, RUNBOOKS, is_shown

INDEX = (RUNBOOKS / "README.md").read_text()
PAGES = sorted(page for page in RUNBOOKS.glob("*.md") if page.name != "README.md")
RULES = yaml.safe_load((REPOSITORY / "conf/prometheus-alerts.yml").read_text())["groups"][0]["rules"]


def test_each_alert_and_its_runbook_name_each_other():
    linked = {(rule["alert"], REPOSITORY / rule["annotations"]["runbook"]) for rule in RULES}
    headers = [(line, page) for page in PAGES for line in re.findall(r"^Alerts?: .*", page.read_text(), re.MULTILINE)]
    rows = [(row, RUNBOOKS / name) for row, name in re.findall(r"^(\| `Ozonide.*)\((\S+)\) \|$", INDEX, re.MULTILINE)]
    for mentions in (headers, rows):
        assert {(alert, page) for line, page in mentions for alert in re.findall(r"Ozonide\w+", line)} == linked


def test_each_page_is_in_the_index_and_has_a_test():
    """The fixture `page` then sees to it that the test runs all of the page's commands."""
    sources = "".join(file.read_text() for file in Path(__file__).parent.glob("test_*.py"))
    tested = re.findall(r"^def test_(\w+)\(page\b", sources, re.MULTILINE)
    assert sorted(RUNBOOKS / f"{name.replace('_', '-')}.md" for name in tested) == PAGES
    assert [page.name for page in PAGES if f"({page.name})" not in INDEX] == []
    assert "```" not in INDEX


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_the_warning_comes_before_the_first_command(path):
    text = path.read_text()
    parts = ["## What it means", "## What is at risk", f"## {BEFORE}", "> **Warning:**", "```sh", f"## {OVER}"]
    assert sorted(parts, key=text.index) == parts


def test_output_may_differ_in_ids_sizes_and_times_but_in_nothing_else():
    shown = "Cluster: 9f2c41d07a3b6e58\n…\nTo repair: 12 containers, 9.4 GiB\no3_audit_failing 0\nerror: 503"
    printed = (
        "Cluster:  00000000000000ab\nLeader: node 2\nTo repair:  one container, 17 B\no3_audit_failing 0\nerror: 503"
    )
    assert is_shown(printed, shown)
    for right, wrong in [("failing 0", "failing 1"), ("503", "500"), ("repair", "mend"), ("503", "503\nand more")]:
        assert not is_shown(printed.replace(right, wrong), shown)
