"""A data folder and a backup that release 0.1.0 made, and what is in them.

From tests/, `O3_BIN=THAT_RELEASE python -m rigs.format_1` makes them again.
"""

from pathlib import Path

from .content import KIB, MIB, MIN_PART
from .programs import Cli
from .releases import compressible, pack, remake
from .server import Server

ARCHIVE = Path(__file__).parents[1] / "storage/format-1.tar.xz"
USER_KEY = "ann-key", "ann-secret-key"

PARTS = [compressible(MIN_PART), compressible(100)]
FLUSHED = {
    "empty": b"",
    "dir/": b"",
    "dir/inline": compressible(4 * KIB),
    "dir/deep/block": compressible(100 * KIB),
    "a//b c+ü": compressible(2 * MIB + 1),
}
MADE_FROM_OTHERS = {"copy": FLUSHED["dir/deep/block"], "multipart": b"".join(PARTS)}
ONLY_IN_THE_LOG = {"late/inline": compressible(10), "late/block": compressible(5 * KIB)}


def make(home: Path) -> None:
    server = Server(home, "--bucket", "data").start()
    try:
        o3, bucket = Cli(server.endpoint), server.bucket("data")
        o3("volume", "create", "team", "--space-quota", "1GiB")
        o3("user", "create", "ann", "--volume", "team", "--access-key", USER_KEY[0], "--secret-key", USER_KEY[1])
        o3("bucket", "create", "/team/builds", "--owner", "ann", "--object-quota", "1")
        o3("bucket", "link", "/team/builds", "/s3v/team-builds")
        server.bucket("team-builds").put("only", b"one")
        for key, body in FLUSHED.items():
            bucket.put(key, body, ContentType="text/plain", Metadata={"colour": "blue"})
        bucket.copy_object(Key="copy", CopySource=bucket.source("dir/deep/block"))
        bucket.upload("multipart", PARTS).complete()
        bucket.upload("unfinished", PARTS[1:])
        bucket.put("deleted-late", compressible(8 * KIB))
        server.restart()
        bucket = server.bucket("data")
        bucket.delete_object(Key="deleted-late")
        for key, body in ONLY_IN_THE_LOG.items():
            bucket.put(key, body)
        Cli(server.endpoint)("admin", "backup", home / "backup")
    finally:
        server.close()
    pack(server, ARCHIVE)


if __name__ == "__main__":
    remake(make)
