"""What clients asked and were told, and the verdict of the linearizability checker in tests/cluster/checker."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from .programs import REPOSITORY, run

KEYS_IN_GROUP, KEYS_IN_DIRECTORY = 4, 2


@dataclass
class Operation:
    """The fields are described in the checker's model.go. A rename stays within its group of keys."""

    kind: str
    key: int = 0
    source: int = 0
    value: str = ""
    size: int = 0
    match: str = ""
    create: bool = False
    outcome: str = "unknown"
    seen: list[str] = field(default_factory=list)
    began: int = 0
    ended: int = 0
    group: int = 0
    client: int = 0
    node: str = ""

    @property
    def is_read(self) -> bool:
        return self.kind in ("get", "list")

    @property
    def label(self) -> str:
        return self.kind + (" If-Match" if self.match else " If-None-Match" if self.create else "")


def rejected_groups(history: Iterable[Operation], file: Path) -> dict[int, str]:
    """The groups that were not shown to be linearizable, with their verdicts. Each is drawn beside `file`."""
    file.write_text("".join(json.dumps(vars(operation)) + "\n" for operation in history))
    verdicts = json.loads(run("env", "--chdir", REPOSITORY / "tests/cluster/checker", "go", "run", ".", file).stdout)
    assert verdicts, "the history is empty"
    return {int(group): verdict for group, verdict in verdicts.items() if verdict != "Ok"}
