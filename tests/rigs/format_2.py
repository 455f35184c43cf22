"""A data folder and a backup that release 0.2.0 made, and what is in them.

From tests/, `O3_BIN=THAT_RELEASE python -m rigs.format_2` makes them again.
"""

from contextlib import closing
from pathlib import Path

from .assortment import FILES, VERSIONS, Assortment
from .content import KIB
from .programs import Cli
from .releases import compressible, pack, remake
from .server import Server

ARCHIVE = Path(__file__).parents[1] / "storage/format-2.tar.xz"
FLUSHED = Assortment(compressible)
ONLY_IN_THE_LOG = {"inline": compressible(10), "block": compressible(75 * KIB)}
"""In the bucket `late`, which was given two copies."""


def make(home: Path) -> None:
    with closing(Server(home, "--bucket", FILES, "--bucket", VERSIONS)) as server:
        FLUSHED.store(server.start().endpoint)
        server.restart()
        o3 = Cli(server.endpoint)
        o3("bucket", "create", "/s3v/late", "--copies", 1)
        o3("bucket", "update", "/s3v/late", "--copies", 2)
        for key, body in ONLY_IN_THE_LOG.items():
            server.bucket("late").put(key, body)
        o3("admin", "backup", home / "backup")
    pack(server, ARCHIVE)


if __name__ == "__main__":
    remake(make)
