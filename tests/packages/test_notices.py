"""The third-party notices. test_packages.py finds them in the archive and the wheel."""

import re
import zipfile
from pathlib import Path

import pytest

from rigs.hadoop import JAR, plain_jar
from rigs.programs import O3, REPOSITORY, run


@pytest.fixture(scope="module")
def notices():
    """The text under each heading, by the heading."""
    _, *sections = re.split(r"^======== (.+)\n", run(REPOSITORY / "scripts/notices.py").stdout, flags=re.M)
    return dict(zip(sections[::2], sections[1::2], strict=True))


def test_each_crate_whose_code_is_in_the_binary_has_a_licence_text(notices):
    """By the paths in the binary's messages and debugging information, which owe nothing to the script."""
    paths = set(re.findall(rb"/registry/src/[^/\0]+/([\w-]+?)-(\d+\.\d+\.\d+[^/\0]*)/src/", O3.read_bytes()))
    linked = {b" ".join(crate).decode() for crate in paths}
    assert len(linked) > 100
    assert linked <= set(notices)
    assert all(f"\n-------- {crate}: " in notices[crate] for crate in linked)


@pytest.mark.parametrize(
    ("heading", "holders"),
    [
        ("librocksdb-sys", ["Facebook", "The LevelDB Authors", "Yann Collet", "rocksdb/LICENSE.Apache"]),
        ("aws-lc-sys", ["Amazon.com", "The OpenSSL Project", "fiat-crypto", "Stephan Mueller"]),
        ("libmimalloc-sys", ["Microsoft Corporation"]),
        ("The Rust standard library", ["The Rust Project Developers"]),
    ],
)
def test_code_that_is_not_a_crate_of_its_own_is_credited(notices, heading, holders):
    (text,) = (text for title, text in notices.items() if title.startswith(heading))
    assert [holder for holder in holders if holder not in text] == []


def test_the_image_gets_the_notices(tmp_path):
    build, image = (REPOSITORY / "Dockerfile").read_text().rsplit("\nFROM ", 1)
    (command,) = re.findall(r"&& (scripts/notices.*)", build)
    run("env", "--chdir", REPOSITORY, "sh", "-ec", command.replace("/installed", str(tmp_path)))
    (sources,) = re.findall(r"^COPY --from=build (.+) /usr/share/doc/ozonide/$", image, re.M)
    here = {"/source": REPOSITORY, "/installed": tmp_path}
    licence, third_party = (here[str(path.parent)] / path.name for path in map(Path, sources.split()))
    assert "Apache License" in licence.read_text()
    assert "librocksdb-sys" in third_party.read_text()


def test_the_jar_credits_its_libraries_and_has_no_class_that_could_clash():
    with zipfile.ZipFile(JAR) as jar, zipfile.ZipFile(plain_jar("jackson-core")) as jackson:
        names = jar.namelist()
        assert [name for name in names if name.endswith(".class") and not name.startswith("ozonide/")] == []
        services = [name for name in names if re.fullmatch("META-INF/services/.+", name)]
        assert services == ["META-INF/services/org.apache.hadoop.fs.FileSystem"]
        libraries = {found[1] for name in names if (found := re.fullmatch("META-INF/maven/.+/(.+)/pom.xml", name))}
        assert libraries == {"ozonide-hadoop", "jackson-core"}
        assert b"jackson-core" in jar.read("META-INF/THIRD-PARTY-NOTICES.txt")
        theirs = [name for name in jackson.namelist() if re.search("LICENSE|NOTICE", name)]
        assert "META-INF/NOTICE" in theirs
        assert all(jar.read(name) == jackson.read(name) for name in theirs)
