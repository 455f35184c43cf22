"""Runs the commands of the Dockerfile and of compose.yaml as local processes. Docker itself is not run."""

import json
import os
import re
import secrets
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from rigs import sdk
from rigs.content import KIB, noise
from rigs.endpoint import Endpoint
from rigs.programs import O3, REPOSITORY, Cli, run
from rigs.waiting import wait_until

SECRETS = {"O3_CLUSTER_SECRET": "a-secret-of-this-test", "O3_ACCESS_KEY": "admin", "O3_SECRET_KEY": "key-of-this-test"}
NODES = ["o3-1", "o3-2", "o3-3"]
COMPOSE = (REPOSITORY / "compose.yaml").read_text()
FILLED = re.sub(r"\$\{O3_COMPOSE_(\w+):\?.*?}", lambda found: SECRETS[f"O3_{found[1]}"], COMPOSE)
SERVICES = yaml.safe_load(FILLED)["services"]


def image_has(instruction):
    last_stage = (REPOSITORY / "Dockerfile").read_text().rsplit("\nFROM ", 1)[1]
    return re.findall(rf"^{instruction} (.*)", last_stage, re.M)


class Container:
    """Has a loopback address in place of its name and of 0.0.0.0, and folders in place of its root and its volumes."""

    def __init__(self, home, name, service, addresses):
        self.service, self.root, self.address = service, home / name, addresses[name]
        self.root.mkdir()
        hosts = addresses | {"0.0.0.0": self.address, "127.0.0.1": self.address}
        self.local = {f"{host}:": f"{address}:" for host, address in hosts.items()}
        for mount in service.get("volumes", []):
            volume, target, *_ = mount.split(":")
            (home / volume).mkdir(exist_ok=True)
            self.local[target] = str(home / volume)
        self.endpoint = Endpoint(f"http://{self.address}:9878", SECRETS["O3_ACCESS_KEY"], SECRETS["O3_SECRET_KEY"])
        self.process = None

    def localize(self, text):
        return re.sub("|".join(map(re.escape, self.local)), lambda found: self.local[found[0]], text)

    def start(self):
        default = json.loads(*image_has("ENTRYPOINT")) + self.service.get("command", json.loads(*image_has("CMD")))
        variables = dict(line.split("=", 1) for line in image_has("ENV")) | self.service["environment"]
        self.process = subprocess.Popen(
            [self.localize(word) for word in self.service.get("entrypoint", default)],
            cwd=self.root,
            env={name: self.localize(value) for name, value in variables.items()} | {"PATH": os.environ["PATH"]},
            stdin=subprocess.DEVNULL,
        )

    def is_healthy(self):
        assert self.process.poll() is None
        kind, *command = SERVICES["o3-1"]["healthcheck"]["test"]
        assert kind == "CMD"
        return run(*map(self.localize, command), check=False).returncode == 0

    def stop(self, number=signal.SIGTERM):
        if self.process:
            self.process.send_signal(number)
            return self.process.wait(60)
        return None


@pytest.fixture
def new_container(tmp_path, cleanup, monkeypatch):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/o3").symlink_to(O3)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    # The ports are fixed, so each test has addresses of its own.
    network = f"127.{1 + secrets.randbelow(250)}.{secrets.randbelow(256)}"
    addresses = {name: f"{network}.{number}" for number, name in enumerate(SERVICES, 1)}

    def make(name, service):
        container = Container(tmp_path, name, service, addresses)
        cleanup.callback(container.stop, signal.SIGKILL)
        return container

    return make


def test_the_cluster_forms_restarts_and_takes_back_a_first_node_that_lost_its_volume(new_container):
    init, *nodes = (new_container(name, SERVICES[name]) for name in ["init", *NODES])

    def up():
        init.start()
        assert init.process.wait(60) == 0
        for node in nodes:
            node.start()
        for node in nodes:
            wait_until(node.is_healthy, f"{node.root.name} is healthy")
        Cli(nodes[0].endpoint)("admin", "status", "--wait-healthy")

    def down():
        for node in nodes:
            node.process.terminate()
        assert [node.process.wait(60) for node in nodes] == [0, 0, 0]

    def read_through_each():
        return {sdk.Bucket(sdk.client(node.endpoint), "kept").get("key") for node in nodes}

    body = noise(200 * KIB)
    up()
    sdk.Bucket.create(sdk.client(nodes[1].endpoint), "kept").put("key", body)
    down()
    up()
    assert read_through_each() == {body}
    down()
    volume = Path(nodes[0].local["/o3-data"])
    volume.rename(volume.with_name("lost"))
    volume.mkdir()
    up()
    assert read_through_each() == {body}


@pytest.mark.parametrize("settings", [{}, {"O3_EPHEMERAL": "true"}], ids=["durable", "ephemeral"])
def test_the_image_alone_serves_on_its_ports_and_keeps_data_in_its_volume(new_container, settings):
    keys = {name: SECRETS[name] for name in ["O3_ACCESS_KEY", "O3_SECRET_KEY"]}
    container = new_container("o3-1", {"environment": keys | {"O3_BUCKETS": "photos"} | settings})
    container.start()
    wait_until(container.is_healthy, "it is healthy")
    sdk.Bucket(sdk.client(container.endpoint), "photos").put("key")
    assert image_has("EXPOSE") == ["9878 9888"]
    assert "<html" in run("curl", "--fail", "--location", f"http://{container.address}:9888/").stdout
    assert container.stop() == 0
    assert image_has("WORKDIR") == ["/"]
    assert [f"/{path.name}" for path in container.root.iterdir()] == ([] if settings else image_has("VOLUME"))


def test_no_secret_has_a_default_or_a_clients_name_and_ports_are_published_on_loopback_only():
    for name in SECRETS:
        assert re.findall(rf"^ *{name}: (\S+?\?)", COMPOSE, re.M) == [name.replace("O3_", "${O3_COMPOSE_") + ":?"]
    assert all(port.startswith("127.0.0.1:") for name in NODES for port in SERVICES[name]["ports"])


def test_the_build_context_leaves_out_all_that_git_ignores():
    in_git = (REPOSITORY / ".gitignore").read_text().split()
    wanted = {pattern[1:] if pattern.startswith("/") else f"**/{pattern}" for pattern in in_git}
    assert wanted <= set((REPOSITORY / ".dockerignore").read_text().splitlines())
