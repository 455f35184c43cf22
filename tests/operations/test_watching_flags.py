import json
import re
import socket

import pytest
import requests

from rigs.server import ROOT_KEY, RefusedToStart
from rigs.waiting import wait_until


def console_of(server):
    found = re.search(r"console is at (\S+)", server.output)
    return found and found[1]


def test_the_default_console_is_on_loopback_and_in_no_servers_way(new_server):
    hosts = ["127.0.0.2", "127.0.0.3"]
    try:
        socket.create_server((hosts[0], 9878)).close()
    except OSError:
        pytest.skip("another program has port 9878")
    usual = [console_of(new_server(listen=f"{host}:9878").start()) for host in hosts]
    assert usual[0] != usual[1]
    for url in usual:
        assert url.startswith("http://127.0.0.1:")
        assert requests.get(url).headers["content-type"].startswith("text/html")


def test_only_the_usual_s3_port_brings_the_usual_console_port(server):
    assert re.fullmatch(r"http://127\.0\.0\.1:(?!9888$)\d+", console_of(server))


def test_the_console_can_be_moved_or_left_out(new_server):
    env = ROOT_KEY | {"O3_CONSOLE_LISTEN": "127.0.0.2:0"}
    url = console_of(new_server(env=env).start())
    assert url.startswith("http://127.0.0.2:")
    assert console_of(new_server("--no-console", env=env).start()) is None
    with pytest.raises(RefusedToStart, match=url.removeprefix("http://")):
        new_server("--console-listen", url.removeprefix("http://")).start()


def test_a_json_log_has_nothing_else_in_it(new_server):
    server = new_server("--log-format", "json").start()
    with pytest.raises(RefusedToStart) as refusal:
        new_server("--log-format", "json", listen=server.endpoint.host).start()
    server.stop()
    lines = [json.loads(line) for line in (server.log + str(refusal.value)).splitlines()]
    assert all({"timestamp", "level", "message"} <= line.keys() for line in lines)
    assert (lines[0]["level"], lines[-1]["level"]) == ("INFO", "ERROR")
    assert server.endpoint.host in lines[-1]["message"]


def test_an_audit_log_in_a_file_of_settings_lies_beside_that_file(new_server, tmp_path):
    (tmp_path / "o3.toml").write_text('audit_log = "audit.log"\nbuckets = ["data"]')
    reply = new_server("--config", tmp_path / "o3.toml").start().bucket("data").put("key")
    request = reply["ResponseMetadata"]["RequestId"]
    wait_until(lambda: request in (tmp_path / "audit.log").read_text(), "the request is in the audit log")


def test_a_lasting_server_reports_its_secret_only_when_it_makes_it(new_server):
    def report_of(server):
        server.launch()
        wait_until(lambda: server.output.endswith("\n"), "it reports", pause=0.01)
        server.stop()
        return json.loads(server.output)

    server = new_server("--json", env={})
    first, second = report_of(server), report_of(server)
    assert first["secret_key"] in (server.data / "root-key").read_text()
    assert second["access_key"] == first["access_key"]
    for report in (second, report_of(new_server("--json"))):
        assert "secret_key" not in report
        assert "AWS_SECRET_ACCESS_KEY" not in report["environment"]
