import shutil
import socket
import ssl
import stat
from dataclasses import replace

import pytest

from rigs import sdk
from rigs.programs import Cli, rclone
from rigs.server import RefusedToStart


def shake_hands(server, authority, name):
    context = ssl.create_default_context(cafile=authority)
    # The default from Python 3.13 on.
    context.verify_flags |= ssl.VERIFY_X509_STRICT
    with socket.create_connection(server.endpoint.address) as plain:
        context.wrap_socket(plain, server_hostname=name).close()


def test_clients_that_trust_its_authority_are_served(new_server):
    server = new_server("--tls-self-signed", "--bucket", "data", listen="127.0.0.2:0").start()
    endpoint = replace(server.endpoint, authority=server.data / "tls/ca.pem")
    assert f"AWS_CA_BUNDLE={endpoint.authority}" in server.aws_command
    sdk.Bucket(sdk.client(endpoint), "data").put("key", b"text")
    assert rclone(endpoint, "cat", "o3:data/key") == Cli(endpoint)("fs", "cat", "/s3v/data/key") == "text"
    assert stat.S_IMODE((server.data / "tls/ca-key.pem").stat().st_mode) == 0o600


def test_the_trust_outlasts_a_restart_with_other_names(new_server, tmp_path):
    server = new_server("--tls-self-signed").start()
    authority = shutil.copy(server.data / "tls/ca.pem", tmp_path)
    with pytest.raises(ssl.SSLCertVerificationError, match="mismatch"):
        shake_hands(server, authority, "s3.example.test")
    server.arguments += ["--domain", "s3.example.test"]
    server.restart()
    for name in ("localhost", "127.0.0.1", "::1", "s3.example.test", "photos.s3.example.test"):
        shake_hands(server, authority, name)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(new_server("--tls-self-signed").start(), authority, "localhost")


def test_it_does_not_go_with_a_certificate_of_ones_own(new_server, certificate):
    with pytest.raises(RefusedToStart, match="not both"):
        new_server("--tls-self-signed", tls=certificate).start()
