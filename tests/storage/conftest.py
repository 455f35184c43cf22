from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from rigs.clock import Clock
from rigs.programs import Cli
from rigs.server import ROOT_KEY
from rigs.webhook import Webhook


@pytest.fixture
def clock(tmp_path, monkeypatch):
    """Starts at noon on 1 March 2040. This process signs its requests by it."""
    clock = Clock(tmp_path, datetime(2040, 3, 1, 12, tzinfo=UTC))
    monkeypatch.setattr("botocore.crt.auth.get_current_datetime", lambda **_: clock.now())
    monkeypatch.setattr("rigs.signing.datetime", SimpleNamespace(now=lambda _: clock.now()))
    return clock


@pytest.fixture
def timed_server(new_server, clock):
    """Runs by `clock`, and has the bucket `data`."""
    return new_server("--bucket", "data", env=ROOT_KEY | clock.env).start()


@pytest.fixture
def timed_o3(timed_server, clock):
    o3 = Cli(timed_server.endpoint)
    o3.env |= clock.env
    return o3


@pytest.fixture
def new_webhook(cleanup):
    return lambda **options: cleanup.enter_context(closing(Webhook(**options)))
