"""The pytest plugin. It does nothing until a test asks for a fixture, or `ozonide_whole_run` is set."""

import sys
from collections.abc import Iterator

import pytest

from .earlier_clients import stop_earlier_clients
from .errors import OzonideError
from .server import Server

SERVER = pytest.StashKey[Server]()


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("ozonide_args", "more arguments for `o3 server`, such as --bucket NAME", type="args")
    parser.addini(
        "ozonide_whole_run",
        "aim AWS clients at Ozonide from before conftest.py is imported, and not only in tests that ask for it",
        type="bool",
        default=False,
    )


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.getini("ozonide_whole_run"):
        try:
            server = _server_of(early_config)
        except OzonideError as error:
            raise pytest.UsageError(str(error)) from error
        patch = pytest.MonkeyPatch()
        early_config.add_cleanup(patch.undo)
        _aim_clients(server, patch)


@pytest.fixture(scope="session")
def ozonide_server(pytestconfig: pytest.Config) -> Server:
    """The S3 server of this run, or of this xdist worker. Asking for it resets nothing, and sets no variable."""
    return _server_of(pytestconfig)


@pytest.fixture
def ozonide(ozonide_server: Server) -> Iterator[Server]:
    """The S3 server, reset, with the AWS variables aimed at it for this test."""
    ozonide_server.reset()
    # Not the `monkeypatch` fixture, which the test may undo.
    with pytest.MonkeyPatch.context() as patch:
        _aim_clients(ozonide_server, patch)
        yield ozonide_server
    ozonide_server.faults.clear()


def _server_of(config: pytest.Config) -> Server:
    if SERVER not in config.stash:
        config.stash[SERVER] = server = Server(*config.getini("ozonide_args"), cwd=config.rootpath)
        config.add_cleanup(server.stop)
    return config.stash[SERVER]


def _aim_clients(server: Server, patch: pytest.MonkeyPatch) -> None:
    stop_earlier_clients(server, patch)
    for name, value in server.environment.items():
        if value is None:
            patch.delenv(name, raising=False)
        else:
            patch.setenv(name, value)
    # `boto3.client` keeps the keys and the profile that it first found.
    if boto3 := sys.modules.get("boto3"):
        patch.setattr(boto3, "DEFAULT_SESSION", None)
