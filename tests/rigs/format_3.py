"""Four disks and a backup that release 0.3.0 made, and what is in them.

From tests/, `O3_BIN=THAT_RELEASE python -m rigs.format_3` makes them again.
"""

from contextlib import closing
from pathlib import Path

from .assortment import FILES, VERSIONS, Assortment
from .programs import Cli
from .releases import compressible, pack, remake
from .server import Server

ARCHIVE = Path(__file__).parents[1] / "storage/format-3.tar.xz"
DISKS = 4
STORED = Assortment(compressible)
"""Its files are coded 2+1, and its versions are in copies."""


def make(home: Path) -> None:
    with closing(Server(home, "--bucket", VERSIONS, disks=DISKS)) as server:
        o3 = Cli(server.start().endpoint)
        o3("bucket", "create", f"/s3v/{FILES}", "--ec", "2+1")
        STORED.store(server.endpoint)
        o3("admin", "status", "--wait-healthy")
        o3("admin", "backup", home / "backup")
    pack(server, ARCHIVE)


if __name__ == "__main__":
    remake(make)
