import pytest

from rigs.ephemeral import Ephemeral


@pytest.fixture
def temporary(tmp_path):
    """The TMPDIR of this test's servers."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    return folder


@pytest.fixture
def start(temporary, cleanup):
    def make(*arguments, under=temporary, **options):
        server = Ephemeral(under, *arguments, **options)
        cleanup.callback(server.close)
        return server

    return make
