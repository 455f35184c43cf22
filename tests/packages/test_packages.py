"""The archive, the wheel and `cargo install`, used outside the checkout.

The tests marked `release` build them as a user would. The others wrap the binary under test in their place.
"""

import json
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest

from rigs.content import MIB, noise
from rigs.endpoint import Endpoint
from rigs.hadoop import JAR
from rigs.programs import O3, REPOSITORY, aws, run
from rigs.server import ROOT_KEY

PACKAGE = REPOSITORY / "scripts/package"
VERSION = tomllib.loads((REPOSITORY / "Cargo.toml").read_text())["workspace"]["package"]["version"]
NOTICES = "THIRD-PARTY-NOTICES.txt"
BUILD_SECONDS = 3 * 3600


def check_serves_aws_cli(binary, home):
    """With no variable but the key, in an empty folder."""
    home.mkdir()
    (home / "sent").write_bytes(noise(9 * MIB))
    command = [binary, "server", "--listen=127.0.0.1:0", "--no-console", "--json"]
    with subprocess.Popen(command, cwd=home, env=ROOT_KEY, stdout=subprocess.PIPE) as server:
        try:
            endpoint = Endpoint(json.loads(server.stdout.readline())["endpoint"], *ROOT_KEY.values())
            aws(endpoint, "s3", "mb", "s3://notes")
            aws(endpoint, "s3", "cp", home / "sent", "s3://notes/file")
            aws(endpoint, "s3", "cp", "s3://notes/file", home / "received")
        finally:
            server.terminate()
    assert server.returncode == 0
    assert (home / "received").read_bytes() == noise(9 * MIB)


def check_loads_only_system_libraries(binary):
    assert not re.search("RPATH|RUNPATH|rocksdb", run("readelf", "--dynamic", binary).stdout)
    loaded = re.findall(r"=> (\S+)", run("ldd", binary).stdout)
    assert loaded
    assert all(re.match("(/usr)?/lib(64)?/", path) for path in loaded), loaded


def unpack_archive(dist, home):
    (archive,) = dist.glob("*.tar.gz")
    run("tar", "--extract", "--file", archive, "--directory", home)
    folder = home / f"ozonide-{VERSION}-linux-{os.uname().machine}"
    for name in ["LICENSE", "README.md", "conf/ozonide.service", "conf/single-node.toml", "docs/guides/install.md"]:
        assert (folder / name).read_bytes() == (REPOSITORY / name).read_bytes()
    with zipfile.ZipFile(folder / "hadoop/ozonide-hadoop.jar") as jar:
        assert "ozonide/hadoop/O3fs.class" in jar.namelist()
        assert f"version={VERSION}" in jar.read("META-INF/maven/ozonide/ozonide-hadoop/pom.properties").decode().split()
    run("bash", "-ec", 'source "$0" && complete -p o3', folder / "completions/o3.bash")
    assert (folder / "completions/_o3").read_text().startswith("#compdef o3")
    assert "complete -c o3" in (folder / "completions/o3.fish").read_text()
    return folder / "bin/o3"


def install_wheel(dist, home, project):
    """Into a new environment that is not activated, and has neither boto3 nor the checkout."""
    (wheel,) = dist.glob("*.whl")
    python = home / "venv/bin/python"
    run(sys.executable, "-m", "venv", "--without-pip", home / "venv")
    run(sys.executable, "-m", "pip", "--python", python, "install", wheel, f"pytest=={pytest.__version__}")
    project.command, project.env = [python, "-m", "pytest"], {"O3_BIN": ""}
    project.write(
        "test_installed.py",
        """
        import importlib.resources, importlib.util, os, sys

        def test_the_server_is_the_wheels_own(ozonide):
            assert os.readlink(f"/proc/{ozonide.pid}/exe") == f"{sys.prefix}/bin/o3"
            assert ozonide.faults.slow_down().hits == 0
            assert importlib.util.find_spec("boto3") is None
            assert importlib.resources.files("ozonide").joinpath("py.typed").is_file()
        """,
    )
    assert "1 passed" in project.test()
    return home / "venv/bin/o3"


def check_packages(home, project, *options):
    """Returns the archive's binary, the wheel's, and the wheel's platform."""
    dist = home / "dist"
    run(PACKAGE, "--out", dist, *options)
    assert run("env", "--chdir", dist, "sha256sum", "--check", "SHA256SUMS").stdout.count(": OK") == 2
    binaries = unpack_archive(dist, home), install_wheel(dist, home, project)
    for number, binary in enumerate(binaries):
        check_serves_aws_cli(binary, home / f"server-{number}")
    (archived,) = home.glob(f"ozonide-*/{NOTICES}")
    (installed,) = home.glob(f"venv/lib/*/site-packages/ozonide-{VERSION}.dist-info/licenses/{NOTICES}")
    assert archived.read_text() == installed.read_text() == run(REPOSITORY / "scripts/notices.py").stdout
    assert installed.with_name("LICENSE").read_bytes() == (REPOSITORY / "LICENSE").read_bytes()
    (wheel,) = dist.glob(f"ozonide-{VERSION}-py3-none-*.whl")
    return *binaries, wheel.stem.split("-")[-1]


def test_packages_of_a_built_binary(tmp_path, project):
    run("strip", "-o", tmp_path / "stripped", O3)  # A third as much to compress.
    options = "--binary", tmp_path / "stripped", "--jar", JAR, "--this-machine-only"
    *_, platform = check_packages(tmp_path, project, *options)
    assert platform == f"linux_{os.uname().machine}"


@pytest.mark.release
@pytest.mark.timeout(BUILD_SECONDS)
def test_the_release_archive_and_wheel(tmp_path, project):
    *binaries, platform = check_packages(tmp_path, project)
    for binary in binaries:
        check_loads_only_system_libraries(binary)
    needed = re.findall(r"GLIBC_2\.(\d+)", run("readelf", "--version-info", binaries[1]).stdout)
    assert int(re.match(r"manylinux_2_(\d+)_", platform)[1]) >= max(map(int, needed))


@pytest.mark.release
@pytest.mark.timeout(BUILD_SECONDS)
def test_cargo_install_from_git(tmp_path):
    """Of the last commit. It shares its build folder, and so its RocksDB, with scripts/package."""
    target = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target/standalone")).absolute()
    # Cargo takes the files of a git checkout for unchanged, and would install whatever was last built here.
    run(
        "cargo",
        "clean",
        "--release",
        "--workspace",
        "--manifest-path",
        REPOSITORY / "Cargo.toml",
        "--target-dir",
        target,
    )
    install = "cargo", "install", "--locked", "--git", REPOSITORY.as_uri(), "ozonide"
    run("env", "--chdir", tmp_path, *install, "--root", tmp_path, "--target-dir", target)
    check_loads_only_system_libraries(tmp_path / "bin/o3")
    check_serves_aws_cli(tmp_path / "bin/o3", tmp_path / "server")


@pytest.mark.parametrize(
    ("link", "complaint"),
    [
        (["-Wl,-rpath,/build/folder"], "[/build/folder]"),
        (["-Wl,--no-as-needed", "-lown"], "[libown.so]"),
        ([], f"is o3 0.0.1, but this source is of {VERSION}"),
    ],
)
def test_an_unfit_binary_is_refused(tmp_path, link, complaint):
    source = tmp_path / "main.c"
    source.write_text('#include <stdio.h>\nint main(void) { puts("o3 0.0.1"); }\n')
    run("cc", source, "-shared", "-fPIC", "-o", tmp_path / "libown.so")
    run("cc", source, "-L", tmp_path, *link, "-o", tmp_path / "o3")
    done = run(PACKAGE, "--binary", tmp_path / "o3", "--jar", JAR, "--out", tmp_path / "dist", check=False)
    assert done.returncode == 1
    assert complaint in done.stderr
    assert not list(tmp_path.glob("dist/*"))
