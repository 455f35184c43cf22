"""Other people's clients, with their default settings, over HTTP and HTTPS."""

import json
import shutil
from pathlib import Path

import pytest

from rigs import sdk
from rigs.content import KIB, MIB, noise, tree_digests
from rigs.programs import aws, rclone, run, s5cmd

FILES = {
    "empty": 0,
    "small.txt": 100,
    "a b+c=d%20&e.bin": 5 * KIB,
    "deep/er/still/日本語.dat": 300 * KIB,
    "deep/er.x": 1,
    "deep/multipart": 17 * MIB,
}


@pytest.fixture
def tree(tmp_path):
    for name, size in FILES.items():
        path = tmp_path / "up" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(noise(size))
    return tmp_path / "up"


@pytest.fixture
def down(tmp_path):
    return tmp_path / "down"


@pytest.fixture
def bucket(either_endpoint):
    """Not yet made: each client makes and removes its own."""
    bucket = sdk.Bucket(sdk.client(either_endpoint), sdk.unique_name())
    yield bucket
    assert bucket.s3.list_buckets(Prefix=bucket.name)["Buckets"] == []


def test_aws_cli(either_endpoint, bucket, tree, down):
    url = f"s3://{bucket.name}"
    aws(either_endpoint, "s3", "mb", url)
    aws(either_endpoint, "s3", "sync", tree, f"{url}/first")
    assert aws(either_endpoint, "s3", "sync", tree, f"{url}/first", "--size-only") == ""
    aws(either_endpoint, "s3", "mv", "--recursive", f"{url}/first", f"{url}/second")
    assert bucket.keys() == sorted(f"second/{name}" for name in FILES)
    aws(either_endpoint, "s3", "sync", f"{url}/second", down)
    assert tree_digests(down) == tree_digests(tree)
    aws(either_endpoint, "s3", "rb", "--force", url)


def test_boto3(either_endpoint, bucket, tree, down):
    s3 = sdk.default_client(either_endpoint)
    s3.create_bucket(Bucket=bucket.name)
    for name in FILES:
        s3.upload_file(tree / name, bucket.name, name)
        s3.copy(bucket.source(name), bucket.name, f"copy/{name}")
        (down / name).parent.mkdir(parents=True, exist_ok=True)
        s3.download_file(bucket.name, f"copy/{name}", down / name)
    assert tree_digests(down) == tree_digests(tree)
    s3.delete_objects(Bucket=bucket.name, Delete={"Objects": [{"Key": key} for key in bucket.keys()]})
    s3.delete_bucket(Bucket=bucket.name)


def test_rclone(either_endpoint, bucket, tree, down):
    remote = f"o3:{bucket.name}"
    rclone(either_endpoint, "mkdir", remote)
    rclone(either_endpoint, "sync", tree, f"{remote}/first")
    rclone(either_endpoint, "move", f"{remote}/first", f"{remote}/second")
    rclone(either_endpoint, "check", tree, f"{remote}/second")
    listed = json.loads(rclone(either_endpoint, "lsjson", "--recursive", "--files-only", f"{remote}/second"))
    assert {entry["Path"]: entry["Size"] for entry in listed} == FILES
    rclone(either_endpoint, "sync", f"{remote}/second", down)
    assert tree_digests(down) == tree_digests(tree)
    assert (down / "small.txt").stat().st_mtime_ns == (tree / "small.txt").stat().st_mtime_ns
    # By default only files of 200 MiB go up in parts.
    rclone(either_endpoint, "copyto", "--s3-upload-cutoff", "5M", tree / "deep/multipart", f"{remote}/parts")
    assert bucket.get("parts") == noise(FILES["deep/multipart"])
    rclone(either_endpoint, "purge", remote)


def test_s5cmd(either_endpoint, bucket, tree, down):
    url = f"s3://{bucket.name}"
    (tree / "over-one-part").write_bytes(noise(MIB + 1) * 51)
    s5cmd(either_endpoint, "mb", url)
    s5cmd(either_endpoint, "sync", f"{tree}/", f"{url}/first/")
    s5cmd(either_endpoint, "mv", f"{url}/first/deep/*", f"{url}/second/")
    s5cmd(either_endpoint, "cp", f"{url}/first/*", f"{down}/")
    s5cmd(either_endpoint, "cp", f"{url}/second/*", f"{down}/deep/")
    assert tree_digests(down) == tree_digests(tree)
    s5cmd(either_endpoint, "rm", f"{url}/*")
    s5cmd(either_endpoint, "rb", url)


@pytest.mark.soak
def test_a_real_tree_and_a_huge_file(request, new_server, tmp_path, down):
    toolchain = request.config.getoption("soak_tree") or Path(run("rustc", "--print", "sysroot").stdout.strip())
    huge, size_mib = tmp_path / "huge" / "file", request.config.getoption("soak_file_mib")
    huge.parent.mkdir()
    with huge.open("wb") as file:
        file.writelines(noise(MIB, number) for number in range(size_mib))

    server = new_server("--bucket", "soak").start()
    for source in (toolchain, huge.parent):
        aws(server.endpoint, "s3", "sync", "--only-show-errors", source, f"s3://soak/{source.name}")
        aws(server.endpoint, "s3", "sync", "--only-show-errors", f"s3://soak/{source.name}", down)
        digests = tree_digests(source)
        assert digests
        assert tree_digests(down) == digests
        shutil.rmtree(down)
        peak = server.peak_memory_bytes() / MIB
        print(f"\n{source}: {len(digests)} files up and down, identical; the server's peak memory is {peak:.0f} MiB")
    server.stop()
