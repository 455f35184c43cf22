import shutil
import ssl
from dataclasses import replace

import pytest

from rigs.monitoring import Metrics
from rigs.raw import RawClient
from rigs.server import Certificate
from rigs.waiting import wait_until


@pytest.fixture
def pairs(tmp_path):
    folders = [tmp_path / name for name in ("old", "new")]
    for folder in folders:
        folder.mkdir()
    return [Certificate.issue(folder) for folder in folders]


def is_served(server, certificate):
    client = RawClient(replace(server.endpoint, authority=certificate.authority))
    try:
        return client.get("/").status == 200
    except ssl.SSLCertVerificationError:
        return False
    finally:
        client.close()


def test_a_link_that_is_moved_brings_a_new_certificate_and_breaks_no_transfer(new_server, pairs, tmp_path):
    (old, new), live = pairs, tmp_path / "live"
    live.symlink_to("old")
    server = new_server(
        "--bucket", "data", tls=Certificate(old.authority, live / "chain.pem", live / "key.pem")
    ).start()
    with RawClient(server.endpoint).begin_put("/data/key", 1) as upload:
        (tmp_path / "next").symlink_to("new")
        (tmp_path / "next").rename(live)
        wait_until(lambda: is_served(server, new), "the new certificate is served")
        upload.send(b"x")
        upload.read_response().ok()
    assert not is_served(server, old)
    assert "keeping the old" not in server.log


def test_a_bad_pair_keeps_the_old_one_and_says_why(new_server, pairs):
    old, new = pairs
    server, key = new_server(tls=old).start(), new.key.read_text()

    def is_refused(reason):
        wait_until(lambda: reason in server.log, f"the log says {reason}")
        assert is_served(server, old)
        assert Metrics.of(server.endpoint).sum("o3_tls_reload_failing") == 1

    shutil.copy(new.chain, old.chain)
    is_refused("keeping the old TLS certificate: cannot use the TLS certificate")
    old.key.write_text(key[: len(key) // 2])
    is_refused("it has no END line")
    old.key.write_text(key.replace("\n", " ") + "x\n")
    is_refused("its BEGIN line is malformed")
    old.key.unlink()
    is_refused("No such file")
    assert server.log.count("keeping the old TLS certificate") == 4

    old.key.write_bytes(b"\xef\xbb\xbf" + key.replace("\n", "\r\n").encode())
    wait_until(lambda: is_served(server, new), "the mended pair is served")
    assert Metrics.of(replace(server.endpoint, authority=new.authority)).sum("o3_tls_reload_failing") == 0
