"""How to start each kind of server: on loopback, and otherwise with its defaults."""

import json
import secrets
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from processes import HOST, START_TIMEOUT_SECONDS, Processes

CLUSTER_NODES = 3
MINIO_SETTLING_SECONDS = 16
# In the server's folder, under the names that MinIO looks for.
CERTIFICATE, PRIVATE_KEY = "tls/public.crt", "tls/private.key"

# In the form that Garage insists on, which the others accept.
ACCESS_KEY = "GK" + secrets.token_hex(12)
SECRET_KEY = secrets.token_hex(32)
O3_KEYS = {"O3_ACCESS_KEY": ACCESS_KEY, "O3_SECRET_KEY": SECRET_KEY}


class Server(ABC):
    name: ClassVar[str]
    program: ClassVar[str]
    version_argument: ClassVar[str] = "--version"
    syncs: ClassVar[bool] = True
    """Whether, by default, a PUT is on disk before its reply, as strace shows."""
    has_tls: ClassVar[bool] = True

    def __init__(self, binary: Path, processes: Processes) -> None:
        self.binary = binary
        self.processes = processes
        self.tls = False

    def use_tls(self) -> None:
        """Before a single node starts."""
        (self.processes.folder / CERTIFICATE).parent.mkdir()
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", PRIVATE_KEY)
        names = ("-subj", "/CN=bench", "-addext", f"subjectAltName=IP:{HOST}")
        self.processes.run("openssl", "req", "-x509", *key, *names, "-out", CERTIFICATE)
        self.tls = True

    @abstractmethod
    def start(self) -> list[str]:
        """Returns the addresses at which it will soon serve S3."""

    def stop(self) -> None:
        self.processes.kill()

    def version(self) -> str:
        return self.processes.run(self.binary, self.version_argument).splitlines()[0].partition(" [")[0]


class Ozonide(Server):
    name = "Ozonide"
    program = "o3"

    def start(self) -> list[str]:
        address = self.processes.address()
        tls = ["--tls-cert", CERTIFICATE, "--tls-key", PRIVATE_KEY] if self.tls else []
        self.processes.start(self.binary, "server", "--data", "data", "--listen", address, *tls, env=O3_KEYS)
        return [address]


class Minio(Server):
    name = "MinIO"
    program = "minio"
    environment: ClassVar = {
        "MINIO_ROOT_USER": ACCESS_KEY,
        "MINIO_ROOT_PASSWORD": SECRET_KEY,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }

    def start(self) -> list[str]:
        address = self.processes.address()
        tls = ["--certs-dir", (self.processes.folder / CERTIFICATE).parent] if self.tls else []
        self.processes.start(self.binary, "server", "--address", address, *map(str, tls), "data", env=self.environment)
        return [address]


class SeaweedFs(Server):
    name = "SeaweedFS"
    program = "weed"
    version_argument = "version"
    syncs = False

    def start(self) -> list[str]:
        key = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        identity = {"name": "bench", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
        (self.processes.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        parts = ("master", "volume", "filer", "s3")
        ports = {f"{part}.{flag}": self.processes.port() for part in parts for flag in ("port", "port.grpc")}
        self.processes.start(
            *(self.binary, "server", "-dir=.", f"-ip={HOST}", f"-ip.bind={HOST}", "-master.telemetry=false"),
            # Its default of 8 volumes is used up by the first bucket.
            "-volume.max=2000",
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"),
            *([f"-s3.cert.file={CERTIFICATE}", f"-s3.key.file={PRIVATE_KEY}"] if self.tls else []),
            *(f"-{flag}={port}" for flag, port in ports.items()),
        )
        return [f"{HOST}:{ports['s3.port']}"]

    def stop(self) -> None:
        super().stop()
        for port in self.processes.ports:
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()


class Garage(Server):
    name = "Garage"
    program = "garage"
    syncs = False
    has_tls = False
    nodes: ClassVar[int] = 1

    def start(self) -> list[str]:
        rpc_secret = secrets.token_hex(32)
        addresses = [self._start_node(node, rpc_secret) for node in range(self.nodes)]
        for node in range(self.nodes):
            identity = self._command(node, "node", "id", "--quiet").strip()
            if node > 0:
                self._command(0, "node", "connect", identity)
            self._command(0, "layout", "assign", "--zone", f"z{node}", "--capacity", "100G", identity.partition("@")[0])
        self._command(0, "layout", "apply", "--version", "1")
        self._command(0, "key", "import", "--yes", ACCESS_KEY, SECRET_KEY)
        self._command(0, "key", "allow", "--create-bucket", ACCESS_KEY)
        return addresses

    def _start_node(self, node: int, rpc_secret: str) -> str:
        address, rpc_address = self.processes.address(), self.processes.address()
        settings = {
            "metadata_dir": f"meta{node}",
            "data_dir": f"data{node}",
            "replication_factor": self.nodes,
            "rpc_bind_addr": rpc_address,
            "rpc_public_addr": rpc_address,
            "rpc_secret": rpc_secret,
            "s3_api.api_bind_addr": address,
            "s3_api.s3_region": "us-east-1",
        }
        toml = "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        (self.processes.folder / f"{node}.toml").write_text(toml)
        # By default it logs each request, which the others do not.
        self.processes.start(self.binary, "--config", f"{node}.toml", "server", env={"RUST_LOG": "warn"})
        return address

    def _command(self, node: int, *arguments: str) -> str:
        return self.processes.retry(lambda: self.processes.run(self.binary, "--config", f"{node}.toml", *arguments))


class OzonideCluster(Ozonide):
    def start(self) -> list[str]:
        addresses = [self.processes.address() for _ in range(CLUSTER_NODES)]
        internal = [self.processes.address() for _ in addresses]
        env = {**O3_KEYS, "O3_CLUSTER_SECRET": secrets.token_hex(32), "O3_ENDPOINT": f"http://{addresses[0]}"}
        self.processes.run(self.binary, "init", "--data", "data0", env=env)
        for node, address in enumerate(addresses):
            flags = ["--data", f"data{node}", "--listen", address, "--cluster-listen", internal[node]]
            join = ["--join", internal[0]] if node > 0 else []
            self.processes.start(self.binary, "server", *flags, *join, env=env)
            # Only nodes that have joined count towards health.
            self.processes.wait_for_page(address, "/_o3/health/ready")
        self.processes.run(self.binary, "admin", "status", "--wait-healthy", env=env, timeout=START_TIMEOUT_SECONDS)
        return addresses


class MinioCluster(Minio):
    """With a drive on each of three nodes, it keeps two data shards and one of parity."""

    def start(self) -> list[str]:
        addresses = [self.processes.address() for _ in range(CLUSTER_NODES)]
        drives = [f"http://{address}{self.processes.folder}/data{node}" for node, address in enumerate(addresses)]
        for address in addresses:
            # Its settings for drives on the system's disk, and for a node in a container to know which one it is.
            env = {**self.environment, "MINIO_CI_CD": "on", "_MINIO_SERVER_LOCAL": address}
            self.processes.start(self.binary, "server", "--address", address, *drives, env=env)
        # A node that could be spared for maintenance sees all the other drives. Before that, writes can fail.
        for address in addresses:
            self.processes.wait_for_page(address, "/minio/health/cluster?maintenance=true")
        # Even then, until its nodes have all reconnected, a GET can miss an object that was just written.
        time.sleep(MINIO_SETTLING_SECONDS)
        return addresses


class GarageCluster(Garage):
    nodes = CLUSTER_NODES


SINGLE_NODES: list[type[Server]] = [Ozonide, Minio, SeaweedFs, Garage]
CLUSTERS: list[type[Server]] = [OzonideCluster, MinioCluster, GarageCluster]
