"""Runs the commands in docs/guides/tools.md, and checks what they leave behind."""

import re
import shutil
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.resources import files
from pathlib import Path
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

from rigs import sdk
from rigs.content import KIB, MIB, etag, noise, tree_digests
from rigs.programs import REPOSITORY, aws_variables, run

FILES = {"empty": 0, "a b+c=d%20&é.bin": 5 * KIB, "deep/er/large": 6 * MIB}


@pytest.fixture(scope="module")
def demo(s3):
    return sdk.Bucket.create(s3, "demo")


@pytest.fixture
def follow(server, demo, tmp_path, monkeypatch):
    """Runs the code under a heading, in a folder that is also its home."""
    monkeypatch.chdir(tmp_path)
    for name, size in FILES.items():
        path = Path("files", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(noise(size))
    env = {"HOME": str(tmp_path), "AWS_ENDPOINT_URL": server.endpoint.url, "AWS_REGION": "us-east-1"}

    def follow(heading):
        page = (REPOSITORY / "docs/guides/tools.md").read_text()
        language, code = re.search(rf"^## {heading}\n.*?^```(\w+)\n(.*?)^```", page, re.S | re.M).groups()
        program = {"sh": ["sh", "-ec"], "python": [sys.executable, "-c"]}[language]
        return run(*program, code, env=env | aws_variables(server.endpoint)).stdout

    return follow


def test_restic(follow):
    assert "no errors were found" in follow("restic")
    assert tree_digests(Path("restored/files")) == tree_digests(Path("files"))


def test_rclone(follow, demo):
    demo.put("rclone/stale")
    follow("rclone")
    stored = {key.removeprefix("rclone/"): demo.get(key) for key in demo.keys(Prefix="rclone/")}
    assert stored == {name: noise(size) for name, size in FILES.items()}


def test_pyarrow_and_duckdb(follow, tmp_path):
    # With the extension in place, DuckDB downloads nothing.
    (extension,) = Path(files("duckdb_extension_httpfs")).rglob("*.duckdb_extension")
    run(sys.executable, "-c", f"import duckdb; duckdb.install_extension('{extension}')", env={"HOME": str(tmp_path)})
    totals = [sum(range(start, 100_000, 2)) for start in (0, 1)]
    assert follow("pyarrow and DuckDB") == f"{ ({'year': [2025, 2026], 'total': totals}) }\n"


def test_two_delta_writers_lose_no_commit(follow):
    assert follow("Delta Lake") == f"20 {list(range(20))}\n"


def test_pyiceberg(follow, demo):
    assert follow("PyIceberg").splitlines() == ["{'id': [1, 3]}", "{'id': [1, 2, 3]}"]
    assert any(key.endswith(".parquet") for key in demo.keys(Prefix="iceberg/"))


def test_a_page_in_chromium_uploads_by_a_presigned_post(follow, demo, tmp_path, cleanup):
    follow("Uploads from a browser")
    site = cleanup.enter_context(
        ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    )
    Thread(target=site.serve_forever).start()
    cleanup.callback(site.shutdown)
    browser = cleanup.enter_context(sync_playwright()).chromium.launch(executable_path=shutil.which("chromium"))
    cleanup.callback(browser.close)
    page = browser.new_page()

    def upload(name, body):
        Path(name).write_bytes(body)
        page.goto(f"http://localhost:{site.server_port}/upload.html")
        page.set_input_files("[type=file]", name)
        page.click("button")
        return page.text_content("output:not(:empty)")

    assert upload("my; phöto.jpg", noise(3 * MIB)) == etag(noise(3 * MIB))
    assert "EntityTooLarge" in upload("big", bytes(10 * MIB + 1))
    assert {key: demo.get(key) for key in demo.keys(Prefix="uploads/")} == {"uploads/my; phöto.jpg": noise(3 * MIB)}
