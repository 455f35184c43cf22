from contextlib import ExitStack
from pathlib import Path
from tempfile import mkdtemp

import pytest

pytest.register_assert_rewrite("rigs")

from rigs import sdk  # noqa: E402
from rigs.cluster import Cluster  # noqa: E402
from rigs.content import MIB  # noqa: E402
from rigs.disk import Disk, why_unavailable  # noqa: E402
from rigs.programs import O3, Cli, isolate_environment  # noqa: E402
from rigs.raw import RawClient  # noqa: E402
from rigs.server import Certificate, Server  # noqa: E402

SERVERS = pytest.StashKey[list[Server]]()
CLUSTERS = pytest.StashKey[list[Cluster]]()


def pytest_addoption(parser):
    parser.addoption("--seed", type=int, default=1, help="varies the random tests")
    parser.addoption("--ec", metavar="K+M", help="give the shared server that many disks, and its buckets this code")
    parser.addoption("--soak-tree", type=Path, help="the folder to sync (default: the Rust toolchain's)")
    parser.addoption("--soak-file-mib", type=int, default=6 * 1024, help="the size of the large file")
    parser.addoption("--soak-rounds", type=int, default=300, help="how many crashes of each kind")
    parser.addoption("--soak-seconds", type=int, default=1800, help="how long faults go on in a cluster")
    parser.addoption("--soak-rate", type=int, default=60, help="the most requests a second meanwhile")
    parser.addoption("--soak-nodes", type=int, default=3, help="the size of that cluster")


def pytest_configure(config):
    isolate_environment()


def pytest_sessionstart(session):
    if not O3.is_file():
        raise pytest.UsageError(f"{O3} is missing: run scripts/test, or set O3_BIN")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """Shows the servers' logs with a failure."""
    report = yield
    if report.failed:
        shared = [value for value in getattr(item, "funcargs", {}).values() if isinstance(value, Server)]
        nodes = [node for cluster in item.stash.get(CLUSTERS, []) for node in cluster.nodes]
        for server in dict.fromkeys(shared + item.stash.get(SERVERS, []) + nodes):
            if (server.home / "stderr").exists():
                report.sections.append((f"end of the log in {server.home}", server.log[-3000:]))
    return report


@pytest.fixture
def seed(request):
    return request.config.getoption("seed")


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate.issue(tmp_path_factory.mktemp("certificate"))


def serve_session(home, **options):
    server = Server(home, "--domain", "s3.example.test", **options)
    try:
        yield server.start()
        server.stop()
    finally:
        server.close()


@pytest.fixture(scope="session")
def server(tmp_path_factory, pytestconfig):
    """Shared between tests, each of which makes its own buckets."""
    disks = sum(map(int, (pytestconfig.getoption("ec") or "1").split("+")))
    yield from serve_session(tmp_path_factory.mktemp("http"), disks=disks)


@pytest.fixture(scope="session")
def tls_server(tmp_path_factory, certificate):
    yield from serve_session(tmp_path_factory.mktemp("https"), tls=certificate)


@pytest.fixture(params=["server", "tls_server"], ids=["http", "https"])
def either_endpoint(request):
    return request.getfixturevalue(request.param).endpoint


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def new_server(request, tmp_path, cleanup):
    """Makes servers for this test alone, not yet started."""
    servers = request.node.stash.setdefault(SERVERS, [])

    def make(*arguments, **options):
        home = tmp_path / f"server-{len(servers)}"
        home.mkdir()
        servers.append(Server(home, *arguments, **options))
        cleanup.callback(servers[-1].close)
        return servers[-1]

    return make


@pytest.fixture
def new_cluster(request, tmp_path, cleanup):
    """Makes clusters for this test alone, with no nodes yet."""
    clusters = request.node.stash.setdefault(CLUSTERS, [])

    def make(cuttable=False, **flags):
        clusters.append(Cluster(tmp_path / f"cluster-{len(clusters)}", cleanup, flags, cuttable))
        return clusters[-1]

    return make


@pytest.fixture
def new_disk(tmp_path, cleanup):
    """Mounts disks for this test alone. Make each before the server that uses it."""
    if reason := why_unavailable():
        pytest.skip(reason)

    def make(size):
        disk = Disk(Path(mkdtemp(dir=tmp_path)), size)
        cleanup.callback(disk.close)
        return disk

    return make


@pytest.fixture
def disk(new_disk):
    return new_disk(512 * MIB)


@pytest.fixture(scope="session")
def s3(server, pytestconfig):
    client, code = sdk.client(server.endpoint), pytestconfig.getoption("ec")

    def set_code(http_response, context, **_):
        if http_response.status_code == 200:
            Cli(server.endpoint)("bucket", "update", f"/s3v/{context['input_params']['Bucket']}", "--ec", code)

    if code:
        client.meta.events.register("after-call.s3.CreateBucket", set_code)
    return client


@pytest.fixture
def bucket(s3):
    return sdk.Bucket.create(s3)


@pytest.fixture
def raw(server, cleanup):
    client = RawClient(server.endpoint)
    cleanup.callback(client.close)
    return client


@pytest.fixture
def o3(server):
    return Cli(server.endpoint)


@pytest.fixture
def new_user(server, o3):
    """Makes users, and returns the endpoint of each."""

    def make(name=None, *flags):
        key = o3.json("user", "create", name or sdk.unique_name("user"), *flags)
        return server.endpoint.with_key(key["access_key"], key["secret_key"])

    return make
